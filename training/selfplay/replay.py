"""The replay buffer: which samples are kept, and in which batches they are learned."""

import math
from collections.abc import Iterator

import numpy as np

from ..context import Context
from .samples import Batch, Samples


class Replay:
    """Keeps a window of the newest samples, and goes through it in random order. Subclass it for your own.

    Attributes that are arrays, `Samples` or JSON data are saved with the run.
    """

    samples = Samples.empty()
    """The window, oldest first."""
    total = 0
    """How many samples were ever added."""

    def add(self, samples: Samples, context: Context) -> None:
        """Take in an iteration's samples. They are all kept, however small the window is."""
        if samples.size:
            settings = context.config.learner
            self.total += samples.size
            window = min(round(settings.window * self.total), settings.buffer)
            first_kept = max(self.samples.size + samples.size - window, 0)
            self.samples = Samples.join([self.samples.take(slice(first_kept, None)), samples])

    def batches(self, count: int, context: Context) -> Iterator[Batch]:
        """Yield `count` batches of `learner.batch_size`. No sample comes twice before all have come once."""
        draws = count * context.config.learner.batch_size
        if draws:
            passes = [
                context.rng.permutation(self.samples.size)
                for _ in range(math.ceil(draws / self.samples.size))
            ]
            for rows in np.concatenate(passes)[:draws].reshape(count, -1):
                yield self.samples.batch(rows)

    def update(self, batch: Batch, value_errors: np.ndarray, context: Context) -> None:
        """A hook for priorities: `value_errors` is |value - target| for each sample of the last batch."""
