"""Prioritised experience replay (Schaul et al., 2016): the `replay` step of the loop.

python examples/prioritised_replay.py [PRESET or FILE]
"""

import sys
from collections.abc import Iterator

import numpy as np

from baghzero.training import Batch, Context, Replay, Samples, train


class PrioritisedReplay(Replay):
    """Draws samples by their value error to the power alpha, and weighs the loss to make up for that."""

    def __init__(self, alpha: float = 0.6, beta: float = 0.4) -> None:
        self.alpha = alpha
        self.beta = beta
        self.errors = np.zeros(0, np.float32)  # an array among the attributes is saved with the run

    def add(self, samples: Samples, context: Context) -> None:
        super().add(samples, context)
        self.errors = np.concatenate([self.errors, samples.surprise])[-self.samples.size :]

    def batches(self, count: int, context: Context) -> Iterator[Batch]:
        priorities = (self.errors.astype(float) + 0.01) ** self.alpha
        chances = priorities / priorities.sum()
        drawn = context.rng.choice(len(chances), (count, context.config.learner.batch_size), p=chances)
        context.log("error_of_drawn", self.errors[drawn].mean())
        context.log("error_of_all", self.errors.mean())
        for rows in drawn:
            weights = chances[rows] ** -self.beta  # importance sampling
            yield self.samples.batch(rows, weights / weights.mean())

    def update(self, batch: Batch, value_errors: np.ndarray, context: Context) -> None:
        self.errors[batch.rows] = value_errors


if __name__ == "__main__":
    # Priorities matter only if samples are kept for more than an iteration.
    longer_window = {"learner.window": 0.5, "learner.buffer": 1_000_000}
    print(
        train(
            sys.argv[1] if len(sys.argv) > 1 else "smoke", replay=PrioritisedReplay(), overrides=longer_window
        )
    )
