"""Where a pattern network finds the rows of its tables, worked out from the board's lines.

A *window* is a set of up to nine points. Its *pattern* is what stands on them, as a number in base 3 (0
empty, 1 goat, 2 tiger). Each pattern of each window has a row, and so has each set of counts (goats in hand,
goats captured, side to move). A row is one block of units for each symmetry of the board. Patterns that are
images of each other share a row, and read its blocks in different orders. A *top* is the small MLP that maps
the sum of the value table's rows to features. The counts choose one of several, like NNUE's layer stacks.

Stored weights depend on all of this, so a change here needs a new version of the input features.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...env.board import Board, Move
from ...env.rules import Rules
from ...support.errors import InputError
from ...support.lanes import BLOCK, aligned
from ..settings import NetworkSettings

TILE = BLOCK * BLOCK
"""The units that a kernel holds in registers. A table's width is a multiple of this."""
TOP_WIDTH = 32
"""The units in each layer above the value table."""
SYMMETRY_BITS = 3
"""An *entry* is a row's number, shifted left by this, plus the symmetry under which the row is read."""
WINDOWS_A_VECTOR = 32
MAX_WINDOW_POINTS = 9
MAX_TABLE_BYTES = 256 << 20
_STAGES = (0, 0.2, 0.5)  # a new stage begins above each of these shares of the goats in hand
_MAX_CAPTURE_CLASSES = 5


class PatternLayout(NamedTuple):
    """The lookup tables from a position to its entries, and to the top that values it."""

    digits: np.ndarray  # (4, 256, padded windows) int16: what goats on a bitboard's byte add to each pattern
    first_patterns: np.ndarray  # (windows,) uint32: where each window's patterns begin in `entries`
    entries: np.ndarray  # (patterns,) uint32
    count_entries: np.ndarray  # (goats in hand, captured, side) uint32
    tops: np.ndarray  # (goats in hand, captured, side) uint32: which top values such a position
    orders: np.ndarray  # (symmetries, width / BLOCK) uint32: where in a row each BLOCK of units is read
    inverse_orders: np.ndarray  # the same, from a row's units to a position's
    policy_entries: int  # the policy reads the first this many: the counts, and windows that cover all moves
    placements: int  # the actions before the tigers' first


def windows_of(board: Board) -> list[tuple[int, ...]]:
    """The points around each crossing of two lines, and then the lines that are not inside one of those.

    On the standard board, these are the nine 3x3 squares, the rows, the columns and the long diagonals.
    """
    points = range(board.points)
    steps = [move for move in board.moves if move.origin is not None and move.over is None]
    neighbours = [{move.target for move in steps if move.origin == point} for point in points]
    found = set()
    for point in points:
        if sum(point in line[1:-1] for line in board.lines) >= 2:
            near = {point} | neighbours[point]
            corners = {other for other in points if len(neighbours[other] & neighbours[point]) >= 2}
            found.add(frozenset(near | corners if len(near | corners) <= MAX_WINDOW_POINTS else near))
    for line in board.lines:
        firsts = range(max(len(line) - MAX_WINDOW_POINTS, 0) + 1)
        found |= {frozenset(line[first : first + MAX_WINDOW_POINTS]) for first in firsts}
    small = {window for window in found if len(window) <= MAX_WINDOW_POINTS}
    images = {frozenset(image[point] for point in window) for window in small for image in board.symmetries}
    largest = [tuple(sorted(window)) for window in images if not any(window < other for other in images)]
    return sorted(largest, key=lambda window: (-len(window), window))


@lru_cache(maxsize=4)
def pattern_layout(rules: Rules, width: int) -> PatternLayout:
    board = rules.board
    windows = windows_of(board)
    images = np.array(board.symmetries if BLOCK % len(board.symmetries) == 0 else board.symmetries[:1])
    first_patterns = np.cumsum([0, *(3 ** len(window) for window in windows)])
    entries = _pattern_entries(windows, first_patterns, images, len(board.tiger_starts))

    counts = (board.goats + 1, rules.captures_to_win + 1, 2)
    count_rows = (entries.max() >> SYMMETRY_BITS) + 1 + np.arange(np.prod(counts)).reshape(counts)
    if (size := 2 * 4 * width * int(count_rows.max() + 1)) > MAX_TABLE_BYTES:
        raise InputError(
            f"On this board the pattern network's tables would take {size >> 20:,} MiB, and "
            f"{MAX_TABLE_BYTES >> 20} are allowed. Lower network.width, or set network.architecture=mlp."
        )
    orders = _block_orders(images, width)
    return PatternLayout(
        digits=aligned(_digits(windows)),
        first_patterns=first_patterns[:-1].astype(np.uint32),
        entries=entries.astype(np.uint32),
        count_entries=(count_rows << SYMMETRY_BITS).astype(np.uint32),
        tops=_tops(rules, counts).astype(np.uint32),
        orders=(BLOCK * orders).astype(np.uint32),
        inverse_orders=(BLOCK * orders.argsort(axis=1)).astype(np.uint32),
        policy_entries=2 + max(_first_window_with(move, windows) for move in board.moves),
        placements=board.points,
    )


