"""Training samples: as they travel and are stored, and as a batch for one gradient step."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...agents.search.nodes import entries_of
from ...env.kernels import GOATS, TIGERS, transform
from ...env.tables import Tables
from ...support.compiled import kernel
from ...support.errors import InputError

UNKNOWN_DELAY = -1.0
_FOR_EACH_MOVE = ("actions", "policy")


class Batch(NamedTuple):
    """Samples for one gradient step, with a row for each: see `Samples`. Moves are padded to one width."""

    rows: np.ndarray  # (n,): where they are in the samples that they were drawn from
    weights: np.ndarray  # (n,) float32: how much each counts in the loss
    positions: np.ndarray
    value: np.ndarray
    draw: np.ndarray
    delay: np.ndarray
    auxiliary: np.ndarray
    move_counts: np.ndarray
    actions: np.ndarray  # (n, moves) int16, padded with -1
    policy: np.ndarray  # (n, moves) float32, padded with 0


@dataclass(frozen=True, eq=False)
class Samples:
    """Positions with their targets. Treat the arrays as read-only: `dataclasses.replace` changes a column.

    `actions` and `policy` have an entry for each legal move: all those of the first position, then those of
    the second, and so on. The others have a row for each position.
    """

    positions: np.ndarray  # (n, 5) int64: see Position
    value: np.ndarray  # (n,) float32: the discounted value for the side to move, from -1 to 1
    draw: np.ndarray  # (n,) float32: the discounted chance of a draw, which is at most 1 - |value|
    delay: np.ndarray  # (n,) float32: 1 - discount^(plies to the result), or UNKNOWN_DELAY
    surprise: np.ndarray  # (n,) float32: how far the network's own value was from `value`
    auxiliary: np.ndarray  # (n, any) float32: the targets of users' heads, side by side; NaN is unknown
    move_counts: np.ndarray  # (n,) uint8
    actions: np.ndarray  # (moves,) int16
    policy: np.ndarray  # (moves,) float32

    @staticmethod
    def of(
        positions: np.ndarray,
        value: np.ndarray,
        move_counts: np.ndarray,
        actions: np.ndarray,
        policy: np.ndarray,
        **others: np.ndarray,
    ) -> "Samples":
        """Samples from arrays of any type. `others` are the remaining columns, which have defaults."""
        count = len(positions)
        floats = {
            "value": value,
            "policy": policy,
            "draw": 1 - np.abs(value),
            "delay": np.full(count, UNKNOWN_DELAY),
            "surprise": np.zeros(count),
            "auxiliary": np.zeros((count, 0)),
        }
        return Samples(
            positions=np.asarray(positions, np.int64).reshape(count, 5),
            move_counts=np.asarray(move_counts, np.uint8),
            actions=np.asarray(actions, np.int16),
            **{name: np.asarray(array, np.float32) for name, array in (floats | others).items()},
        )

    @staticmethod
    def empty() -> "Samples":
        return Samples.of(*[np.zeros(0)] * 5)

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        parts = [part for part in parts if part.size] or [Samples.empty()]
        if len(parts) == 1:
            return parts[0]
        return Samples(*map(np.concatenate, zip(*(part.columns().values() for part in parts), strict=True)))

    @property
    def size(self) -> int:
        return len(self.positions)

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _first_moves(self) -> np.ndarray:
        return np.cumsum(self.move_counts, dtype=np.int64) - self.move_counts

    def take(self, rows: np.ndarray | slice) -> "Samples":
        """The samples in `rows`, which are numbers, a mask or a slice."""
        moves = entries_of(self.move_counts, rows)
        return Samples(
            *(array[moves if name in _FOR_EACH_MOVE else rows] for name, array in self.columns().items())
        )

    def batch(self, rows: np.ndarray, weights: np.ndarray | float = 1.0) -> Batch:
        """The samples in `rows`, as a batch for one gradient step."""
        names = ("positions", "value", "draw", "delay", "auxiliary", "move_counts")
        columns = {name: getattr(self, name).take(rows, axis=0) for name in names}
        actions = np.full((len(rows), columns["move_counts"].max(initial=1)), -1, np.int16)
        policy = np.zeros(actions.shape, np.float32)
        _copy_moves(
            self.actions, self.policy, self._first_moves.take(rows), columns["move_counts"], actions, policy
        )
        return Batch(rows, np.full(len(rows), weights, np.float32), **columns, actions=actions, policy=policy)

    def check(self, source: str) -> None:
        """Refuse columns of the wrong length, and values that would wreck the network."""
        moves = self.move_counts.sum(dtype=np.int64)
        for name, array in self.columns().items():
            if len(array) != (expected := moves if name in _FOR_EACH_MOVE else self.size):
                raise InputError(
                    f"{source} gave {len(array)} entries of `{name}`, where {expected} are needed."
                )
        if len(wrong := self.value[~(np.abs(self.value) <= 1.001)]):
            raise InputError(f"{source} gave a value of {wrong[0]}. Values are from -1 to 1.")


@kernel
def _copy_moves(
    actions: np.ndarray,
    policy: np.ndarray,
    first_moves: np.ndarray,
    counts: np.ndarray,
    action_rows: np.ndarray,
    policy_rows: np.ndarray,
) -> None:
    for row, first in enumerate(first_moves):
        for column in range(counts[row]):
            action_rows[row, column] = actions[first + column]
            policy_rows[row, column] = policy[first + column]


@kernel
def apply_symmetries(
    tables: Tables, symmetries: np.ndarray, positions: np.ndarray, actions: np.ndarray
) -> None:
    """Replace each position and its row of actions by their image under one of the board's symmetries."""
    for row, symmetry in enumerate(symmetries):
        positions[row, TIGERS] = transform(tables, symmetry, positions[row, TIGERS])
        positions[row, GOATS] = transform(tables, symmetry, positions[row, GOATS])
        for column, action in enumerate(actions[row]):
            if action < 0:
                break
            actions[row, column] = tables.action_image[symmetry, action]
