import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..support.outputs import FileKind, check_output
from ._options import FileArgument, FromOption, GameOption, RecordRulesOption
from ._running import RECORDS, note

if TYPE_CHECKING:
    from ..env import Rules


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
    from ..arena.records import NOTATIONS, notation_named, numbered_games, read_record_text
    from ..arena.records.gif import render_gif
    from ..arena.records.notations import write_games
    from ..support.errors import InputError
    from ..support.files import write_atomically

    to = notation_named(to, (*NOTATIONS, "gif"))
    if to == "gif" and output is None and sys.stdout.isatty():
        raise InputError("A GIF cannot be shown in the terminal. Give --output FILE.gif.")
    records = numbered_games(read_record_text(file), source, rules, game, tell=note)
    number, first = next(records)
    if output:
        check_output(output, _kind_of_output(to, first.game.rules), file)
    data: bytes | str
    if to == "gif":
        last = max((later for later, _ in records), default=None)
        data = render_gif(first.game, size, move_ms)
        warnings = [f"Drew game {number} of {last}. Choose another with --game."] if last else []
    else:
        data, warnings = write_games(chain([(number, first)], records), to)
    if output:
        write_atomically(output, data)
    elif isinstance(data, bytes):
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data)
    for warning in warnings:
        note(warning)


def _kind_of_output(to: str, rules: "Rules") -> FileKind:
    from ..arena.records import format_games, numbered_games
    from ..support.errors import InputError

    def begins_with_a_game(content: bytes) -> bool:
        text = content[: 1 << 20].decode(errors="replace").replace("\r\n", "\n")
        try:
            _, first = next(numbered_games(text, to, rules))
            return text.startswith(format_games([first], to))
        except InputError:
            return False

    if to == "gif":
        return FileKind.matching("a GIF", b"GIF8")
    return RECORDS if to == "pgn" else FileKind(f"games written as {to}", begins_with_a_game)
