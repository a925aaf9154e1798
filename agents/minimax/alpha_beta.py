"""One iteration of alpha-beta, in negamax form, on an explicit stack.

Pruning, ordering and the table only save time: the score and the move are exactly plain minimax's.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...env.board import MAX_ACTIONS, MAX_MOVES
from ...env.kernels import (
    ONGOING,
    Position,
    earlier_occurrences,
    final_value,
    judge,
    load,
    play,
    repetition_key,
    store,
)
from ...env.tables import Tables
from ...support.compiled import inline, kernel
from .heuristic import evaluate

MAX_DEPTH = 64
WIN = 30_000
"""A win `level` plies from the root scores WIN - level: the quickest win and the slowest loss are best."""
_INFINITY = WIN + 1

# A move's priority, from the high bits down: the table's move, a capture, the level's last refutation,
# and the count of its cutoffs.
_HINT_FIRST, _CAPTURE_NEXT, _KILLER_NEXT = 1 << 62, 1 << 61, 1 << 60

Record: TypeAlias = Any

_FRAME = np.dtype(
    [
        ("position", np.int64, (5,)),
        ("count", np.int64),
        ("tried", np.int64),  # actions[:tried] have been started, in the order of their priority
        ("first_alpha", np.int64),
        ("alpha", np.int64),
        ("beta", np.int64),
        ("best", np.int64),
        ("killer", np.int64),
        ("slot", np.int64),
        ("key", np.int64),
        ("path", np.int64),  # the sum of `_path_term` from the root to here
        ("line_length", np.int64),
        ("priorities", np.int64, (MAX_MOVES + 1,)),
        ("actions", np.int16, (MAX_MOVES + 1,)),
        ("line", np.int16, (MAX_DEPTH,)),
    ],
    align=True,
)
_ENTRY = np.dtype(
    [("key", np.int64), ("lower", np.int16), ("upper", np.int16), ("action", np.int16)], align=True
)
_PROGRESS = np.dtype([(name, np.int64) for name in ("depth", "level", "iteration", "nodes")])


class Workspace(NamedTuple):
    frames: np.ndarray  # (depth + 1,) _FRAME: the stack, with the root first
    table: np.ndarray  # (a power of two,) _ENTRY
    cutoffs: np.ndarray  # (2, MAX_ACTIONS) int64, by side and action
    rank: np.ndarray  # (MAX_ACTIONS,) int64: of root moves that score the same, the lowest ranked is played
    progress: np.ndarray  # (1,) _PROGRESS


def new_workspace(depth: int) -> Workspace:
    return Workspace(
        np.zeros(depth + 1, _FRAME),
        np.zeros(1 << min(4 + 2 * depth, 20), _ENTRY),
        np.zeros((2, MAX_ACTIONS), np.int64),
        np.zeros(MAX_ACTIONS, np.int64),
        np.zeros(1, _PROGRESS),
    )


@kernel
def begin_iteration(space: Workspace, row: np.ndarray, actions: np.ndarray, depth: int) -> None:
    """Set up the root. `actions` are in order of rank; the last iteration's choice is searched first."""
    root, progress = space.frames[0], space.progress[0]
    progress.depth, progress.level = depth, 0
    progress.iteration += 1
    store(root.position, load(row))
    for rank in range(len(actions)):
        action = actions[rank]
        root.actions[rank] = action
        space.rank[action] = rank
        root.priorities[rank] = _HINT_FIRST if depth > 1 and action == root.line[0] else -rank
    _open(root, len(actions), -_INFINITY, _INFINITY)


@kernel
def search(tables: Tables, space: Workspace, history: np.ndarray, ply: int, nodes: int) -> bool:
    """Go on for at most `nodes` positions. True once the root's `best` and `line` are final."""
    frames, progress = space.frames, space.progress[0]
    level = progress.level
    last_node = progress.nodes + nodes
    while progress.nodes < last_node:
        frame = frames[level]
        if frame.tried < frame.count and frame.alpha < frame.beta:
            progress.nodes += 1
            action = _next_action(frame)
            alpha = frame.alpha - _wins_ties(space, level, action)
            position = play(tables, load(frame.position), action)
            level += 1
            if _enter(tables, space, history, ply + level, level, position, -frame.beta, -alpha):
                continue
        elif level == 0:
            return True
        else:
            _remember(space.table[frame.slot], frame)
        level -= 1
        _back_up(space, level)
    progress.level = level
    return False


