"""A game in progress: the readable face of the kernels."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from itertools import accumulate

import numpy as np

from ..support.errors import IllegalMoveError, InputError, suggestion
from . import kernels
from .board import MAX_MOVES, Move
from .kernels import GameBatch, Position
from .notation import check_position, format_position, parse_move, parse_position
from .rules import STANDARD, Rules
from .rules_spec import load_rules
from .svg import render_svg


class Side(IntEnum):
    GOAT = kernels.GOAT
    TIGER = kernels.TIGER

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def named(cls, side: "int | str") -> "Side":
        """The side with this number, or this name in any letter case."""
        for each in cls:
            if side == each or str(side).strip().lower() == str(each):
                return each
        raise InputError(f"Unknown side {side!r}. {suggestion(str(side).lower(), map(str, cls))}")

    @property
    def opponent(self) -> "Side":
        return Side(1 - self)


class Termination(StrEnum):
    """Why a game ended."""

    CAPTURES = "captures"
    TIGERS_BLOCKED = "tigers-blocked"
    GOATS_BLOCKED = "goats-blocked"
    REPETITION = "repetition"
    MOVE_LIMIT = "move-limit"


@dataclass(frozen=True)
class Outcome:
    """`winner` is None for a draw, and for a game truncated at the move limit."""

    winner: Side | None
    termination: Termination

    def value(self, side: Side) -> int:
        """1 if `side` won, -1 if it lost, else 0."""
        return 0 if self.winner is None else 1 if self.winner == side else -1


def outcome_of(ending: int, turn: int) -> Outcome | None:
    """The outcome that `kernels.judge` reported for a position with `turn` to move."""
    if ending == kernels.ONGOING:
        return None
    if ending == kernels.CAPTURES:
        return Outcome(Side.TIGER, Termination.CAPTURES)
    if ending == kernels.BLOCKED:
        blocked = Termination.TIGERS_BLOCKED if turn == Side.TIGER else Termination.GOATS_BLOCKED
        return Outcome(Side(turn).opponent, blocked)
    return Outcome(None, Termination.REPETITION if ending == kernels.REPETITION else Termination.MOVE_LIMIT)


def action_buffer(*shape: int) -> np.ndarray:
    """Room for `kernels.judge` to write legal actions in, `shape` times over."""
    return np.zeros((*shape, MAX_MOVES + 1), np.int16)


class Game:
    """A game with its history, from the start or from `position`, with `moves` already played.

    >>> game = Game(moves=["B1", "A1C1"])
    >>> str(game)
    'XXTXT/XXXXX/XXXXX/XXXXX/TXXXT g @19 c1'
    >>> game.undo().name, game.turn.name, game.outcome
    ('A1C1', 'TIGER', None)
    """

    def __init__(
        self,
        position: Position | str | None = None,
        *,
        rules: Rules | str = STANDARD,
        moves: Iterable[Move | str | int] = (),
    ) -> None:
        self.rules = load_rules(rules)
        if position is None:
            position = self.rules.start
        elif isinstance(position, str):
            position = parse_position(position, self.rules)
        else:
            position = Position(*map(int, position))
            check_position(position, self.rules)
        self._positions = [position]
        self._moves: list[Move] = []
        self._row = np.array(position, np.int64)
        self._history = np.zeros(self.rules.move_limit + 1, np.int64)
        self._actions = action_buffer()
        self._advance(-1)
        for move in moves:
            self.play(move)

    def __str__(self) -> str:
        return format_position(self.position, self.rules)

    def __repr__(self) -> str:
        return f"<Game {self} after {self.ply} plies>"

    def _repr_svg_(self) -> str:
        return render_svg(self)

    @property
    def position(self) -> Position:
        return self._positions[-1]

    @property
    def positions(self) -> tuple[Position, ...]:
        """Every position so far, from the first to the current one."""
        return tuple(self._positions)

    @property
    def moves(self) -> tuple[Move, ...]:
        return tuple(self._moves)

    @property
    def ply(self) -> int:
        return len(self._moves)

    @property
    def turn(self) -> Side:
        return Side(self.position.turn)

    @property
    def outcome(self) -> Outcome | None:
        """None while the game goes on."""
        return outcome_of(self._ending, self.position.turn)

    def legal_moves(self) -> list[Move]:
        """In order of action number. Empty once the game is over."""
        moves = self.rules.board.moves
        return [moves[action] for action in self._legal]

    def action_mask(self) -> np.ndarray:
        """An int8 for each action of the board: 1 if it is legal now."""
        mask = np.zeros(len(self.rules.board.moves), np.int8)
        mask.put(self._actions[: len(self._legal)], 1)
        return mask

    def play(self, move: Move | str | int) -> Move:
        """Play a move, given also by name or action number. A refused move changes nothing."""
        move = self._resolve(move)
        if move.action not in self._legal:
            raise IllegalMoveError(f"{move} is illegal: {self._refusal(move)}.")
        self._moves.append(move)
        self._advance(move.action)
        self._positions.append(Position._make(self._row.tolist()))
        return move

    def undo(self) -> Move:
        """Take back the last move and return it."""
        if not self._moves:
            raise IllegalMoveError("There is no move to take back.")
        move = self._moves.pop()
        self._positions.pop()
        self._row[:] = self.position
        self._advance(-1)
        return move

    def copy(self) -> "Game":
        """An independent game with the same history."""
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            setattr(twin, name, value.copy() if isinstance(value, list | np.ndarray) else value)
        return twin

    __copy__ = copy

    def after(self, move: Move | str | int) -> "Game":
        """A copy with `move` played."""
        twin = self.copy()
        twin.play(move)
        return twin

    def _advance(self, action: int) -> None:
        self._ending, count = kernels.advance(
            self.rules.tables, self._row, self._history, len(self._moves), action, self._actions
        )
        self._legal: list[int] = self._actions[:count].tolist()

    def _resolve(self, move: Move | str | int) -> Move:
        board = self.rules.board
        if isinstance(move, Move | str):
            return parse_move(str(move), board)
        action = operator.index(move)
        if not 0 <= action < len(board.moves):
            raise IllegalMoveError(f"There is no action {action}: they run from 0 to {len(board.moves) - 1}.")
        return board.moves[action]

    def _refusal(self, move: Move) -> str:
        """Words for a refusal that the kernels have already made."""
        names = self.rules.board.point_names
        position, side = self.position, self.turn
        if self.outcome:
            return f"the game is over ({self.outcome.termination})"
        if move.origin is None:
            if side == Side.TIGER:
                return "it is the tigers' turn, and they move from one point to another"
            if position.in_hand == 0:
                return "all goats are placed, so one must step"
        elif not (position.tigers if side == Side.TIGER else position.goats) >> move.origin & 1:
            return f"it is the {side}s' turn, and there is no {side} on {names[move.origin]}"
        elif side == Side.GOAT and position.in_hand > 0:
            return f"goats cannot move until all are placed ({position.in_hand} in hand)"
        if (position.tigers | position.goats) >> move.target & 1:
            return f"{names[move.target]} is occupied"
        if move.over is not None and side == Side.GOAT:
            return "goats never jump"
        if move.over is not None and not position.goats >> move.over & 1:
            return f"there is no goat on {names[move.over]} to jump over"
        return "it would repeat an earlier position, which these rules forbid"


def stages(game: Game, start: int = 0) -> Iterator[Game]:
    """The game as it stood after `start` plies, and after each later move."""
    first = Game(game.positions[0], rules=game.rules, moves=game.moves[:start])
    return accumulate(game.moves[start:], Game.after, initial=first)


def batch_games(games: Sequence[Game]) -> GameBatch:
    """A copy of one or more games, all under the same rules, for kernels to work on."""
    if any(game.rules is not games[0].rules and game.rules != games[0].rules for game in games):
        raise InputError("The games of a batch must all have the same rules.")
    return GameBatch(
        np.array([game._row for game in games]),
        np.array([game._history for game in games]),
        np.array([game.ply for game in games], np.int64),
    )
