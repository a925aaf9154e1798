"""The sliding phase on cubes, for games in which many of a cube's subsets are positions.

It gives the same entries as `sliding.py`. Both planes start as "a draw", and each pass applies one more ply
to them, so a bit that changes in pass n is n plies from the end. An even pass finds the losses of the side to
move and an odd one its wins, so no pass reads a plane that it writes.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise

import numpy as np

from ..env.kernels import GOAT, TIGER
from ..env.rules import Rules
from ..support.compiled import inline, kernel, lowest_point
from ..support.errors import InputError
from . import cubes
from .cubes import ALL, BIT_AXES, EMPTY
from .layout import build_layout, row_subsets
from .sliding import MAX_DISTANCE, TOO_LONG

_NOT_LOST = 0  # the plane


def solve_sliding_on_cubes(rules: Rules, threads: Executor, on_pass: Callable[[int], None]) -> np.ndarray:
    """Every entry of the layer with no goats in hand. `on_pass` hears how many more have been settled."""
    layout = build_layout(rules)
    axes = layout.axes
    classes = len(layout.leaders)
    tiger_moves = cubes.plan_tiger_moves(rules)
    links = [_links_between(rules, points) for points in layout.axis_points.tolist()]
    subsets = row_subsets(rules, 0)
    entry_of = np.full(1 << axes, -1, np.int32)
    entry_of[subsets] = np.arange(len(subsets))
    stored = np.packbits(entry_of >= 0, bitorder="little").view("<u8")
    tigers_have_won = cubes.new_cubes(axes)[0]
    cubes.mark_last_capture(tigers_have_won, cubes.empty_after_last_capture(rules, 0))

    entries = np.zeros((classes, 2, len(subsets)), np.uint8)
    layers = cubes.new_cubes(axes, 2, classes)  # by side to move
    layers[:, :, _NOT_LOST] = ALL

    def settle(distance: int, changed: np.ndarray, tiger_class: int) -> np.ndarray:
        """A side's cube can change only if one that its moves lead to did in the pass before."""
        settled = np.zeros(2, np.int64)

        def keep(turn: int, plane: int, cube: np.ndarray) -> None:
            before = layers[turn, tiger_class, plane]
            settled[turn] = _record(before, cube, stored, entry_of, entries[tiger_class, turn], distance + 1)

        moves = tiger_moves[tiger_class]
        if distance <= 1 or changed[moves["successor"], GOAT].any():
            plane = distance % 2
            cube = np.zeros_like(stored)
            cubes.move_tigers(axes, moves, layers[GOAT], plane, cube, cubes.new_scratch(axes))
            keep(TIGER, plane, cube)
        if distance <= 1 or changed[tiger_class, TIGER]:
            plane = 1 - distance % 2
            cube = np.full_like(stored, ALL)
            _move_goats(links[tiger_class], layers[TIGER, tiger_class, plane], cube)
            keep(GOAT, plane, cube | tigers_have_won)
        return settled

    settled = np.zeros((classes, 2), np.int64)
    for distance in range(MAX_DISTANCE + 1):
        settled = np.array(list(threads.map(partial(settle, distance, settled), range(classes))))
        on_pass(int(settled.sum()))
        if distance > 0 and not settled.any():
            return entries
    raise InputError(TOO_LONG)


def _links_between(rules: Rules, points: list[int]) -> np.ndarray:
    """The pairs of a class's axes between which a goat can step, the lower first."""
    links = (link for line in rules.board.lines for link in pairwise(line) if set(link) <= set(points))
    return np.array([sorted(map(points.index, link)) for link in links], np.int64).reshape(-1, 2)


@kernel
def _move_goats(links: np.ndarray, after: np.ndarray, cube: np.ndarray) -> None:
    """AND into `cube` the values `after` each step. Along a link, a step exchanges two axes that differ."""
    for link in range(len(links)):
        low_word, low_shift, low_empty, low_filled = _split(links[link, 0])
        high_word, high_shift, high_empty, high_filled = _split(links[link, 1])
        rising = low_filled & high_empty  # the bits at which a goat can step from the low axis to the high
        falling = low_empty & high_filled
        both = low_word | high_word
        word = 0
        while word < len(cube):
            high, low = np.uint64(word | high_word), np.uint64(word | low_word)  # which of the two is empty
            cube[high] &= after[low] >> low_shift << high_shift | ~rising
            cube[low] &= after[high] >> high_shift << low_shift | ~falling
            word = (word | both) + 1 & ~both  # the next word in which both are filled


@inline
def _split(axis: int) -> tuple[int, np.uint64, np.uint64, np.uint64]:
    """What emptying an axis adds to the word and to the bit; the bits where it is empty, and filled."""
    if axis < BIT_AXES:
        return 0, np.uint64(1 << axis), EMPTY[axis], ~EMPTY[axis]
    return 1 << axis - BIT_AXES, np.uint64(0), ALL, ALL


@kernel
def _record(
    kept: np.ndarray, cube: np.ndarray, stored: np.ndarray, entry_of: np.ndarray, row: np.ndarray, entry: int
) -> int:
    """Copy `cube` to `kept`, and write `entry` in the row for each position that changes. Counts them."""
    count = 0
    for word in range(len(cube)):
        change = int(np.int64((kept[word] ^ cube[word]) & stored[word]))
        kept[word] = cube[word]
        while change:
            row[entry_of[word << BIT_AXES | lowest_point(change)]] = entry
            change &= change - 1
            count += 1
    return count
