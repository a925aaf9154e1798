"""The one implementation of the rules. Games, environments, searches and the solver all call it.

A game's `history` is an int64 array in which `history[ply]` is the `repetition_key` of the position
after `ply` moves. A search extends a copy of it along the line that it is looking at.
"""

from typing import NamedTuple

import numpy as np

from ..support.compiled import inline, kernel, lowest_point
from .tables import Tables

GOAT, TIGER = 0, 1

# The columns of an array of positions: the fields of `Position`, in order.
TIGERS, GOATS, IN_HAND, CAPTURED, TURN = range(5)

# How a game stands. CAPTURES is a win for the tigers, and BLOCKED a loss for the side to move.
ONGOING, CAPTURES, BLOCKED, REPETITION, MOVE_LIMIT = range(5)


class Position(NamedTuple):
    """`tigers` and `goats` are bitboards: bit n is point n. In arrays, a position is a row of five int64."""

    tigers: int
    goats: int
    in_hand: int
    captured: int
    turn: int


class GameBatch(NamedTuple):
    """Games with their history, as kernels take them."""

    positions: np.ndarray  # (games, 5) int64
    history: np.ndarray  # (games, move_limit + 1) int64
    ply: np.ndarray  # (games,) int64

    @staticmethod
    def allocate(games: int, move_limit: int) -> "GameBatch":
        return GameBatch(
            *(np.zeros(shape, np.int64) for shape in ((games, 5), (games, move_limit + 1), games))
        )


@inline
def load(row: np.ndarray) -> Position:
    return Position(row[TIGERS], row[GOATS], row[IN_HAND], row[CAPTURED], row[TURN])


@inline
def store(row: np.ndarray, position: Position) -> None:
    row[TIGERS], row[GOATS], row[IN_HAND], row[CAPTURED], row[TURN] = position


@inline
def empty_points(tables: Tables, position: Position) -> int:
    return tables.all_points & ~(position.tigers | position.goats)


@inline
def can_jump(tables: Tables, jump: int, goats: int, empty: int) -> bool:
    """Whether a tiger on the origin of the action `jump` could make it."""
    return ((tables.over[jump] & goats) != 0) & ((tables.target[jump] & empty) != 0)


@inline
def board_actions(tables: Tables, position: Position, actions: np.ndarray) -> int:
    """Write the moves that the board allows, whatever the history, in rising order. Returns their count.

    `actions` is an int16 array of MAX_MOVES + 1: a jump is written before it is known to be possible.
    """
    count = 0
    empty = empty_points(tables, position)
    if position.turn == GOAT and position.in_hand > 0:
        while empty:
            actions[count] = lowest_point(empty)
            count += 1
            empty &= empty - 1
        return count

    movers = position.tigers if position.turn == TIGER else position.goats
    while movers:
        origin = lowest_point(movers)
        movers &= movers - 1
        targets = tables.neighbours[origin] & empty
        while targets:
            actions[count] = tables.step_action[origin, lowest_point(targets)]
            count += 1
            targets &= targets - 1

    jumpers = position.tigers if position.turn == TIGER else 0
    while jumpers:
        origin = lowest_point(jumpers)
        jumpers &= jumpers - 1
        for jump in range(tables.first_jump[origin], tables.first_jump[origin + 1]):
            actions[count] = jump
            count += can_jump(tables, jump, position.goats, empty)
    return count


@inline
def play(tables: Tables, position: Position, action: int) -> Position:
    """The position after a legal action."""
    tigers, goats, in_hand, captured, turn = position
    moved = tables.origin[action] | tables.target[action]
    if turn == GOAT:
        return Position(tigers, goats ^ moved, max(in_hand - 1, 0), captured, TIGER)
    over = tables.over[action]
    return Position(tigers ^ moved, goats ^ over, in_hand, captured + (over != 0), GOAT)


@inline
def repetition_key(position: Position) -> int:
    """Tigers in the low 32 bits and goats in the high, or 0 while goats are in hand and nothing can recur.

    The side to move is left out, because only every second ply of a history is compared.
    """
    return position.tigers | position.goats << 32 if position.in_hand == 0 else 0


@inline
def earlier_occurrences(history: np.ndarray, ply: int, key: int) -> int:
    """How often the position with `key`, reached at `ply`, stood on the board before."""
    count = 0
    earlier = ply - 4  # each side must move away and back
    while earlier >= 0 and history[earlier] != 0:
        count += history[earlier] == key
        earlier -= 2
    return count


@kernel
def judge(
    tables: Tables, position: Position, history: np.ndarray, ply: int, actions: np.ndarray
) -> tuple[int, int]:
    """How the game stands, and the count of legal actions written to `actions` (0 if it is over).

    Reads `history` before `ply` only.
    """
    if position.captured >= tables.captures_to_win:
        return CAPTURES, 0
    count = board_actions(tables, position, actions)
    if tables.repeats_forbidden and position.in_hand == 0:
        candidates = count
        count = 0
        for index in range(candidates):
            key = repetition_key(play(tables, position, actions[index]))
            if earlier_occurrences(history, ply + 1, key) == 0:
                actions[count] = actions[index]
                count += 1
    if count == 0:
        return BLOCKED, 0
    if tables.repeats_draw and earlier_occurrences(history, ply, repetition_key(position)) >= 2:
        return REPETITION, 0
    if ply >= tables.move_limit:
        return MOVE_LIMIT, 0
    return ONGOING, count


@inline
def final_value(ending: int, turn: int) -> int:
    """A finished game's result for the side to move: 1 a win, 0 a draw or truncation, -1 a loss.

    Every value in the package is, like this one, for the side to move.
    """
    if ending == CAPTURES:
        return 1 if turn == TIGER else -1
    return -1 if ending == BLOCKED else 0


@inline
def transform(tables: Tables, symmetry: int, points: int) -> int:
    """The image of a bitboard under one of the board's symmetries."""
    image = 0
    for byte in range(4):
        image |= int(tables.byte_image[symmetry, byte, points >> 8 * byte & 255])
    return image


@inline
def canonical(tables: Tables, position: Position) -> tuple[Position, int]:
    """The image with the lowest (tigers, goats), which its whole symmetry class shares, and its symmetry."""
    tigers, goats = position.tigers, position.goats
    chosen = 0
    for symmetry in range(1, tables.symmetries):
        other_tigers = transform(tables, symmetry, position.tigers)
        if other_tigers <= tigers:
            other_goats = transform(tables, symmetry, position.goats)
            if other_tigers < tigers or other_goats < goats:
                tigers, goats = other_tigers, other_goats
                chosen = symmetry
    return Position(tigers, goats, position.in_hand, position.captured, position.turn), chosen


@kernel
def advance(
    tables: Tables, row: np.ndarray, history: np.ndarray, ply: int, action: int, actions: np.ndarray
) -> tuple[int, int]:
    """Play `action` (none if negative) on the position in `row`, record it as `ply`, and `judge` it."""
    position = load(row)
    if action >= 0:
        position = play(tables, position, action)
        store(row, position)
    history[ply] = repetition_key(position)
    return judge(tables, position, history, ply, actions)
