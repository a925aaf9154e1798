"""The placement phase, 64 positions to a machine word.

A cube has one bit for every subset of a class's axes: subset s is bit s % 64 of word s // 64. So the first
six axes select a bit, and the rest a word. With the goats in hand fixed, a subset's size implies the
captures, so one cube covers a whole row of a layer. Bits that stand for no position hold rubbish.

Values take two cubes, both from the tigers' side: "tigers do not lose", then "tigers win". The tigers'
choice is then an OR and the goats' an AND, and a side with no move loses without a special case. A
placement shifts a cube along one axis. A tiger's move renames the axes of another class's cube.
"""

from typing import NamedTuple

import numpy as np

from ..env.board import MAX_POINTS
from ..env.rules import Rules
from ..support.compiled import inline, kernel, popcount
from .layout import build_layout, count_axes

BIT_AXES = 6
ENTRIES_PER_BYTE = 4  # of a stored row, from the low bits up: 0 tigers lose, 1 draw, 2 tigers win

_INNER_AXES = 7
ALL = np.uint64(2**64 - 1)
# The bits of a word at which each bit axis is empty, and at which at least n of the six are.
EMPTY = np.array([sum(1 << s for s in range(64) if s >> axis & 1) for axis in range(BIT_AXES)], np.uint64)
_AT_LEAST = np.array([sum(1 << s for s in range(64) if s.bit_count() >= n) for n in range(8)], np.uint64)

_TIGER_MOVE = np.dtype(
    [
        ("successor", np.int64),  # the class that the move leads to
        ("target", np.int64),  # the axis that must be empty
        ("over", np.int64),  # the axis that must hold a goat, or -1
        ("swaps", np.int8, (BIT_AXES,)),  # exchange each bit axis in turn with this axis of the successor
        ("source", np.int8, (MAX_POINTS,)),  # after that, the successor's axis for each axis of this class
    ],
    align=True,
)


class Scratch(NamedTuple):
    cube: np.ndarray
    inner: np.ndarray  # (2, words): numbers of words in a cube, and in its successor's
    outer: np.ndarray


def new_cubes(axes: int, *shape: int) -> np.ndarray:
    return np.zeros((*shape, 2, 1 << axes - BIT_AXES), np.uint64)


def new_scratch(axes: int) -> Scratch:
    outer = 1 << max(axes - BIT_AXES - _INNER_AXES, 0)
    pairs = (np.zeros((2, size), np.uint32) for size in (1 << _INNER_AXES, outer))
    return Scratch(new_cubes(axes)[0], *pairs)


def plan_tiger_moves(rules: Rules) -> list[np.ndarray]:
    """For each class, the moves that some arrangement of goats would allow its tigers."""
    layout = build_layout(rules)
    board = rules.board
    class_led_by = {leader: number for number, leader in enumerate(layout.leaders.tolist())}
    axis_of = [{point: axis for axis, point in enumerate(points)} for points in layout.axis_points.tolist()]
    plans = []
    for axes in axis_of:
        tigers = set(range(board.points)) - set(axes)
        records = []
        for move in board.moves:
            if move.origin not in tigers or move.target in tigers or move.over in tigers:
                continue
            after = tigers ^ {move.origin, move.target}
            leaders = [sum(1 << image[point] for point in after) for image in board.symmetries]
            image = board.symmetries[leaders.index(max(leaders))]
            successor = class_led_by[max(leaders)]
            # The target is empty before the move and the origin after it, so they count as one axis.
            wanted = [axis_of[successor][image[move.origin if p == move.target else p]] for p in axes]
            order = list(range(layout.axes))
            swaps = []
            for axis in range(BIT_AXES):
                other = order.index(wanted[axis])
                order[axis], order[other] = order[other], order[axis]
                swaps.append(other)
            source = [order.index(axis) for axis in wanted] + [0] * (MAX_POINTS - layout.axes)
            records.append((successor, axes[move.target], axes.get(move.over, -1), swaps, source))
        plans.append(np.array(records, _TIGER_MOVE))
    return plans


@kernel
def move_tigers(
    axes: int, moves: np.ndarray, goat_layer: np.ndarray, plane: int, cube: np.ndarray, scratch: Scratch
) -> None:
    """Fill `cube`, which starts as zeros, with a plane of one class's values when the tigers are to move."""
    for move in moves:
        source = goat_layer[move.successor, plane]
        for axis in range(BIT_AXES):
            if move.swaps[axis] != axis:
                _swap_axes(source, scratch.cube, axis, move.swaps[axis])
                source = scratch.cube

        mask, shift = ALL, 0
        if move.target < BIT_AXES:
            mask &= EMPTY[move.target]
        if 0 <= move.over < BIT_AXES:
            mask &= ~EMPTY[move.over]
            shift = 1 << move.over
        middle = min(BIT_AXES + _INNER_AXES, axes)
        inner_count = _pair_words(move, BIT_AXES, middle, scratch.inner)
        inner_here, inner_there = scratch.inner[0], scratch.inner[1]
        for outer in range(_pair_words(move, middle, axes, scratch.outer)):
            here, there = scratch.outer[0, outer], scratch.outer[1, outer]
            for inner in range(inner_count):
                cube[here + inner_here[inner]] |= source[there + inner_there[inner]] >> shift & mask


