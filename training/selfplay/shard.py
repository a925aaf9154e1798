"""One shard of self-play: a pure function of its arguments, which any worker can run."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...agents.inference.evaluators import make_evaluator, resolve_device
from ...agents.mlp_weights import Weights
from ...agents.search.batched import Evaluator, Search
from ...agents.search.memory import VALUE, SearchResult
from ...env.rules import Rules
from ..config import TrainConfig
from .games import count_games, play_games
from .samples import Samples, pack_samples
from .starts import start_games
from .targets import delay_targets, value_targets


@dataclass(frozen=True, eq=False)
class Shard:
    samples: Samples
    counts: Counter[str]
    """Totals over its games, and `microseconds` of processor time."""

    def metrics(self, seconds: float) -> dict[str, float]:
        counts, games = self.counts, self.counts["games"]
        endings = ("tiger_wins", "draws", "goat_wins", "cut_off")
        return {
            **{f"selfplay/{name}": counts[name] / games for name in (*endings, "captures")},
            "selfplay/game_length": counts["samples"] / games,
            "speed/simulations_per_s": counts["simulations"] / seconds,
            "speed/samples_per_s": counts["samples"] / seconds,
            "speed/cache_hits": counts["cache_hits"] / (counts["cache_hits"] + counts["evaluations"]),
        }

    @staticmethod
    def join(parts: Sequence["Shard"]) -> "Shard":
        counts: Counter[str] = sum((part.counts for part in parts), Counter())
        return Shard(Samples.join([part.samples for part in parts]), counts)


def play_shard(
    config: TrainConfig, rules: Rules, iteration: int, weights: Weights, shard: tuple[int, np.ndarray]
) -> Shard:
    """`shard` is its number and the replayed positions that its games start from.

    Each thread searches its own games, so one thread's leaves are on the device while others select.
    """
    number, replayed = shard
    started = time.process_time()
    threads = config.selfplay.threads or 1
    device = resolve_device(config.selfplay.device or config.device)
    evaluators = [
        make_evaluator(rules, config.network, weights, config.selfplay.games, device, config.search.precision)
        for _ in range(threads)
    ]
    starts = np.array_split(replayed, threads)
    generators = np.random.default_rng([config.seed, iteration, number]).spawn(threads)
    with ThreadPoolExecutor(threads) as pool:
        run = pool.map if threads > 1 else map
        played = Shard.join(list(run(partial(_play_thread, config, rules), evaluators, starts, generators)))
    played.counts["microseconds"] = round(1e6 * (time.process_time() - started))
    return played


def _play_thread(
    config: TrainConfig, rules: Rules, evaluator: Evaluator, replayed: np.ndarray, rng: np.random.Generator
) -> Shard:
    settings = config.selfplay
    search = Search(rules, config.search, evaluator, settings.games)
    games = start_games(rules, settings, replayed[: settings.games], rng)
    plies = play_games(search, games, settings, rng)
    outcome = np.concatenate(value_targets(plies, settings.td_lambda, config.search.discount))
    delay = np.concatenate(delay_targets(plies, config.search.discount))

    positions = np.concatenate([ply.positions for ply in plies])
    found = SearchResult(*map(np.concatenate, zip(*(ply.search for ply in plies), strict=True)))
    surprise = np.abs(outcome[:, VALUE] - found.network_outcome[:, VALUE])
    samples = pack_samples(rules.tables, positions, found.actions, found.policy, outcome, surprise, delay)
    return Shard(samples, Counter({**search.counts, **count_games(plies), "samples": samples.size}))
