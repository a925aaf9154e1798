"""Many positions at once, as an (n, 5) int64 array with a `Position` in each row, and the moves from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..support.compiled import kernel
from ..support.errors import InputError
from .game import Termination, action_buffer
from .kernels import BLOCKED, CAPTURES, ONGOING, TIGER, TURN, Position, board_actions, load, play, store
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
    if len(wrong := rows[~are_possible(rules, rows)]):
        raise InputError(f"{Position(*wrong[0].tolist())} cannot occur under these rules ({rules.name}).")
    return rows


def are_possible(rules: Rules, rows: np.ndarray) -> np.ndarray:
    """Whether each position has all the pieces, each in a place of its own."""
    board = rules.board
    all_points = (1 << board.points) - 1
    highest = np.array([all_points, all_points, board.goats, rules.captures_to_win, TIGER])
    tigers, goats, in_hand, captured, _ = rows.T
    return (
        ((rows >= 0) & (rows <= highest)).all(axis=1)
        & (tigers & goats == 0)
        & (np.bitwise_count(tigers) == len(board.tiger_starts))
        & (np.bitwise_count(goats) + in_hand + captured == board.goats)
    )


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
