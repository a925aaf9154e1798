"""Game records: reading and writing games as text, in our format and in the notations of others."""

import codecs
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...env.rules import STANDARD, Rules
from ...env.rules_spec import load_rules
from ...support.errors import InputError, NotationError, suggestion
from ...support.files import decode_text, read_bytes
from .game_tables import find_game_table, read_game_table
from .headers import OPENING
from .notations import WHAT_IS_READ, WRITERS, write_games
from .reader import read_entries
from .record import GameRecord

__all__ = ["NOTATIONS", "GameRecord", "format_games", "parse_games", "read_games"]

NOTATIONS = tuple(WRITERS)
_DEBRIS = re.compile(rb"\0++|[\xc2-\xf4][\x80-\xbf]{0,2}(?=\0|\[Format |\Z)")
_log = logging.getLogger(__name__)


def parse_games(text: str, source: str | None = None, rules: Rules | str | None = None) -> list[GameRecord]:
    """Every game in `text`, replayed and checked. Anything that is not understood raises `InputError`.

    `source` is one of `NOTATIONS`, or None to detect it. `rules` apply to games that do not name their own.
    A record that a crash cut short is left out, and named in a logged warning.

    >>> [move.name for move in parse_games("1.G12 Bx1113")[0].game.moves]
    ['B1', 'A1C1']
    """
    return [record for _, record in numbered_games(text, source, rules)]


def read_games(
    path: str | Path, source: str | None = None, rules: Rules | str | None = None
) -> list[GameRecord]:
    """`parse_games` on a file, in whatever encoding it was saved ("-" is standard input)."""
    return parse_games(read_record_text(path), source, rules)


def format_games(records: Iterable[GameRecord], to: str = "pgn") -> str:
    """The games as text. Only "pgn" keeps everything; a game that `to` cannot spell raises `InputError`."""
    return write_games(enumerate(records, 1), notation_named(to))[0]


def read_record_text(path: str | Path) -> str:
    """A file's text. A crash may have left half a character or zero bytes, which would spoil all of it."""
    data = read_bytes(path)
    if data.removeprefix(codecs.BOM_UTF8).startswith(OPENING.encode()):
        # Zeros may stand for a whole game, so they become the torn start of one, which is reported.
        data = _DEBRIS.sub(lambda m: m[0].decode(errors="ignore").encode() if m[0][0] else b"[", data)
    return decode_text(data, path)


def numbered_games(
    text: str,
    source: str | None = None,
    rules: Rules | str | None = None,
    only: int | None = None,
    tell: Callable[[str], object] = _log.warning,
    is_book: bool = False,
) -> Iterator[tuple[int, GameRecord]]:
    """`parse_games` one game at a time, each with its number in the text. It reads no further than `only`.

    Notes on single games go to `tell` at the end. In an opening book, each line that is a game is one.
    """
    source = None if source is None else notation_named(source)
    rules = STANDARD if rules is None else load_rules(rules)
    table = find_game_table(text)
    entries = (
        read_game_table(table, source, rules) if table else read_entries(text, rules, source, None, is_book)
    )
    notes, number, found = [], 0, False
    for number, (record, note) in enumerate(entries, 1):
        if only not in (None, number):
            continue
        if note:
            notes.append(f"Game {number} {note}{'' if record else ', so it is left out'}.")
        if record:
            found = True
            yield number, record
        if number == only:
            break
    if not number:
        raise NotationError(f"No game was found. Write one like '1. C3 A1B1 2. B2'. {WHAT_IS_READ}")
    if not found:
        raise NotationError(notes[0] if notes else f"There is no game {only}. Choose from 1 to {number}.")
    for note in notes:
        tell(note)


def notation_named(name: str, choices: tuple[str, ...] = NOTATIONS) -> str:
    clean = name.strip().lower()
    if clean not in choices:
        raise InputError(f"Unknown notation {name!r}. {suggestion(clean, choices)}")
    return clean
