import sys
from pathlib import Path
from typing import Annotated

import typer

from ..support.outputs import check_output
from ._options import FileArgument, ForceOption, FromOption, GameOption, RecordRulesOption
from ._running import note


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
    force: ForceOption = False,
) -> None:
    """Write recorded games in another notation, or one of them as an animation."""
    from ..arena.records import NOTATIONS, notation_named, numbered_games, read_record_text
    from ..arena.records.gif import render_gif
    from ..arena.records.notations import write_games
    from ..support.errors import InputError
    from ..support.files import write_atomically

    to = notation_named(to, (*NOTATIONS, "gif"))
    if to == "gif" and output is None and sys.stdout.isatty():
        raise InputError("A GIF cannot be shown in the terminal. Give --output FILE.gif.")
    check_output(output, force, inputs=[file, rules])
    records = numbered_games(read_record_text(file), source, rules, game, tell=note)
    data: bytes | str
    if to == "gif":
        number, first = next(records)
        last = max((later for later, _ in records), default=None)
        data = render_gif(first.game, size, move_ms)
        warnings = [f"Drew game {number} of {last}. Choose another with --game."] if last else []
    else:
        data, warnings = write_games(records, to)
    if output:
        write_atomically(output, data)
    elif isinstance(data, bytes):
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data)
    for warning in warnings:
        note(warning)
