"""Where the games of a match begin."""

import csv
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ...env.game import Game
from ...env.kernels import Position, canonical
from ...env.notation import format_position
from ...env.rules import STANDARD, Rules
from ...solver.folders import values_hold
from ...solver.table import find_table, open_table
from ...support.errors import InputError
from ...support.files import read_text
from ..records import numbered_games, read_record_text
from ..records.game_tables import read_moves_cell
from ..records.position_files import PositionRow, holds_positions, parse_position_rows, require_playable

SHIPPED = ("drawn", "sharp")
RANDOM_PLIES = (4, 8)
_DRAWN_CANDIDATES = 3000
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

    `choice` is "drawn", "sharp", "random", "none", or a file of positions or of games. The default is
    "drawn" under the standard rules and "random" under others.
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
            self._listed = _named_book(word, rules)
        elif str(choice) == "-" or Path(choice).exists():
            self._listed = read_openings(choice, rules)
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


def _named_book(name: str, rules: Rules) -> tuple[Opening, ...]:
    """Rules that change the standard board's values still borrow its openings, until they have a table."""
    standard_board = rules.board == STANDARD.board
    if name == "drawn" and (not standard_board or find_table(rules)):
        if not (found := drawn_openings(rules)):
            raise InputError("No drawn opening was found under these rules. Use --openings random.")
        return found
    if not standard_board:
        raise InputError(f"The {name} openings are for the standard board. Use --openings random.")
    return _shipped(name)


@cache
def drawn_openings(rules: Rules) -> tuple[Opening, ...]:
    """The shipped ones, or else those of a fixed list of random openings that the table calls a draw.

    They are distinct under symmetry. A lopsided game may have none.
    """
    if values_hold(rules):
        return _shipped("drawn")
    table = open_table(rules=rules)
    random = np.random.default_rng(0)
    candidates = (_random_opening(rules, random) for _ in range(_DRAWN_CANDIDATES))
    distinct = {canonical(rules.tables, each.game(rules).position)[0]: each for each in candidates}
    values = table.values(list(distinct))
    return tuple(opening for opening, value in zip(distinct.values(), values, strict=True) if value == 0)


@cache
def _shipped(name: str) -> tuple[Opening, ...]:
    rows = csv.DictReader(read_text(_DATA / f"{name}-openings.tsv").splitlines(), delimiter="\t")
    return tuple(Opening(STANDARD.start, tuple(row["moves"].split())) for row in rows)


def read_openings(path: str | Path, rules: Rules) -> list[Opening]:
    text = read_record_text(path)
    if holds_positions(text):
        rows = parse_position_rows(text, str(path), rules, used=["moves"])
        require_playable(rows, path)
        return [_opening_of_row(row, path) for row in rows]
    try:
        games = numbered_games(text, rules=rules, is_book=True)
        return [_opening_of_game(record.game, rules, f"Game {number}") for number, record in games]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _opening_of_row(row: PositionRow, path: str | Path) -> Opening:
    if not row.columns.get("moves"):
        return Opening(row.game.position)
    place = f"{path}, line {row.line_number}"
    try:
        record, _ = read_moves_cell(row.columns["moves"], None, row.game.rules, {})
        if record.game.position != row.game.position:
            raise InputError(f"the moves lead to {str(record.game)!r}, not to the position given.")
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    return _opening_of_game(record.game, row.game.rules, place)


def _opening_of_game(recorded: Game, rules: Rules, place: str) -> Opening:
    """A record may have rules of its own, so it is replayed under the match's."""
    if recorded.rules.board != rules.board:
        raise InputError(f"{place} is on another board ({recorded.rules.board.name}). Give its --rules.")
    opening = Opening(recorded.positions[0], tuple(map(str, recorded.moves)))
    try:
        outcome = opening.game(rules).outcome
    except InputError as error:
        raise InputError(f"{place}: under the rules of the match, {error}") from error
    if outcome:
        raise InputError(f"{place}: the moves end the game ({outcome.termination}). Shorten or remove them.")
    return opening


def _random_opening(rules: Rules, random: np.random.Generator) -> Opening:
    game = Game(rules=rules)
    for _ in range(random.integers(*RANDOM_PLIES, endpoint=True)):
        moves = game.legal_moves()
        if moves:
            game.play(moves[random.integers(len(moves))])
    if game.outcome and game.ply:
        game.undo()
    return Opening(rules.start, tuple(map(str, game.moves)))
