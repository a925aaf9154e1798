"""How fast the product is on this machine."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...agents.checkpoint import Checkpoint, CheckpointInfo, load_checkpoint
from ...agents.inference.evaluators import make_evaluator, resolve_device
from ...agents.network import build_network
from ...agents.search.batched import Evaluator, Search, most_moves
from ...agents.search.memory import Leaves
from ...agents.settings import NetworkSettings
from ...env.rules import STANDARD
from ...execution.workers import open_executor
from ...support.machine import core_count
from ..config import TrainConfig
from ..config_file import load_config
from ..preflight import require_memory
from ..selfplay.games import play_games
from ..selfplay.shard import play_shard
from ..selfplay.starts import start_games

YARDSTICK = NetworkSettings(architecture="mlp", width=256, blocks=1)  # three hidden layers of 256
_NO_STARTS = np.zeros((0, 5), np.int64)


class _Watched(Evaluator):
    """Times an evaluator, and keeps a sample of the leaves that it was given."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self.seconds = evaluator, 0.0
        self.seen: list[list[np.ndarray]] = []

    def evaluate(self, leaves: Leaves, count: int) -> None:
        started = time.perf_counter()
        self._evaluator.evaluate(leaves, count)
        self.seconds += time.perf_counter() - started
        self.seen.append([array[: -(-count // 32)].copy() for array in leaves[:3]])


def _rate(work: Callable[[], float], seconds: float) -> float:
    """What `work` returns, summed over about `seconds` of calling it, per second."""
    started, done = time.perf_counter(), 0.0
    while (elapsed := time.perf_counter() - started) < seconds or not done:
        done += work()
    return done / elapsed


def bench_setup(
    checkpoint: str | Path | None, sims: int, batch: int, device: str = "cpu"
) -> tuple[TrainConfig, Checkpoint]:
    """Self-play of whole games from the start, with a checkpoint's network or an untrained YARDSTICK."""
    if checkpoint is None:
        torch.manual_seed(0)
        network = build_network(STANDARD, YARDSTICK)
        for layer in network.get_submodule(
            "trunk"
        ).modules():  # blocks start at zero, which would be work for nothing
            if isinstance(layer, torch.nn.Linear):
                layer.reset_parameters()
        loaded = Checkpoint(CheckpointInfo(STANDARD, YARDSTICK, TrainConfig().play, 0), network.weights())
    else:
        loaded = load_checkpoint(checkpoint)
    selfplay = {"games": batch, "threads": 1, "random_starts": 0, "replay_starts": 0, "random_moves": 0}
    selfplay |= dict.fromkeys(("max_plies", "quiet_plies"), loaded.info.rules.move_limit)
    changes = {
        "network": loaded.info.network.model_dump(),
        "selfplay": selfplay,
        "search.sims": sims,
        "device": device,
    }
    return load_config("default", changes), loaded


def selfplay_shard(config: TrainConfig, loaded: Checkpoint, number: int) -> Counter[str]:
    return play_shard(config, loaded.info.rules, 0, loaded.weights, (number, _NO_STARTS)).counts


def bench(
    checkpoint: str | Path | None = None,
    sims: int = 32,
    batch: int = 256,
    seconds: float = 4,
    device: str = "cpu",
) -> dict[str, Any]:
    """Rates on one core, with one network and batch size, then with more. Each takes about `seconds`."""
    config, loaded = bench_setup(checkpoint, sims, batch, resolve_device(device))
    require_memory(load_config(config, {"selfplay.shards": 2}), loaded.info.rules, 2)
    torch.set_num_threads(1)
    report = {
        "network": loaded.info.network.model_dump(),
        "sims": sims,
        "batch": batch,
        "device": config.device,
        "cores": core_count(),
    }
    report |= _network_rates(config, loaded, seconds)

    counts: Counter[str] = Counter()

    def one_shard(config: TrainConfig) -> int:
        counts.update(played := selfplay_shard(config, loaded, counts["games"]))
        return played["simulations"]

    report["selfplay_sims_per_s"] = rate = _rate(lambda: one_shard(config), seconds)
    report["selfplay_evals_per_s"] = rate * counts["evaluations"] / counts["simulations"]
    report["selfplay_cache_hits_per_s"] = rate * counts["cache_hits"] / counts["simulations"]
    if config.device != "cpu":
        threaded = load_config(config, {"selfplay.threads": core_count()})
        report["all_threads_sims_per_s"] = _rate(lambda: one_shard(threaded), seconds)
    shards = max(1, round(seconds * rate * counts["games"] / counts["simulations"] / batch))
    one, two = (_worker_rate(config, loaded, workers, shards * workers) for workers in (1, 2))
    return report | {"two_worker_speedup": two / one}


def _network_rates(config: TrainConfig, loaded: Checkpoint, seconds: float) -> dict[str, float]:
    """The network alone, on leaves from real searches: as self-play runs it, and as torch on the CPU."""
    rules = loaded.info.rules
    batch = config.selfplay.games
    rng = np.random.default_rng(0)
    evaluator = make_evaluator(
        rules, config.network, loaded.weights, batch, config.device, config.search.precision
    )
    selfplay_shard(load_config(config, {"selfplay.max_plies": 1}), loaded, 0)  # compiles
    watched = _Watched(evaluator)
    started = time.perf_counter()
    games = start_games(rules, config.selfplay, _NO_STARTS, rng)
    play_games(Search(rules, config.search, watched, batch), games, config.selfplay, rng)
    share = watched.seconds / (time.perf_counter() - started)

    leaves = Leaves.allocate(batch, most_moves(rules))
    seen = list(map(np.concatenate, zip(*watched.seen, strict=True)))
    rows = rng.integers(len(seen[0]), size=batch)
    for array, source in zip(leaves, seen, strict=False):
        array[:] = source[rows]
    network = build_network(rules, config.network, loaded.weights).eval()
    inputs = torch.from_numpy(network.layout.encode(leaves.positions))

    def ours() -> int:
        evaluator.evaluate(leaves, batch)
        return batch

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
            return sum(shard.result()["simulations"] for shard in pending)

        simulations(workers)  # starts them
        return _rate(lambda: simulations(shards), 0)
