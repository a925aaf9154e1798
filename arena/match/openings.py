"""Where the games of a match begin."""

import csv
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ...env.game import Game
from ...env.kernels import Position
from ...env.notation import format_position
from ...env.rules import STANDARD, Rules
from ...support.errors import InputError
from ...support.files import read_text
from ..records.position_files import PositionRow, parse_position_rows, require_playable

SHIPPED = ("drawn", "sharp")
RANDOM_PLIES = (4, 8)
_DATA = Path(__file__).parent / "data"


@dataclass(frozen=True)
class Opening:
    """A start and the moves from it: small, so that it travels cheaply to a worker."""

    start: Position
    moves: tuple[str, ...] = ()

    def game(self, rules: Rules) -> Game:
        return Game(self.start, rules=rules, moves=self.moves)


class OpeningBook:
    """An endless, seeded sequence of openings. Its beginning does not depend on how many are used.

    `choice` is "drawn", "sharp", "random", "none" or a file. The default is "drawn" under the standard
    rules and "random" under others.
    """

    def __init__(self, choice: str | Path | None, rules: Rules, seed: int) -> None:
        if choice is None:
            choice = "drawn" if rules.same_game(STANDARD) else "random"
        word = choice.lower() if isinstance(choice, str) else None
        self.name = str(choice)
        self._rules = rules
        self._seed = seed
        self._listed: Sequence[Opening]
        if word == "random":
            self._listed = ()
        elif word == "none":
            self._listed = (Opening(rules.start),)
        elif word in SHIPPED:
            if rules.board != STANDARD.board:
                raise InputError(f"The {word} openings are for the standard board. Use --openings random.")
            self._listed = _shipped(word)
        elif str(choice) == "-" or Path(choice).exists():
            self._listed = _read_openings(choice, rules)
        else:
            raise InputError(
                f"There is no openings file {choice}. Give one, or drawn, sharp, random or none."
            )
        self._order = np.random.default_rng(seed).permutation(len(self._listed))

    def __getitem__(self, number: int) -> Opening:
        if not self._listed:
            return _random_opening(self._rules, np.random.default_rng([self._seed, number]))
        return self._listed[self._order[number % len(self._listed)]]

    @property
    def fingerprint(self) -> str:
        """The same for books with the same openings, wherever their files are."""
        lines = (" ".join((format_position(each.start, self._rules), *each.moves)) for each in self._listed)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


@cache
def _shipped(name: str) -> tuple[Opening, ...]:
    rows = csv.DictReader(read_text(_DATA / f"{name}-openings.tsv").splitlines(), delimiter="\t")
    return tuple(Opening(STANDARD.start, tuple(row["moves"].split())) for row in rows)


def _read_openings(path: str | Path, rules: Rules) -> list[Opening]:
    rows = parse_position_rows(read_text(path), str(path), rules)
    require_playable(rows, path)
    return [_opening_of(row, path) for row in rows]


def _opening_of(row: PositionRow, path: str | Path) -> Opening:
    if not row.columns.get("moves"):
        return Opening(row.game.position)
    try:
        game = Game(rules=row.game.rules, moves=row.columns["moves"].split())
        if game.position != row.game.position:
            raise InputError(f"the moves lead to {str(game)!r}, not to the position given.")
        if game.outcome:
            raise InputError(f"the moves end the game ({game.outcome.termination}). Remove that line.")
    except InputError as error:
        raise InputError(f"{path}, line {row.line_number}: {error}") from error
    return Opening(game.rules.start, tuple(map(str, game.moves)))


def _random_opening(rules: Rules, random: np.random.Generator) -> Opening:
    game = Game(rules=rules)
    for _ in range(random.integers(*RANDOM_PLIES, endpoint=True)):
        moves = game.legal_moves()
        if moves:
            game.play(moves[random.integers(len(moves))])
    if game.outcome and game.ply:
        game.undo()
    return Opening(rules.start, tuple(map(str, game.moves)))
