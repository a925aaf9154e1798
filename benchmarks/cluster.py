"""What sending work to other processes costs, and what a training sample costs.

python benchmarks/cluster.py throughput
python benchmarks/cluster.py costs
"""

import argparse
import pickle
import time
from collections import deque

import numpy as np
import psutil

from baghzero.env import Rules
from baghzero.execution.executor import Executor
from baghzero.execution.workers import open_executor

# A unit of work like a shard of self-play.
WEIGHT_BYTES = 11_000_000
RESULT_BYTES = 20_000_000
UNIT_SECONDS = 0.7


def work(weights: np.ndarray, shard: int) -> np.ndarray:
    samples = np.empty(RESULT_BYTES, np.uint8)
    end = time.thread_time() + UNIT_SECONDS
    while time.thread_time() < end:
        samples.fill(shard)  # releases the GIL, as the search does
    return samples


def seconds_an_iteration(executor: Executor, iterations: int) -> float:
    """Each iteration has a unit for each worker. As in training, the next one's are queued meanwhile."""
    weights = np.ones(WEIGHT_BYTES, np.uint8)
    started, queued = time.perf_counter(), deque()
    for _ in range(iterations):
        queued += executor.submit_all(work, weights, range(executor.workers))
        while len(queued) > executor.workers:
            queued.popleft().result()
    for unit in queued:
        unit.result()
    return (time.perf_counter() - started) / iterations


def processor_seconds() -> float:
    """The processor time used so far by this process and its workers."""
    family = [psutil.Process(), *psutil.Process().children()]
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, family))


def throughput(iterations: int) -> None:
    for name, scheduler in (("local workers", None), ("Dask on loopback", "local")):
        with open_executor(scheduler=scheduler) as executor:
            seconds_an_iteration(executor, 1)  # starts the workers
            before = processor_seconds()
            seconds = seconds_an_iteration(executor, iterations)
            overhead = (processor_seconds() - before) / (iterations * executor.workers) - UNIT_SECONDS
        print(f"{name}: {seconds:.2f} s an iteration; {1000 * overhead:.0f} ms of overhead a unit")


def costs(iterations: int) -> None:
    from baghzero.training import Iteration, load_config
    from baghzero.training.actors import Actors
    from baghzero.training.loop import run_loop
    from baghzero.training.session import torch_settings
    from baghzero.training.state import RunState

    config = load_config("default", {"selfplay": {"shards": 1, "lag": 0}, "iterations": iterations + 1})
    actors = Actors(config, Executor())
    run, rows = RunState(config, Rules(), actors), []

    def note(iteration: Iteration) -> None:
        rows.append(iteration.metrics)

    with torch_settings(config):
        run_loop(run, actors, [note])
    # The first iteration loads the kernels, so it is left out.
    samples, seconds = (rows[-1][name] - rows[0][name] for name in ("samples", "core_seconds"))
    learning = sum(row["learner/seconds"] for row in rows[1:])
    playing, stored = seconds - learning, run.parts.replay.samples
    print(f"a shard: {samples / iterations:,.0f} samples")
    print(f"weights: {len(pickle.dumps(run.learner.weights())):,} bytes a version")
    print(f"a sample: {len(pickle.dumps(stored.columns())) / stored.size:.1f} bytes")
    print(f"a sample: {1e6 * playing / samples:.1f} us to play, {1e6 * learning / samples:.1f} us to learn")
    print(f"one learner core keeps up with {playing / learning:.1f} workers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["throughput", "costs"])
    parser.add_argument("--iterations", type=int, default=12)
    arguments = parser.parse_args()
    (throughput if arguments.measure == "throughput" else costs)(arguments.iterations)
