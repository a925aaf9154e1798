"""Numbering positions, and where each one is stored.

Tiger sets that a symmetry maps to one another form a class, led by the highest bitboard among them. A
position is turned so that its tigers are that leader. The other points, in rising order, are the class's
axes, and the position is then a subset: bit n is set if axis n is EMPTY.

A layer holds all positions with one count of goats in hand. It has a row for each class, and a row has a
section for each count of captures, in which subsets are in numeric order.
"""

import math
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..env.board import MAX_POINTS
from ..env.kernels import Position, empty_points, transform
from ..env.rules import Rules
from ..env.tables import Tables
from ..support.compiled import inline, lowest_point, popcount


class Layout(NamedTuple):
    axes: int
    leaders: np.ndarray  # (classes,) bitboards of tigers
    axis_points: np.ndarray  # (classes, axes) the point of each axis
    class_of: np.ndarray  # by `rank` of a tiger set
    turnings: np.ndarray  # by `rank` of a tiger set: bit s is set if symmetry s maps it to its leader
    section_start: np.ndarray  # (in hand, captured); the last column is the length of a row
    binomial: np.ndarray


@lru_cache(maxsize=8)
def build_layout(rules: Rules) -> Layout:
    board = rules.board
    axes = count_axes(rules)
    tiger_sets = np.array(list(combinations(range(board.points), len(board.tiger_starts))))
    images = (1 << np.array(board.symmetries)[:, tiger_sets]).sum(axis=2)
    images = images[:, np.argsort(images[0])]  # numeric order is the order of `rank`
    leader_of = images.max(axis=0)
    leaders, class_of = np.unique(leader_of, return_inverse=True)
    turnings = (1 << np.arange(len(images))) @ (images == leader_of)
    axis_points = np.nonzero(~leaders[:, None] >> np.arange(board.points) & 1)[1].reshape(-1, axes)

    binomial = np.array([[math.comb(n, k) for k in range(MAX_POINTS + 1)] for n in range(MAX_POINTS)])
    return Layout(
        axes, leaders, np.ascontiguousarray(axis_points), class_of, turnings, section_starts(rules), binomial
    )


def count_axes(rules: Rules) -> int:
    return rules.board.points - len(rules.board.tiger_starts)


def section_starts(rules: Rules) -> np.ndarray:
    goats = rules.board.goats
    starts = np.zeros((goats + 1, rules.captures_to_win + 1), np.int64)
    for in_hand, captured in np.ndindex(goats + 1, rules.captures_to_win):
        standing = goats - in_hand - captured
        starts[in_hand, captured + 1 :] += math.comb(count_axes(rules), standing) if standing >= 0 else 0
    return starts


def row_subsets(rules: Rules, in_hand: int) -> np.ndarray:
    """The subset of each entry in a row of a layer."""
    axes = count_axes(rules)
    goats_standing = axes - np.bitwise_count(np.arange(1 << axes)).astype(np.int64)
    placed = rules.board.goats - in_hand
    sections = [np.flatnonzero(goats_standing == placed - lost) for lost in range(rules.captures_to_win)]
    return np.concatenate(sections).astype(np.uint32)


@inline
def rank(layout: Layout, points: int, among: int) -> int:
    """How many sets of as many of the points `among` are numerically lower than `points`."""
    lower = 0
    size = 0
    while points:
        size += 1
        up_to_lowest = points ^ points - 1  # the lowest point's bit, and all below it
        lower += layout.binomial[popcount(among & up_to_lowest) - 1, size]
        points &= points - 1
    return lower


@inline
def turned_entry(tables: Tables, layout: Layout, position: Position, tiger_class: int, symmetry: int) -> int:
    """The place in its row of a position, as turned by a symmetry that maps its tigers to their leader."""
    empty = transform(tables, symmetry, empty_points(tables, position))
    start = layout.section_start[position.in_hand, position.captured]
    return start + rank(layout, empty, ~layout.leaders[tiger_class])


@inline
def locate(tables: Tables, layout: Layout, position: Position) -> tuple[int, int]:
    """A position's class, and its entry in that class's row."""
    tiger_set = rank(layout, position.tigers, -1)
    tiger_class = layout.class_of[tiger_set]
    symmetry = lowest_point(layout.turnings[tiger_set])
    return tiger_class, turned_entry(tables, layout, position, tiger_class, symmetry)


@inline
def goats_of(tables: Tables, layout: Layout, tiger_class: int, subset: int) -> int:
    """The bitboard of goats that a subset stands for."""
    goats = tables.all_points ^ layout.leaders[tiger_class]
    while subset:
        goats ^= 1 << layout.axis_points[tiger_class, lowest_point(subset)]
        subset &= subset - 1
    return goats
