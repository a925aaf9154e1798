"""Self-play on Dask beside local workers, and what a sample costs, with the default training settings.

python benchmarks/cluster.py throughput
python benchmarks/cluster.py costs
"""

import argparse
import pickle
import time
from collections import deque
from functools import partial

import numpy as np

from baghzero.env import Rules
from baghzero.execution.executor import Executor
from baghzero.execution.workers import open_executor
from baghzero.support.machine import core_count
from baghzero.training.config import SelfPlaySettings, TrainConfig
from baghzero.training.selfplay.shard import play_shard

RULES = Rules()
CONFIG = TrainConfig(selfplay=SelfPlaySettings(shards=1))
NO_REPLAY = np.zeros((0, 5), np.int64)


def samples_a_second(scheduler: str | None, weights: dict[str, np.ndarray], iterations: int) -> float:
    """The same games each time, ordered as training orders them: new weights for every iteration."""
    with open_executor(core_count(), scheduler) as executor:

        def play(iterations: int) -> float:
            started, samples, ordered = time.perf_counter(), 0, deque()
            for iteration in range(iterations):
                shards = [(number, NO_REPLAY) for number in range(executor.workers)]
                ordered += executor.submit_all(partial(play_shard, CONFIG, RULES, iteration), weights, shards)
                while len(ordered) > CONFIG.selfplay.lag * executor.workers:
                    samples += ordered.popleft().result().samples.size
            samples += sum(unit.result().samples.size for unit in ordered)
            elapsed = time.perf_counter() - started
            print(f"  {scheduler or 'no'} scheduler: {iterations} iterations in {elapsed:.1f} s")
            return samples / elapsed

        play(2)  # every worker starts and loads its kernels
        return play(iterations)


def throughput(iterations: int) -> None:
    from baghzero.training.trainer import Trainer

    weights = Trainer(CONFIG, RULES).checkpoint().weights
    local, dask = (samples_a_second(scheduler, weights, iterations) for scheduler in (None, "local"))
    print(f"samples/s: local {local:,.0f}, Dask {dask:,.0f}: {dask / local:.1%} (target: 85%)")


def costs(iterations: int) -> None:
    import torch

    from baghzero.training.trainer import Trainer

    torch.set_num_threads(1)
    trainer, executor = Trainer(CONFIG, RULES), Executor()
    trainer.step(executor, 0)  # loads the kernels
    started, samples, playing = time.process_time(), 0, 0.0
    for _ in range(iterations):
        played, _ = trainer.step(executor, 0)
        samples += played.samples.size
        playing += played.counts["microseconds"] / 1e6
    learning = time.process_time() - started - playing
    weights = trainer.checkpoint().weights
    shard = play_shard(CONFIG, RULES, 0, weights, (0, NO_REPLAY))
    print(f"a shard: {samples / iterations:,.0f} samples")
    print(f"weights: {len(pickle.dumps(weights)):,} bytes a version")
    print(f"a sample: {len(pickle.dumps(shard)) / shard.samples.size:.1f} bytes")
    print(f"a sample: {1e6 * playing / samples:.1f} us to play, {1e6 * learning / samples:.1f} us to learn")
    print(f"one learner core keeps up with {playing / learning:.1f} workers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["throughput", "costs"])
    parser.add_argument("--iterations", type=int, default=12)
    arguments = parser.parse_args()
    (throughput if arguments.measure == "throughput" else costs)(arguments.iterations)
