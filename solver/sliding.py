"""The sliding phase, by retrograde analysis: positions are settled in order of their distance to the end.

An entry is a byte: 0 for a draw, or else 1 + the plies to the end under best play. An odd number of plies is
a win for the side to move, and an even number a loss. Arrays are indexed by (class, side to move, entry).
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from ..env.game import action_buffer
from ..env.kernels import GOAT, TIGER, Position, board_actions, can_jump, empty_points, play
from ..env.rules import Rules
from ..env.tables import Tables
from ..support.compiled import inline, kernel, lowest_point, popcount
from ..support.errors import InputError
from .layout import Layout, build_layout, goats_of, locate, rank, row_subsets, turned_entry

MAX_DISTANCE = 254
TOO_LONG = f"These rules have wins longer than {MAX_DISTANCE} plies, which a table cannot hold."
_CLASSES_PER_TASK = 32


class _Pass(NamedTuple):
    distance: int
    entries: np.ndarray
    due: np.ndarray  # 1 where a position may have this distance
    due_next: np.ndarray
    subsets: np.ndarray


def solve_sliding(rules: Rules, threads: Executor, on_pass: Callable[[int], None]) -> np.ndarray:
    """Every entry of the layer with no goats in hand. `on_pass` hears how many more have been settled."""
    layout = build_layout(rules)
    subsets = row_subsets(rules, 0)
    entries = np.zeros((len(layout.leaders), 2, len(subsets)), np.uint8)
    due, due_next = np.ones_like(entries), np.zeros_like(entries)

    def settle(work: _Pass, first: int) -> int:
        last = min(first + _CLASSES_PER_TASK, len(entries))
        return _settle_classes(rules.tables, layout, work, first, last, action_buffer())

    for distance in range(MAX_DISTANCE + 1):
        work = _Pass(distance, entries, due, due_next, subsets)
        settled = sum(threads.map(partial(settle, work), range(0, len(entries), _CLASSES_PER_TASK)))
        on_pass(settled)
        if distance > 0 and not settled:
            return entries
        due, due_next = due_next, due
    raise InputError(TOO_LONG)


def entry_values(entries: np.ndarray) -> np.ndarray:
    """1, 0 or -1 for the side to move."""
    return (entries != 0).astype(np.int8) - 2 * (entries & 1).astype(np.int8)


@kernel
def _settle_classes(
    tables: Tables, layout: Layout, work: _Pass, first: int, last: int, actions: np.ndarray
) -> int:
    settled = 0
    for tiger_class in range(first, last):
        for turn in range(2):
            due, entries = work.due[tiger_class, turn], work.entries[tiger_class, turn]
            for entry in range(len(due)):
                if not due[entry]:
                    continue
                due[entry] = 0
                if entries[entry]:
                    continue
                goats = goats_of(tables, layout, tiger_class, int(np.int64(work.subsets[entry])))
                captured = tables.goats - popcount(goats)
                position = Position(layout.leaders[tiger_class], goats, 0, captured, turn)
                if _ends_now(tables, layout, work, position, actions):
                    entries[entry] = work.distance + 1
                    settled += 1
                    _mark_predecessors(tables, layout, work.due_next, position, actions)
                elif work.distance == 0 and turn == TIGER and captured == tables.captures_to_win - 1:
                    work.due_next[tiger_class, turn, entry] = 1  # the last capture leads to no entry
    return settled


@inline
def _ends_now(tables: Tables, layout: Layout, work: _Pass, position: Position, actions: np.ndarray) -> bool:
    """Whether a position that is not yet settled has this pass's distance."""
    count = board_actions(tables, position, actions)
    if work.distance == 0:
        return count == 0
    winning = work.distance % 2 == 1
    for index in range(count - 1, -1, -1):  # captures are last, and most often decide
        child = play(tables, position, actions[index])
        found = 1
        if child.captured < tables.captures_to_win:
            tiger_class, entry = locate(tables, layout, child)
            found = work.entries[tiger_class, child.turn, entry]
        known = 0 < found <= work.distance  # other threads are writing this pass's entries
        if winning and known and found % 2 == 1:
            return True
        if not winning and not (known and found % 2 == 0):
            return False
    return not winning


@inline
def _mark_predecessors(
    tables: Tables, layout: Layout, due: np.ndarray, position: Position, actions: np.ndarray
) -> None:
    """Every step and jump has a reverse among the board's moves, so those also lead backwards."""
    tigers, goats, _, captured, turn = position
    mover = TIGER if turn == GOAT else GOAT
    handed_back = Position(tigers, goats, 0, captured, mover)
    for index in range(board_actions(tables, handed_back, actions)):
        if not tables.over[actions[index]]:
            before = play(tables, handed_back, actions[index])
            _mark(tables, layout, due, Position(before.tigers, before.goats, 0, captured, mover))

    empty = empty_points(tables, position)
    jumpers = tigers if mover == TIGER and captured > 0 else 0
    while jumpers:
        origin = lowest_point(jumpers)
        jumpers &= jumpers - 1
        for jump in range(tables.first_jump[origin], tables.first_jump[origin + 1]):
            if can_jump(tables, jump, empty, empty):
                moved = tables.origin[jump] | tables.target[jump]
                before = Position(tigers ^ moved, goats | tables.over[jump], 0, captured - 1, TIGER)
                _mark(tables, layout, due, before)


@kernel
def _mark(tables: Tables, layout: Layout, due: np.ndarray, position: Position) -> None:
    """Where the tigers are themselves symmetric, one position has several entries."""
    tiger_set = rank(layout, position.tigers, -1)
    tiger_class, turnings = layout.class_of[tiger_set], layout.turnings[tiger_set]
    while turnings:
        entry = turned_entry(tables, layout, position, tiger_class, lowest_point(turnings))
        due[tiger_class, position.turn, entry] = 1
        turnings &= turnings - 1
