"""Callbacks: one logs a metric of its own at each checkpoint, and one stops a run whose loss has stalled.

python examples/early_stopping.py [PRESET or FILE]
"""

import math
import sys

from baghzero.arena import play_match
from baghzero.training import Iteration, train

PATIENCE = 2


def play_random(iteration: Iteration) -> None:
    if iteration.checkpoint:
        match = play_match(f"{iteration.checkpoint}:sims=0", "random", games=10)
        iteration.log("score_against_random", match.score)


def stop_when_stalled(iteration: Iteration) -> None:
    memory = iteration.memory  # saved with the run, so the count goes on after resuming
    if (loss := iteration.metrics["loss/value"]) < 0.95 * memory.get("lowest", math.inf):
        memory.update(lowest=loss, reached_at=iteration.number)
    if iteration.number - memory["reached_at"] >= PATIENCE:
        iteration.stop()


if __name__ == "__main__":
    print(train(sys.argv[1] if len(sys.argv) > 1 else "smoke", callbacks=[play_random, stop_when_stalled]))
