"""Training samples, in the compact form in which they travel and are stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...env.kernels import GOATS, TIGERS, canonical, load, store
from ...env.rules import Rules
from ...env.tables import Tables
from ...support.compiled import kernel

STORED_MOVES = 24  # the rare position with more legal moves keeps the likeliest
UNKNOWN_DELAY = -1.0


class Samples(NamedTuple):
    """Each is the canonical image of its position, and so stands for all its symmetries."""

    positions: np.ndarray  # (n, 5) uint32: see Position
    actions: np.ndarray  # (n, STORED_MOVES) int16: the legal actions, padded with -1
    policy: np.ndarray  # (n, STORED_MOVES) float16: the target probability of each
    outcome: np.ndarray  # (n, 2) float32: the target value for the mover, and probability of a draw
    surprise: np.ndarray  # (n,) float32: how far the network's value was from the target
    delay: np.ndarray  # (n,) float16: the target (see `search.outcomes`), or UNKNOWN_DELAY
    auxiliary: np.ndarray  # (n, any) float32: the targets of users' heads, side by side; NaN is unknown

    @property
    def size(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray | slice) -> "Samples":
        if isinstance(rows, slice):
            return Samples(*(array[rows] for array in self))
        return Samples(*(array.take(rows, axis=0) for array in self))

    @staticmethod
    def allocate(size: int, auxiliary: int = 0) -> "Samples":
        return Samples(
            positions=np.zeros((size, 5), np.uint32),
            actions=np.zeros((size, STORED_MOVES), np.int16),
            policy=np.zeros((size, STORED_MOVES), np.float16),
            outcome=np.zeros((size, 2), np.float32),
            surprise=np.zeros(size, np.float32),
            delay=np.full(size, UNKNOWN_DELAY, np.float16),
            auxiliary=np.zeros((size, auxiliary), np.float32),
        )

    def to_stored(self) -> dict[str, np.ndarray]:
        """Without the padding, which is half of the bytes."""
        legal = self.actions >= 0
        moves = {
            "legal": np.packbits(legal, axis=1),
            "actions": self.actions[legal],
            "policy": self.policy[legal],
        }
        return self._asdict() | moves

    @staticmethod
    def from_stored(arrays: dict[str, np.ndarray]) -> "Samples":
        """Version 1 of the replay format was padded, and had no delays or auxiliary targets."""
        samples = Samples.allocate(len(arrays["positions"]))
        if "legal" in arrays:
            legal = np.unpackbits(arrays.pop("legal"), axis=1).view(bool)
            samples.actions[:] = -1
            samples.actions[legal] = arrays.pop("actions")
            samples.policy[legal] = arrays.pop("policy")
        return samples._replace(**arrays)

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def pack_samples(
    tables: Tables,
    positions: np.ndarray,
    actions: np.ndarray,
    policy: np.ndarray,
    outcome: np.ndarray,
    surprise: np.ndarray,
    delay: np.ndarray,
) -> Samples:
    """From the search's arrays, which it reorders in place."""
    make_canonical(tables, positions, actions)
    crowded = np.flatnonzero((actions[:, STORED_MOVES : STORED_MOVES + 1] >= 0).any(axis=1))
    likeliest = np.argsort(-policy[crowded], axis=1, kind="stable")
    for array in (actions, policy):
        array[crowded] = np.take_along_axis(array[crowded], likeliest, axis=1)
    samples = Samples.allocate(len(positions))
    columns = min(STORED_MOVES, actions.shape[1])
    samples.actions[:] = -1
    samples.actions[:, :columns] = actions[:, :columns]
    samples.policy[:, :columns] = policy[:, :columns]
    samples.positions[:] = positions
    samples.outcome[:] = outcome
    samples.surprise[:] = surprise
    samples.delay[:] = delay
    return samples


def augment(samples: Samples, rules: Rules, rng: np.random.Generator) -> None:
    """Replace each sample by its image under a random symmetry."""
    tables = rules.tables
    symmetry = rng.integers(len(rules.board.symmetries), size=(samples.size, 1))
    pieces = samples.positions[:, TIGERS : GOATS + 1]
    pieces[:] = sum(tables["byte_image"][symmetry, byte, pieces >> 8 * byte & 255] for byte in range(4))
    samples.actions[:] = np.where(samples.actions < 0, -1, tables["action_image"][symmetry, samples.actions])


@kernel
def make_canonical(tables: Tables, positions: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(positions)):
        image, symmetry = canonical(tables, load(positions[row]))
        store(positions[row], image)
        for column in range(actions.shape[1]):
            if actions[row, column] >= 0:
                actions[row, column] = tables.action_image[symmetry, actions[row, column]]