@inline
def _open(frame: Record, count: int, alpha: int, beta: int) -> None:
    frame.count, frame.tried = count, 0
    frame.best = -_INFINITY
    frame.first_alpha, frame.alpha, frame.beta = alpha, alpha, beta


@inline
def _enter(
    tables: Tables,
    space: Workspace,
    history: np.ndarray,
    ply: int,
    level: int,
    position: Position,
    alpha: int,
    beta: int,
) -> bool:
    """Fill the frame at `level`. False if its `best` is known without looking at its moves."""
    frame, progress = space.frames[level], space.progress[0]
    frame.line_length = 0
    ending, count = judge(tables, position, history, ply, frame.actions[:])
    if ending != ONGOING:
        frame.best = final_value(ending, position.turn) * (WIN - level)
        return False
    if level == progress.depth:
        frame.best = evaluate(tables, position)
        return False

    # The board and the level fix the rest of a position. Only the move of an entry outlives its iteration.
    board = _scramble(position.tigers | position.goats << 32)  # tigers in the low half, goats in the high
    place = _scramble(board + level)
    path = space.frames[level - 1].path
    frame.slot = place & (len(space.table) - 1)
    frame.key = place ^ _scramble(path + progress.iteration)
    entry = space.table[frame.slot]
    if entry.key == frame.key and (entry.lower >= beta or entry.upper <= alpha):
        frame.best = entry.lower if entry.lower >= beta else entry.upper
        return False

    history[ply] = repetition_key(position)
    frame.path = path + _path_term(tables, history, ply, progress.depth - level)
    store(frame.position, position)
    _open(frame, count, alpha, beta)
    for index in range(count):
        action = frame.actions[index]
        frame.priorities[index] = (
            _HINT_FIRST * (action == entry.action)
            + _CAPTURE_NEXT * (tables.over[action] != 0)
            + _KILLER_NEXT * (action == frame.killer)
            + space.cutoffs[position.turn, action]
        )
    return True


@inline
def _path_term(tables: Tables, history: np.ndarray, ply: int, plies_left: int) -> int:
    """A hash of the position at `ply` if its coming back could matter before the horizon, or else 0.

    Two paths to one position share a table entry only if these agree, so repetition never corrupts a score.
    """
    key = history[ply]
    if key == 0 or not (tables.repeats_draw or tables.repeats_forbidden):
        return 0
    returns_needed = 1 if tables.repeats_forbidden else 2 - earlier_occurrences(history, ply, key)
    # A return takes four plies, and a forbidden one is seen a ply ahead.
    return _scramble(_scramble(key) + (ply & 1)) if 4 * returns_needed <= plies_left + 1 else 0


@inline
def _scramble(bits: int) -> int:
    """SplitMix64's finaliser: a one-to-one mix in which every bit affects every other."""
    mixed = np.uint64(bits)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(mixed ^ mixed >> np.uint64(31)))


@inline
def _next_action(frame: Record) -> int:
    """Selection sort, one step at a time: most nodes are cut off after a move or two."""
    first = chosen = frame.tried
    for index in range(first + 1, frame.count):
        if frame.priorities[index] > frame.priorities[chosen]:
            chosen = index
    action = frame.actions[chosen]
    frame.actions[chosen], frame.priorities[chosen] = frame.actions[first], frame.priorities[first]
    frame.actions[first] = action
    frame.tried += 1
    return action


@inline
def _wins_ties(space: Workspace, level: int, action: int) -> bool:
    """Whether this is a root move that need only equal the best so far to replace it."""
    root = space.frames[0]
    return level == 0 and root.tried > 1 and space.rank[action] < space.rank[root.line[0]]


@inline
def _back_up(space: Workspace, level: int) -> None:
    frame, child = space.frames[level], space.frames[level + 1]
    score, action = -child.best, frame.actions[frame.tried - 1]
    if score + _wins_ties(space, level, action) <= frame.best:
        return
    frame.best = score
    frame.line[0], frame.line_length = action, 1
    if score >= frame.beta:
        frame.killer = action
        space.cutoffs[load(frame.position).turn, action] += (space.progress[0].depth - level) ** 2
    elif score >= frame.alpha:
        for index in range(child.line_length):
            frame.line[index + 1] = child.line[index]
        frame.line_length += child.line_length
    frame.alpha = max(frame.alpha, score)


@inline
def _remember(entry: Record, frame: Record) -> None:
    entry.key, entry.action = frame.key, frame.line[0]
    entry.lower = frame.best if frame.best > frame.first_alpha else -_INFINITY
    entry.upper = frame.best if frame.best < frame.beta else _INFINITY