@inline
def _pair_words(move: np.void, first_axis: int, last_axis: int, pairs: np.ndarray) -> int:
    """List the settings of some word axes that allow a move, with the settings after it. Returns how many."""
    count = 1
    pairs[0, 0] = pairs[1, 0] = 0
    for axis in range(first_axis, last_axis):
        here = 0 if axis == move["over"] else 1 << axis - BIT_AXES
        there = 1 << move["source"][axis] - BIT_AXES
        start = 0 if axis == move["over"] or axis == move["target"] else count
        for index in range(count):
            pairs[0, start + index] = pairs[0, index] + here
            pairs[1, start + index] = pairs[1, index] + there
        count += start
    return count


@kernel
def _swap_axes(source: np.ndarray, cube: np.ndarray, bit_axis: int, higher_axis: int) -> None:
    """Write `source` to `cube`, which may be the same array, with two axes exchanged.

    The work is done in place and on slices, because only then does the compiler use vector instructions.
    """
    if source.ctypes.data != cube.ctypes.data:
        for word in range(len(cube)):
            cube[word] = source[word]
    if higher_axis < BIT_AXES:
        shift, mask = (1 << higher_axis) - (1 << bit_axis), EMPTY[bit_axis] & ~EMPTY[higher_axis]
        for word in range(len(cube)):
            change = (cube[word] >> shift ^ cube[word]) & mask
            cube[word] ^= change | change << shift
        return
    shift, mask = 1 << bit_axis, ~EMPTY[bit_axis]
    stride = 1 << higher_axis - BIT_AXES
    if stride < 16:  # too short for vectors
        for offset in range(stride):
            _exchange(cube[offset :: 2 * stride], cube[offset + stride :: 2 * stride], shift, mask)
    else:
        for start in range(0, len(cube), 2 * stride):
            _exchange(cube[start : start + stride], cube[start + stride : start + 2 * stride], shift, mask)


@inline
def _exchange(filled: np.ndarray, empty: np.ndarray, shift: int, mask: np.uint64) -> None:
    for word in range(len(filled)):
        change = (filled[word] >> shift ^ empty[word]) & mask
        empty[word] ^= change
        filled[word] ^= change << shift


@kernel
def place_goat(axes: int, tiger_cubes: np.ndarray, cubes: np.ndarray, lost_from: int) -> None:
    """Fill `cubes` with one class's values when a goat is to be placed, from those once it has been."""
    for plane in range(2):
        after, cube = tiger_cubes[plane], cubes[plane]
        for word in range(len(cube)):
            bits = ALL
            for axis in range(BIT_AXES):
                bits &= after[word] << (1 << axis) | ~EMPTY[axis]
            cube[word] = bits
        for axis in range(axes - BIT_AXES):
            stride = 1 << axis
            for start in range(0, len(cube), 2 * stride):
                filled, empty = after[start : start + stride], cube[start + stride : start + 2 * stride]
                for word in range(stride):
                    empty[word] &= filled[word]
        mark_last_capture(cube, lost_from)


def empty_after_last_capture(rules: Rules, in_hand: int) -> int:
    return count_axes(rules) - (rules.board.goats - in_hand - rules.captures_to_win)


@kernel
def mark_last_capture(cube: np.ndarray, lost_from: int) -> None:
    """Set the bits with `lost_from` or more empty points: there the tigers have made their last capture."""
    for word in range(len(cube)):
        cube[word] |= _AT_LEAST[min(max(lost_from - popcount(word), 0), BIT_AXES + 1)]


@kernel
def pack(cubes: np.ndarray, subsets: np.ndarray, row: np.ndarray) -> None:
    """Write the values at `subsets`, whose length is a multiple of four, as a stored row."""
    not_lost, won = cubes[0], cubes[1]
    for byte in range(len(subsets) // ENTRIES_PER_BYTE):
        bits = 0
        for place in range(ENTRIES_PER_BYTE):
            subset = subsets[np.uint64(ENTRIES_PER_BYTE * byte + place)]
            word, bit = np.uint64(subset >> BIT_AXES), subset & 63
            value = (np.int64(not_lost[word] >> bit) & 1) + (np.int64(won[word] >> bit) & 1)
            bits |= int(value) << 2 * place
        row[byte] = bits


@kernel
def spread(values: np.ndarray, subsets: np.ndarray, cubes: np.ndarray) -> None:
    """Set `cubes`, which start as zeros, from the tigers' values (1, 0, -1) at `subsets`."""
    for entry in range(len(subsets)):
        for plane in range(values[entry] + 1):
            cubes[plane, subsets[entry] >> BIT_AXES] |= np.uint64(1) << (subsets[entry] & 63)
