"""How fast the product is on this machine."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...agents.checkpoint import Checkpoint, CheckpointInfo, load_checkpoint
from ...agents.inference.evaluators import make_evaluator, make_search, resolve_device
from ...agents.network import build_network
from ...agents.search.base import Evaluator
from ...agents.search.memory import Leaves
from ...agents.settings import NetworkSettings
from ...env.rules import STANDARD
from ...execution.executor import Executor, result_of
from ...execution.workers import open_executor
from ...support.machine import core_count
from ..actors import Actors, Players
from ..config import TrainConfig
from ..config_file import load_config
from ..context import Context
from ..loop import play_shard, run_loop
from ..preflight import require_memory
from ..selfplay.play import play_side_by_side
from ..selfplay.targets import default_targets
from ..session import torch_settings
from ..state import RunState

YARDSTICK = NetworkSettings(architecture="mlp", width=256, blocks=1)  # three hidden layers of 256


class _Timed(Evaluator):
    """Times an evaluator, and keeps the largest batch of leaves that it was given."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.seconds = 0.0
        self.leaves = Leaves.allocate(0, 0)

    def evaluate(self, leaves: Leaves, count: int) -> None:
        started = time.perf_counter()
        self.evaluator.evaluate(leaves, count)
        self.seconds += time.perf_counter() - started
        if count >= len(self.leaves.positions):
            self.leaves = Leaves(*(array[:count].copy() for array in leaves))


def _rate(work: Callable[[], float], seconds: float) -> float:
    """What `work` returns, summed over about `seconds` of calling it, per second."""
    started, done = time.perf_counter(), 0.0
    while (elapsed := time.perf_counter() - started) < seconds or not done:
        done += work()
    return done / elapsed


def bench(
    checkpoint: str | Path | None = None,
    sims: int = 32,
    batch: int = 256,
    seconds: float = 4,
    device: str = "cpu",
) -> dict[str, Any]:
    """The default preset's rates on one core; then a Gumbel search's, with one network and batch size."""
    config, loaded = bench_setup(checkpoint, sims, batch, resolve_device(device))
    require_memory(load_config(config, {"selfplay.shards": 2}), loaded.info.rules, 2)
    torch.set_num_threads(1)
    report = {
        "network": loaded.info.network.model_dump(),
        "sims": sims,
        "batch": batch,
        "device": config.selfplay.device,
        "cores": core_count(),
    }
    report |= _default_rates(seconds)
    report |= _network_rates(config, loaded, seconds)

    counts: Counter[str] = Counter()

    def one_shard() -> int:
        counts.update(played := selfplay_shard(config, loaded, counts["games"]))
        return played["simulations"]

    report["selfplay_sims_per_s"] = rate = _rate(one_shard, seconds)
    report["selfplay_evals_per_s"] = rate * counts["evaluations"] / counts["simulations"]
    report["selfplay_cache_hits_per_s"] = 0  # a JSON report never loses a key
    shards = max(1, round(seconds * rate * counts["games"] / counts["simulations"] / batch))
    one, two = (_worker_rate(config, loaded, workers, shards * workers) for workers in (1, 2))
    return report | {"two_worker_speedup": two / one}


def _default_rates(seconds: float) -> dict[str, float]:
    """The whole loop of the default preset, from an untrained network, in this process."""
    config = load_config("default", {"selfplay": {"shards": 1, "lag": 0}, "iterations": 10**6})
    actors = Actors(config, Executor())
    run, rows = RunState(config, STANDARD, actors), []

    def note(iteration: Any) -> None:
        rows.append(iteration.metrics)
        if (
            len(rows) > 1 and rows[-1]["seconds"] - rows[0]["seconds"] >= seconds
        ):  # the first iteration compiles
            iteration.stop()

    with torch_settings(config):
        run_loop(run, actors, [note])
    samples, spent = (rows[-1][name] - rows[0][name] for name in ("samples", "core_seconds"))
    return {
        "default_samples_per_s": samples / spent,
        "default_learner_share": sum(row["learner/seconds"] for row in rows[1:]) / spent,
        "default_evals_per_sample": rows[-1]["selfplay/evaluations_per_sample"],
    }


def bench_setup(
    checkpoint: str | Path | None, sims: int, batch: int, device: str = "cpu"
) -> tuple[TrainConfig, Checkpoint]:
    """Gumbel self-play of whole games, with a checkpoint's network or an untrained YARDSTICK."""
    if checkpoint is None:
        torch.manual_seed(0)
        network = build_network(STANDARD, YARDSTICK)
        for layer in network.modules():  # blocks start at zero, which would leave them no work
            if isinstance(layer, torch.nn.Linear):
                layer.reset_parameters()
        loaded = Checkpoint(CheckpointInfo(STANDARD, YARDSTICK, TrainConfig().play, 0), network.weights())
    else:
        loaded = load_checkpoint(checkpoint)
    selfplay = {"games": batch, "device": device} | dict.fromkeys(
        ("max_plies", "quiet_plies"), loaded.info.rules.move_limit
    )
    changes = {"network": loaded.info.network.model_dump(), "selfplay": selfplay, "search.sims": sims}
    return load_config("gumbel", changes), loaded


def selfplay_shard(config: TrainConfig, loaded: Checkpoint, number: int) -> Counter[str]:
    """Play one shard of games from the start, and return its totals."""
    rules = loaded.info.rules
    starts = np.tile(rules.start, (config.selfplay.games, 1))
    return play_shard(
        Players(loaded.weights, None), starts, default_targets, Context(rules, config, number)
    ).counts


def _network_rates(config: TrainConfig, loaded: Checkpoint, seconds: float) -> dict[str, float]:
    """The network alone, on leaves from real searches: as self-play runs it, and as torch on the CPU."""
    rules, games = loaded.info.rules, config.selfplay.games
    timed = _Timed(
        make_evaluator(rules, config.network, loaded.weights, config.selfplay.device, config.search.precision)
    )
    for plies in (1, config.selfplay.max_plies):  # the first compiles
        context = Context(rules, load_config(config, {"selfplay.max_plies": plies}))
        started, timed.seconds = time.perf_counter(), 0.0
        play_side_by_side(
            make_search(rules, config.search, timed, games), np.tile(rules.start, (games, 1)), context
        )
    share = timed.seconds / (time.perf_counter() - started)

    network = build_network(rules, config.network, loaded.weights).eval()
    inputs = torch.from_numpy(network.layout.encode(timed.leaves.positions))

    def ours() -> int:
        timed.evaluator.evaluate(timed.leaves, len(inputs))
        return len(inputs)

    with torch.inference_mode():
        dense = _rate(lambda: len(network(inputs)[0]), seconds / 2)
    return {
        "network_evals_per_s": _rate(ours, seconds / 2),
        "torch_evals_per_s": dense,
        "network_share": share,
    }


def _worker_rate(config: TrainConfig, loaded: Checkpoint, workers: int, shards: int) -> float:
    with open_executor(workers) as executor:

        def simulations(count: int) -> int:
            # The same games each time, so that no worker is left waiting for a longer shard.
            pending = [executor.submit(selfplay_shard, config, loaded, 0) for _ in range(count)]
            return sum(result_of(shard)["simulations"] for shard in pending)

        simulations(workers)  # starts them
        return _rate(lambda: simulations(shards), 0)
