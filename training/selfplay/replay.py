"""The replay buffer: the newest samples, in a ring."""

import numpy as np

from ...env.kernels import CAPTURED, IN_HAND
from .samples import Samples

_CANDIDATES = 64
_GOATS_A_STAGE = 7  # a stage is a count of captures and a band of goats in hand
_RARE_STAGE = 0.01  # stages with less than this share of the buffer get fewer restarts


class ReplayBuffer:
    """Sample number n of the run sits in row n % capacity, so a restored buffer is the same buffer."""

    def __init__(self, capacity: int, window: float, auxiliary: int = 0) -> None:
        self.capacity, self._window = capacity, window
        self._ring = Samples.allocate(capacity, auxiliary)
        self.total = 0
        """Samples ever added."""
        self._oldest = self._newest_added = 0

    def __len__(self) -> int:
        """The samples that `draw` chooses from."""
        wanted = max(self._newest_added, round(self._window * self.total))
        return min(wanted, self.capacity, self.total - self._oldest)

    def skip_to(self, total: int) -> None:
        """Begin with sample number `total`, because the earlier ones are no longer stored."""
        self.total = self._oldest = total

    def add(self, samples: Samples) -> None:
        self.total += samples.size
        self._newest_added = samples.size
        kept = samples.take(slice(-self.capacity, None))
        rows = np.arange(self.total - kept.size, self.total) % self.capacity
        for ring, array in zip(self._ring, kept, strict=True):
            ring[rows] = array

    def draw(self, count: int, rng: np.random.Generator) -> Samples:
        return self._ring.take(self._rows(count, rng))

    def restart_positions(self, count: int, surprise_power: float, rng: np.random.Generator) -> np.ndarray:
        """`count` positions to start games from; none while the buffer is empty.

        Games drift into long draws with many goats gone, and restarts would follow them there. So each
        stage of the game is drawn on its own, the more often the fewer its captures, and within it the
        positions that surprised the network.
        """
        if len(self) == 0 or count == 0:
            return np.zeros((0, 5), np.int64)
        rows = self._rows(count * _CANDIDATES, rng)
        positions = self._ring.positions[rows].astype(np.int64)
        stage = positions[:, CAPTURED] * 8 + -(-positions[:, IN_HAND] // _GOATS_A_STAGE)
        weights = (self._ring.surprise[rows] + 0.01) ** surprise_power
        weights /= np.bincount(stage, weights)[stage] + _RARE_STAGE * weights.sum()
        weights /= 1 + positions[:, CAPTURED]
        return positions[rng.choice(len(rows), count, replace=False, p=weights / weights.sum())]

    def _rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.total - len(self), self.total, size=count) % self.capacity
