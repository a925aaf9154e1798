"""One shard of self-play: a pure function of its arguments, which any worker can run."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ...agents.inference.evaluators import make_evaluator, resolve_device
from ...agents.mlp_weights import Weights
from ...agents.outside.referee import OutsideAgent
from ...agents.search.batched import Evaluator, Search
from ...agents.search.memory import VALUE, SearchResult
from ...arena.match.entrant import PortableAgent
from ...env.rules import Rules
from ..config import TrainConfig
from .games import Ply, count_games, play_games
from .opponents import AgentOpponent, LeagueOpponent, Opponent
from .samples import Samples, pack_samples
from .starts import start_games
from .targets import delay_targets, value_targets


@dataclass(frozen=True, eq=False)
class Shard:
    samples: Samples
    counts: Counter[str]
    """Totals over its games, and `microseconds` of processor time."""
    lines: list[np.ndarray] = field(default_factory=list)
    """Only for auxiliary heads: each game's positions to its last. The samples are then in this order."""

    def metrics(self, seconds: float) -> dict[str, float]:
        counts, games = self.counts, self.counts["games"]
        if not games:
            return {}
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
        lines = [line for part in parts for line in part.lines]
        return Shard(Samples.join([part.samples for part in parts]), counts, lines)


def play_shard(
    config: TrainConfig,
    rules: Rules,
    iteration: int,
    weights: Weights,
    shard: tuple[int, np.ndarray],
    rival: PortableAgent | Weights | None = None,
) -> Shard:
    """`shard` is its number and the replayed positions that its games start from.

    Each thread searches its own games, so one thread's leaves are on the device while others select.
    """
    number, replayed = shard
    started = time.process_time()
    threads = config.selfplay.threads or 1
    device = resolve_device(config.selfplay.device or config.device)

    def evaluator_of(weights: Weights) -> Evaluator:
        games, precision = config.selfplay.games, config.search.precision
        return make_evaluator(rules, config.network, weights, games, device, precision)

    evaluators = [evaluator_of(weights) for _ in range(threads)]
    rivals = [evaluator_of(rival) if isinstance(rival, dict) else rival for _ in range(threads)]
    starts = np.array_split(replayed, threads)
    generators = np.random.default_rng([config.seed, iteration, number]).spawn(threads)
    with ThreadPoolExecutor(threads) as pool:
        run = pool.map if threads > 1 else map
        play = partial(_play_thread, config, rules)
        played = Shard.join(list(run(play, evaluators, rivals, starts, generators)))
    played.counts["microseconds"] = round(1e6 * (time.process_time() - started))
    return played


def _play_thread(
    config: TrainConfig,
    rules: Rules,
    evaluator: Evaluator,
    rival: PortableAgent | Evaluator | None,
    replayed: np.ndarray,
    rng: np.random.Generator,
) -> Shard:
    settings = config.selfplay
    search = Search(rules, config.search, evaluator, settings.games)
    games = start_games(rules, settings, replayed[: settings.games], rng)
    with ExitStack() as stack:
        opponent: Opponent | None = None
        if isinstance(rival, Evaluator):
            opponent = LeagueOpponent(Search(rules, config.search, rival, settings.games), settings.side, rng)
        elif rival:
            agent = rival.load(rules, int(rng.integers(2**31)))
            if isinstance(agent, OutsideAgent):
                stack.enter_context(closing(agent))
            opponent = AgentOpponent(agent, rules, games, settings.side, rng)
        plies = play_games(search, games, settings, rng, opponent)
    outcome = np.concatenate(value_targets(plies, settings, config.search.discount))
    delay = np.concatenate(delay_targets(plies, config.search.discount))

    positions = np.concatenate([ply.positions for ply in plies])
    found = SearchResult(*map(np.concatenate, zip(*(ply.search for ply in plies), strict=True)))
    surprise = np.abs(outcome[:, VALUE] - found.network_outcome[:, VALUE])
    samples = pack_samples(rules.tables, positions, found.actions, found.policy, outcome, surprise, delay)
    counts = Counter({**search.counts, **count_games(plies), "samples": samples.size})
    return _game_by_game(plies, samples, counts) if config.network.heads else Shard(samples, counts)


def _game_by_game(plies: list[Ply], samples: Samples, counts: Counter[str]) -> Shard:
    games = np.concatenate([ply.games for ply in plies])
    order = np.argsort(games, kind="stable")
    later = np.split(np.concatenate([ply.after for ply in plies])[order], np.bincount(games).cumsum()[:-1])
    lines = [np.vstack([first, rest]) for first, rest in zip(plies[0].positions, later, strict=True)]
    return Shard(samples.take(order), counts, lines)