def pattern_shapes(rules: Rules, settings: NetworkSettings) -> dict[str, tuple[int, ...]]:
    """The name and shape of each of a pattern network's tensors."""
    board, width = rules.board, settings.width
    layout = pattern_layout(rules, width)
    rows = int(layout.count_entries.max() >> SYMMETRY_BITS) + 1
    tops, layers = int(layout.tops.max()) + 1, 2 * settings.blocks
    inputs_of_all_layers = width + (layers - 1) * TOP_WIDTH
    heads = {
        "goat_policy": (sum(move.over is None for move in board.moves), width),
        "tiger_policy": (len(board.moves) - board.points, width),
        "outcome": (3, TOP_WIDTH),
        "delay": (1, TOP_WIDTH),
    }
    return {
        "trunk.value_table": (rows, width),
        "trunk.policy_table": (rows, width),
        "trunk.top_weights": (tops, inputs_of_all_layers, TOP_WIDTH),
        "trunk.top_biases": (tops, layers * TOP_WIDTH),
        **{f"{name}.weight": shape for name, shape in heads.items()},
        **{f"{name}.bias": shape[:1] for name, shape in heads.items()},
    }


def place_values(windows: list[tuple[int, ...]], points: int) -> np.ndarray:
    """(points, windows): what a goat on each point adds to each window's pattern. A tiger adds twice that."""
    values = np.zeros((points, len(windows)), np.int64)
    for column, window in enumerate(windows):
        values[window, column] = 3 ** np.arange(len(window))
    return values


def _first_window_with(move: Move, windows: list[tuple[int, ...]]) -> int:
    points = {move.origin, move.over, move.target} - {None}
    return next(number for number, window in enumerate(windows) if points <= set(window))


def _digits(windows: list[tuple[int, ...]]) -> np.ndarray:
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    digits = bits @ place_values(windows, 32).reshape(4, 8, -1)
    return np.pad(digits, [(0, 0), (0, 0), (0, -len(windows) % WINDOWS_A_VECTOR)]).astype(np.int16)


def _pattern_entries(
    windows: list[tuple[int, ...]], first_patterns: np.ndarray, images: np.ndarray, tigers: int
) -> np.ndarray:
    """Each pattern reads the row of its lowest-numbered image. Those with too many tigers share row 0."""
    values = place_values(windows, images.shape[1])
    lowest, symmetries = [], []
    for window in windows:
        pieces = np.arange(3 ** len(window))[:, None] // 3 ** np.arange(len(window)) % 3
        moved = images[:, window]
        columns = np.array([windows.index(tuple(sorted(points))) for points in moved.tolist()])
        numbers = first_patterns[columns] + pieces @ values[moved, columns[:, None]].T
        numbers[(pieces == 2).sum(axis=1) > tigers] = 0
        lowest.append(numbers.min(axis=1))
        symmetries.append(numbers.argmin(axis=1))
    rows = np.unique(np.concatenate(lowest), return_inverse=True)[1]
    return rows << SYMMETRY_BITS | np.concatenate(symmetries)


def _block_orders(images: np.ndarray, width: int) -> np.ndarray:
    """Block k of a position's units sees the board through symmetry k.

    Where symmetry s takes a pattern to its row's own, that is the row's block for "undo s, then do k".
    """
    number = {tuple(image): index for index, image in enumerate(images)}
    blocks = np.array([[number[tuple(other[own.argsort()])] for other in images] for own in images])
    size = width // BLOCK // len(images)
    return (size * blocks[:, :, None] + np.arange(size)).reshape(len(images), -1)


def _tops(rules: Rules, counts: tuple[int, int, int]) -> np.ndarray:
    """The top for each set of counts: there is one for each side, stage and class of captures."""
    in_hand, captured, side = np.indices(counts)
    stage = np.searchsorted(_STAGES, in_hand / rules.board.goats)
    classes = min(rules.captures_to_win, _MAX_CAPTURE_CLASSES)
    captures = np.minimum(captured * classes // rules.captures_to_win, classes - 1)
    return (captures * (len(_STAGES) + 1) + stage) * 2 + side
