"""A search's results, as arrays: the values, visits and policies of positions and their moves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Nodes(NamedTuple):
    """Searched positions, as arrays. Values are for the side to move, from -1 to 1, and discounted.

    The first five arrays have a row for each position. The others have an entry for each legal move: all
    those of the first position in rising order, then those of the second, and so on. `padded` makes rows of
    them.
    """

    positions: np.ndarray  # (n, 5) int64: see Position
    value: np.ndarray  # (n,) float32: the search's value
    network_value: np.ndarray  # (n,) float32: the network's value, before any search
    choice: np.ndarray  # (n,) int64: which of the position's moves the search would play, counting from 0
    move_counts: np.ndarray  # (n,) int64
    actions: np.ndarray  # (moves,) int16
    priors: np.ndarray  # (moves,) float32: the network's policy
    visits: np.ndarray  # (moves,) int32
    move_values: np.ndarray  # (moves,) float32, and NaN where the search did not try the move
    policy: np.ndarray  # (moves,) float32: the search's improved policy, which training imitates

    @property
    def first_moves(self) -> np.ndarray:
        """Where each position's moves begin in the arrays of moves."""
        return np.cumsum(self.move_counts) - self.move_counts

    def padded(self, name: str, fill: float = 0) -> np.ndarray:
        """One of the arrays of moves with a row for each position, filled up with `fill`."""
        return pad(getattr(self, name), self.move_counts, fill)

    def take(self, rows: np.ndarray) -> "Nodes":
        moves = entries_of(self.move_counts, rows)
        return Nodes(*(array[rows] for array in self[:5]), *(array[moves] for array in self[5:]))

    def first(self, count: int) -> "Nodes":
        moves = self.move_counts[:count].sum()
        return Nodes(*(array[:count] for array in self[:5]), *(array[:moves] for array in self[5:]))

    @staticmethod
    def allocate(positions: int, moves: int) -> "Nodes":
        """Empty arrays for a kernel to fill, for this many `positions` and `moves` in all."""
        return Nodes(
            np.empty((positions, 5), np.int64),
            *(np.empty(positions, kind) for kind in (np.float32, np.float32, np.int64, np.int64)),
            *(np.empty(moves, kind) for kind in (np.int16, np.float32, np.int32, np.float32, np.float32)),
        )

    @staticmethod
    def join(parts: Sequence["Nodes"]) -> "Nodes":
        return Nodes(*map(np.concatenate, zip(*parts, strict=True)))


def entries_of(counts: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """Where the entries of some `rows` are, among lists that stand end to end.

    >>> entries_of(np.array([2, 1, 2]), np.array([2, 0])).tolist()
    [3, 4, 0, 1]
    """
    counts = counts.astype(np.int64)
    shifts = np.cumsum(counts)[rows] - np.cumsum(counts[rows])
    return np.arange(counts[rows].sum()) + np.repeat(shifts, counts[rows])


def pad(entries: np.ndarray, counts: np.ndarray, fill: float) -> np.ndarray:
    """Lists that stand end to end, as the rows of a matrix.

    >>> pad(np.array([5, 6, 7]), np.array([1, 2]), -1).tolist()
    [[5, -1], [6, 7]]
    """
    is_entry = np.arange(counts.max(initial=0)) < counts[:, None]
    rows = np.full(is_entry.shape, fill, entries.dtype)
    rows[is_entry] = entries
    return rows
