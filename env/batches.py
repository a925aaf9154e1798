"""Many positions at once, as an (n, 5) int64 array with a `Position` in each row, and the moves from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..support.compiled import kernel, popcount
from ..support.errors import InputError
from .game import Termination, action_buffer
from .kernels import BLOCKED, CAPTURES, ONGOING, TURN, Position, board_actions, load, play, store
from .rules import STANDARD, Rules
from .rules_spec import load_rules
from .tables import Tables

Positions = Sequence[Position] | np.ndarray
_TERMINATIONS = np.array(  # by ending and side to move
    [[None, None], [Termination.CAPTURES] * 2, [Termination.GOATS_BLOCKED, Termination.TIGERS_BLOCKED]],
    object,
)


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
    return expand(rules, position_rows(positions, rules))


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


def expand(rules: Rules, rows: np.ndarray) -> Successors:
    """`successors` of rows that need no check."""
    moves, replies = action_buffer(2)
    count = _expand(rules.tables, rows, moves, replies, np.empty((3, 0), np.int64), rows[:0])
    columns = np.empty((3, count), np.int64)
    children = np.empty((count, 5), np.int64)
    _expand(rules.tables, rows, moves, replies, columns, children)
    parents, actions, endings = columns
    return Successors(
        parents, actions, children, endings != ONGOING, _TERMINATIONS[endings, children[:, TURN]]
    )


@kernel
def _expand(
    tables: Tables,
    rows: np.ndarray,
    actions: np.ndarray,
    replies: np.ndarray,
    columns: np.ndarray,
    children: np.ndarray,
) -> int:
    """Count the moves. While there is room, write each one's child, and its parent, action and ending."""
    count = 0
    for parent in range(len(rows)):
        position = load(rows[parent])
        if position.captured >= tables.captures_to_win:
            continue
        for index in range(board_actions(tables, position, actions)):
            if count < len(children):
                child = play(tables, position, actions[index])
                ending = ONGOING if board_actions(tables, child, replies) else BLOCKED
                if child.captured >= tables.captures_to_win:
                    ending = CAPTURES
                store(children[count], child)
                columns[0, count], columns[1, count], columns[2, count] = parent, actions[index], ending
            count += 1
    return count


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
