"""Game records: reading and writing games as text, in our format and in the notations of others."""

from collections.abc import Iterable
from pathlib import Path

from ...env.rules import STANDARD, Rules
from ...env.rules_spec import load_rules
from ...support.errors import InputError, NotationError, suggestion
from ...support.files import read_text
from .notations import WRITERS
from .reader import read_records
from .record import GameRecord

__all__ = ["NOTATIONS", "GameRecord", "format_games", "parse_games", "read_games"]

NOTATIONS = tuple(WRITERS)


def parse_games(text: str, source: str | None = None, rules: Rules | str | None = None) -> list[GameRecord]:
    """Every game in `text`, replayed and checked. Anything that is not understood raises `InputError`.

    `source` is one of `NOTATIONS`, or None to detect it. `rules` apply to games that do not name their own.

    >>> [move.name for move in parse_games("1.G12 Bx1113")[0].game.moves]
    ['B1', 'A1C1']
    """
    source = None if source is None else notation_named(source)
    records = read_records(text, source, STANDARD if rules is None else load_rules(rules))
    if not records:
        raise NotationError("No game was found. Write one like '1. C3 A1B1 2. B2'.")
    return records


def read_games(
    path: str | Path, source: str | None = None, rules: Rules | str | None = None
) -> list[GameRecord]:
    """`parse_games` on a file, in whatever encoding it was saved ("-" is standard input)."""
    return parse_games(read_text(path), source, rules)


def format_games(records: Iterable[GameRecord], to: str = "pgn") -> str:
    """The games as text. Only "pgn" keeps everything; a game that `to` cannot spell raises `InputError`."""
    to = notation_named(to)
    texts = []
    for number, record in enumerate(records, 1):
        try:
            texts.append(WRITERS[to](record) + "\n")
        except InputError as error:
            raise InputError(f"Game {number} cannot be written as {to}: {error}") from error
    return ("\n" if to in ("pgn", "obx") else "").join(texts)


def notation_named(name: str, choices: tuple[str, ...] = NOTATIONS) -> str:
    clean = name.strip().lower()
    if clean not in choices:
        raise InputError(f"Unknown notation {name!r}. {suggestion(clean, choices)}")
    return clean


def pick_game(records: list[GameRecord], number: int) -> GameRecord:
    """The game that a user counts as `number`, from 1."""
    if not 1 <= number <= len(records):
        raise InputError(f"There is no game {number}. Choose from 1 to {len(records)}.")
    return records[number - 1]
