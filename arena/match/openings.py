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
from ...support.errors import InputError, errors_at
from ...support.files import read_text
from ..records import numbered_games, read_record_text
from ..records.game_tables import read_moves_cell
from ..records.position_files import PositionRow, holds_positions, parse_position_rows, require_playable

RANDOM_PLIES = (4, 8)
_DRAWN_CANDIDATES = 3000
_DATA = Path(__file__).parent / "data"


@dataclass(frozen=True)
class Opening:
    """A start and the moves from it: small, so that it travels cheaply to a worker."""

    start: Position
    moves: tuple[str, ...] = ()

    def game(self, rules: Rules) -> Game:
        """The game after the opening. One that is over is refused."""
        game = Game(self.start, rules=rules)
        for move in self.moves:
            if not game.outcome:
                game.play(move)
        if outcome := game.outcome:
            advice = "Shorten it, or use --openings random."
            raise InputError(
                f"The opening {' '.join(self.moves)} ends the game ({outcome.termination}). {advice}"
            )
        return game


class OpeningBook:
    """An endless, seeded sequence of openings. Its beginning does not depend on how many are used.

    `choice` is "drawn", "sharp", "random", "none", or a file of positions or of games. The default is
    "drawn" under the standard rules and "random" under others.
    """

    def __init__(self, choice: str | Path | None, rules: Rules, seed: int) -> None:
        if choice is None:
            choice = "drawn" if rules.same_game(STANDARD) else "random"
        self.name = str(choice)
        self._rules = rules
        self._seed = seed
        self._listed = _listed_openings(choice, rules)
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


def _listed_openings(choice: str | Path, rules: Rules) -> Sequence[Opening]:
    """Rules that change the standard board's values still borrow its openings, until they have a table."""
    standard_board = rules.board == STANDARD.board
    match choice.lower() if isinstance(choice, str) else None:
        case "random":
            return ()
        case "none":
            return (Opening(rules.start),)
        case "drawn" if not standard_board or find_table(rules):
            if not (found := drawn_openings(rules)):
                raise InputError("No drawn opening was found under these rules. Use --openings random.")
            return found
        case "drawn" | "sharp" as name:
            if not standard_board:
                raise InputError(f"The {name} openings are for the standard board. Use --openings random.")
            return _shipped(name)
    if str(choice) != "-" and not Path(choice).exists():
        raise InputError(f"There is no openings file {choice}. Give one, or drawn, sharp, random or none.")
    return read_openings(choice, rules)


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
    """The openings in a file of positions or of games."""
    text = read_record_text(path)
    if holds_positions(text):
        rows = parse_position_rows(text, str(path), rules, used=["moves"])
        require_playable(rows, path)
        return [_opening_of(row, rules, f"{path}, line {row.line_number}") for row in rows]
    with errors_at(str(path)):
        games = numbered_games(text, rules=rules, is_book=True)
        return [_opening_of(record.game, rules, f"Game {number}") for number, record in games]


def _opening_of(source: PositionRow | Game, rules: Rules, place: str) -> Opening:
    """A record may have rules of its own, so it is replayed under the match's."""
    with errors_at(place):
        game = source if isinstance(source, Game) else _game_of_row(source)
        if game.rules.board != rules.board:
            raise InputError(f"it is on another board ({game.rules.board.name}). Give its --rules.")
        opening = Opening(game.positions[0], tuple(map(str, game.moves)))
        opening.game(rules)
    return opening


def _game_of_row(row: PositionRow) -> Game:
    if not row.columns.get("moves"):
        return row.game
    record, _ = read_moves_cell(row.columns["moves"], None, row.game.rules, {})
    if record.game.position != row.game.position:
        raise InputError(f"the moves lead to {str(record.game)!r}, not to the position given.")
    return record.game


def _random_opening(rules: Rules, random: np.random.Generator) -> Opening:
    game = Game(rules=rules)
    for _ in range(random.integers(*RANDOM_PLIES, endpoint=True)):
        moves = game.legal_moves()
        if moves:
            game.play(moves[random.integers(len(moves))])
    if game.outcome and game.ply:
        game.undo()
    return Opening(rules.start, tuple(map(str, game.moves)))
