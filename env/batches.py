"""Many positions at once, as an (n, 5) int64 array with a `Position` in each row, and the moves from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..support.compiled import kernel, popcount
from ..support.errors import InputError
from .game import Termination, action_buffer
from .kernels import CAPTURED, TURN, Position, board_actions, load, play, store
from .rules import STANDARD, Rules
from .rules_spec import load_rules
from .tables import Tables

Positions = Sequence[Position] | np.ndarray
_BLOCKED = np.array([Termination.GOATS_BLOCKED, Termination.TIGERS_BLOCKED], object)  # by side to move


class Children(NamedTuple):
    """The first three fields of `Successors`, which cost less to find than the rest."""

    parents: np.ndarray
    actions: np.ndarray
    positions: np.ndarray


class Successors(NamedTuple):
    """Every move of some positions, a row for each, in order of position and then of action."""

    parents: np.ndarray
    """The index of the position that the move is made in."""
    actions: np.ndarray
    positions: np.ndarray
    """(moves, 5): the position after the move."""
    finished: np.ndarray
    """Whether the move ends the game. The side that makes it has then won."""
    terminations: np.ndarray
    """How it ends the game: a `Termination`, or None."""


def successors(positions: Positions, rules: Rules | str = STANDARD) -> Successors:
    """All the moves and next positions of a batch of positions. A finished position has none.

    A position has no history, so neither repetition nor the move limit applies.

    >>> moves = successors([STANDARD.start] * 2)
    >>> moves.positions.shape, int(moves.parents[-1]), bool(moves.finished.any())
    ((42, 5), 1, False)
    """
    rules = load_rules(rules)
    children = expand(rules, position_rows(positions, rules))
    blocked = np.empty(len(children.positions), bool)
    _find_blocked(rules.tables, children.positions, action_buffer(), blocked)
    captured = children.positions[:, CAPTURED] >= rules.captures_to_win
    terminations = np.empty(len(blocked), object)  # filled with None
    terminations[blocked] = _BLOCKED[children.positions[blocked, TURN]]
    terminations[captured] = np.array(Termination.CAPTURES, object)
    return Successors(*children, blocked | captured, terminations)


def position_rows(positions: Positions, rules: Rules) -> np.ndarray:
    """Positions as a checked array. Kernels check no bounds, so no other array may reach them."""
    try:
        rows = np.array(positions, np.int64, order="C").reshape(len(positions), len(Position._fields))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("Give a list of Positions, such as [game.position], or an (n, 5) array.") from error
    wrong = _first_impossible(rules.tables, len(rules.board.tiger_starts), rows)
    if wrong >= 0:
        raise InputError(f"{Position(*rows[wrong].tolist())} cannot occur under these rules ({rules.name}).")
    return rows


def expand(rules: Rules, rows: np.ndarray) -> Children:
    """Every move that the board allows in each unfinished position, whatever the history."""

    def room(count: int) -> Children:
        return Children(np.empty(count, np.int64), np.empty(count, np.int64), np.empty((count, 5), np.int64))

    children = room(_expand(rules.tables, rows, room(0), action_buffer()))
    _expand(rules.tables, rows, children, action_buffer())
    return children


@kernel
def _expand(tables: Tables, rows: np.ndarray, children: Children, actions: np.ndarray) -> int:
    """Count the children, and write those for which there is room."""
    count = 0
    for parent in range(len(rows)):
        position = load(rows[parent])
        if position.captured < tables.captures_to_win:
            for index in range(board_actions(tables, position, actions)):
                if count < len(children.parents):
                    children.parents[count], children.actions[count] = parent, actions[index]
                    store(children.positions[count], play(tables, position, actions[index]))
                count += 1
    return count


@kernel
def _find_blocked(tables: Tables, rows: np.ndarray, actions: np.ndarray, blocked: np.ndarray) -> None:
    for index in range(len(rows)):
        blocked[index] = board_actions(tables, load(rows[index]), actions) == 0


@kernel
def _first_impossible(tables: Tables, tiger_count: int, rows: np.ndarray) -> int:
    """The first row whose pieces and counts do not fit the rules, or -1."""
    for index in range(len(rows)):
        tigers, goats, in_hand, captured, turn = load(rows[index])
        if (
            tigers & goats
            or (tigers | goats) & ~tables.all_points
            or popcount(tigers) != tiger_count
            or not (0 <= in_hand <= tables.goats and 0 <= captured <= tables.captures_to_win)
            or not 0 <= turn <= 1
            or popcount(goats) + in_hand + captured != tables.goats
        ):
            return index
    return -1
