"""One shard of self-play: a pure function of its arguments, which any worker can run."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...agents.inference.devices import resolve_device
from ...agents.inference.evaluators import make_evaluator
from ...agents.search.batched import Evaluator, Search
from ...agents.search.tree import SearchResult
from ...env.game import action_buffer
from ...env.kernels import MOVE_LIMIT, ONGOING, TIGER, GameBatch, advance, final_value
from ...env.rules import Rules
from ...env.tables import Tables
from ...support.compiled import kernel
from ..config import SelfPlaySettings, TrainConfig
from .samples import Samples, pack_samples
from .starts import start_games


@dataclass(frozen=True, eq=False)
class Shard:
    samples: Samples
    counts: Counter[str]
    """Totals over its games, and `microseconds` of processor time."""

    @staticmethod
    def join(parts: Sequence["Shard"]) -> "Shard":
        return Shard(
            Samples.join([part.samples for part in parts]), sum((part.counts for part in parts), Counter())
        )


class Ply(NamedTuple):
    """One move of each game that was still going."""

    games: np.ndarray
    positions: np.ndarray
    search: SearchResult
    played: np.ndarray  # a column of `search`
    endings: np.ndarray  # how each game stood after it
    results: np.ndarray  # where it ended, the value for the side that moved
    captures: int


def play_shard(
    config: TrainConfig,
    rules: Rules,
    weights: dict[str, np.ndarray],
    replayed: np.ndarray,
    iteration: int,
    shard: int,
) -> Shard:
    """Each thread searches its own games, so one thread's leaves are on the device while others select."""
    started, settings = time.process_time(), config.selfplay
    threads, device = settings.threads or 1, resolve_device(settings.device or config.device)
    evaluators = [
        make_evaluator(rules, config.network, weights, settings.games, device) for _ in range(threads)
    ]
    generators = np.random.default_rng([config.seed, iteration, shard]).spawn(threads)
    with ThreadPoolExecutor(threads) as pool:
        run = pool.map if threads > 1 else map
        parts = list(
            run(
                partial(_play_batch, config, rules), evaluators, np.array_split(replayed, threads), generators
            )
        )
    played = Shard.join(parts)
    played.counts["microseconds"] = round(1e6 * (time.process_time() - started))
    return played


def _play_batch(
    config: TrainConfig, rules: Rules, evaluator: Evaluator, replayed: np.ndarray, rng: np.random.Generator
) -> Shard:
    settings = config.selfplay
    search = Search(rules, config.search, evaluator, settings.games)
    games = start_games(
        rules, settings, replayed[: settings.games], settings.max_plies + config.search.sims, rng
    )
    plies = play_games(search, games, settings, rng)

    outcome = np.concatenate(value_targets(plies, settings.td_lambda, config.search.discount))
    positions = np.concatenate([ply.positions for ply in plies])
    found = SearchResult(*map(np.concatenate, zip(*(ply.search for ply in plies), strict=True)))
    counts = Counter({**search.counts, **_count_games(plies), "samples": len(positions)})
    surprise = np.abs(outcome[:, 0] - found.network_outcome[:, 0])
    samples = pack_samples(rules.tables, positions, found.actions, found.policy, outcome, surprise)
    return Shard(samples, counts)


def play_games(
    search: Search, games: GameBatch, settings: SelfPlaySettings, rng: np.random.Generator
) -> list[Ply]:
    """Play every game to its end, or until `settings` cut it off."""
    plies: list[Ply] = []
    live, legal = np.arange(len(games.ply)), action_buffer()
    quiet = np.zeros(len(live), np.int64)
    while len(live):
        rows, positions = np.arange(len(live)), games.positions.copy()
        found = search.run(games, search.sample_noise(rng, len(live)))
        played = found.choice  # Gumbel's noise has already made this a sample
        if search.settings.algorithm == "puct":
            played = (found.policy / rng.standard_exponential(found.policy.shape)).argmax(axis=1)
        endings, results = np.zeros((2, len(live)), np.int64)
        _advance_games(search.rules.tables, games, found.actions[rows, played], endings, results, legal)
        quiet[live] = (quiet[live] + 1) * (games.positions[:, 2:4] == positions[:, 2:4]).all(axis=1)
        spent = (quiet[live] == settings.quiet_plies) | (len(plies) + 1 == settings.max_plies)
        endings[spent & (endings == ONGOING)] = MOVE_LIMIT
        if settings.capture_credit:
            share = settings.capture_credit * (endings == MOVE_LIMIT)[:, None]
            found.outcome[:] += share * (_outcome_by_captures(search.rules, positions) - found.outcome)
        captures = int((games.positions[:, 3] - positions[:, 3]).sum())
        plies.append(Ply(live, positions, found, played, endings, results, captures))
        if not (going := endings == ONGOING).all():
            live, games = live[going], GameBatch(*(array[going] for array in games))
    return plies


def _outcome_by_captures(rules: Rules, positions: np.ndarray) -> np.ndarray:
    """(value, draw probability) for the mover, if the tigers won as often as they are near to it."""
    chance = positions[:, 3] / rules.captures_to_win
    return np.stack([np.where(positions[:, 4] == TIGER, chance, -chance), 1 - chance], axis=1)


def value_targets(plies: list[Ply], td_lambda: float, discount: float) -> list[np.ndarray]:
    """For each ply, (value, draw probability): TD(lambda) between the search's values and the result.

    What followed a move counts only as far as the search believed in that move, so that a blunder made to
    explore does not spoil the targets before it. A game that was cut off ends on the search's value.
    """
    later = np.zeros((len(plies[0].games), 2), np.float32)  # each game's next target, for this ply's mover
    targets = []
    for ply in reversed(plies):
        ended = ply.endings != ONGOING
        later[ply.games[ended]] = np.stack([ply.results[ended], ply.results[ended] == 0], axis=1)
        following = later[ply.games] * discount + np.array([0, 1 - discount], np.float32)
        policy = ply.search.policy
        belief = policy[np.arange(len(policy)), ply.played] / policy.max(axis=1)
        weight = (td_lambda * belief * (ply.endings != MOVE_LIMIT))[:, None]
        targets.append((1 - weight) * ply.search.outcome + weight * following)
        later[ply.games] = targets[-1] * np.array([-1, 1], np.float32)
    return targets[::-1]


def _count_games(plies: list[Ply]) -> dict[str, int]:
    endings = np.concatenate([ply.endings for ply in plies])
    ended = endings != ONGOING
    positions = np.concatenate([ply.positions for ply in plies])[ended]
    results = np.concatenate([ply.results for ply in plies])[ended]
    for_tigers = np.where(positions[:, 4] == TIGER, results, -results)
    cut_off = endings[ended] == MOVE_LIMIT
    return {
        "games": len(results),
        "tiger_wins": int((for_tigers > 0).sum()),
        "goat_wins": int((for_tigers < 0).sum()),
        "draws": int(((results == 0) & ~cut_off).sum()),
        "cut_off": int(cut_off.sum()),
        "captures": sum(ply.captures for ply in plies),
    }


@kernel
def _advance_games(
    tables: Tables,
    games: GameBatch,
    actions: np.ndarray,
    endings: np.ndarray,
    results: np.ndarray,
    legal: np.ndarray,
) -> None:
    for game in range(len(actions)):
        games.ply[game] += 1
        row = games.positions[game]
        endings[game] = advance(tables, row, games.history[game], games.ply[game], int(actions[game]), legal)[
            0
        ]
        results[game] = -final_value(endings[game], row[4])
