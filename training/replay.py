"""The replay buffer: the newest samples, in a ring."""

import numpy as np

from .samples import Samples


class ReplayBuffer:
    """Sample number n of the run sits in row n % capacity, so a restored buffer is the same buffer."""

    def __init__(self, capacity: int, window: float) -> None:
        self.capacity, self._window = capacity, window
        self._ring = Samples.allocate(capacity)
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

    def surprising_positions(self, count: int, candidates: int, rng: np.random.Generator) -> np.ndarray:
        """`count` positions, each the most surprising of `candidates`; none while the buffer is empty."""
        if len(self) == 0:
            return np.zeros((0, 5), np.int64)
        rows = self._rows(count * candidates, rng).reshape(count, candidates)
        chosen = rows[np.arange(count), self._ring.surprise[rows].argmax(axis=1)]
        return self._ring.positions[chosen].astype(np.int64)

    def _rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.total - len(self), self.total, size=count) % self.capacity
