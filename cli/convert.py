import sys
from pathlib import Path
from typing import Annotated

import typer

from ._options import FileArgument, FromOption, GameOption, RecordRulesOption


def command(
    file: FileArgument,
    to: Annotated[str, typer.Option("--to", help="pgn (ours), baghchal, obx, libbaghchal, moves or gif.")],
    source: FromOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. Default: standard output.")
    ] = None,
    game: GameOption = None,
    rules: RecordRulesOption = None,
    size: Annotated[int, typer.Option(min=64, max=2048, help="A GIF's width in pixels.")] = 480,
    move_ms: Annotated[int, typer.Option(min=20, max=60_000, help="A GIF's time for each move.")] = 700,
) -> None:
    """Write recorded games in another notation, or one of them as an animation."""
    from ..arena.records import NOTATIONS, format_games, notation_named, pick_game, read_games
    from ..arena.records.gif import render_gif
    from ..arena.records.notations import conversion_warnings
    from ..support.errors import InputError
    from ..support.files import write_atomically

    to = notation_named(to, (*NOTATIONS, "gif"))
    if to == "gif" and output is None and sys.stdout.isatty():
        raise InputError("A GIF cannot be shown in the terminal. Give --output FILE.gif.")
    if output and output.exists() and Path(file).exists() and output.samefile(file):
        raise InputError(f"{output} is the file being read. Give another --output.")
    records = read_games(file, source, rules)
    if game is not None:
        records = [pick_game(records, game)]
    data: bytes | str
    if to == "gif":
        data = render_gif(records[0].game, size, move_ms)
        warnings = [f"Drew game 1 of {len(records)}. Choose another with --game."] if records[1:] else []
    else:
        data = format_games(records, to)
        warnings = conversion_warnings(records, to)
    if output:
        write_atomically(output, data)
    elif isinstance(data, bytes):
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data)
    for warning in warnings:
        print(f"Note: {warning}", file=sys.stderr)
