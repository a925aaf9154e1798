"""Where self-play's games are played, and how far their weights lag behind the learner's.

An iteration's games are a *job*, which is split into *shards*, one for each worker. A shard is a pure
function of its arguments, and the lag is fixed, so neither timing nor the place where it runs changes a
result.
"""

import copy
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..agents.mlp_weights import Weights
from ..arena.match.entrant import Entrant
from ..execution.executor import Executor, result_of
from ..support.errors import InputError
from .config import LEAGUE, TrainConfig
from .context import Context
from .parts import Arrays, Targets, add_prefix, strip_prefix
from .selfplay.samples import Samples
from .selfplay.starts import checked_starts

_LEAGUE_MEMBERS_A_RUN = 10
_MAX_LEAGUE_SIZE = 16


class Players(NamedTuple):
    """Who plays a job's games."""

    weights: Weights
    opponent: Entrant | Weights | None
    """A fixed agent, or an earlier network from the league. None plays both sides with `weights`."""


class ShardResult(NamedTuple):
    """The samples and statistics of one shard's games, or of all an iteration's once they are joined."""

    samples: Samples
    counts: Counter[str]
    """Totals over its games, and the `microseconds` of processor time that another process spent on them."""
    curves: dict[str, list[float]]  # what `Context.log` was given, by metric
    games: str = ""  # those of `selfplay.record_games`, as PGN

    @staticmethod
    def join(shards: Sequence["ShardResult"]) -> "ShardResult":
        curves: dict[str, list[float]] = {}
        for shard in shards:
            for name, values in shard.curves.items():
                curves.setdefault(name, []).extend(values)
        counts: Counter[str] = sum((shard.counts for shard in shards), Counter())
        games = "".join(shard.games for shard in shards)
        return ShardResult(Samples.join([shard.samples for shard in shards]), counts, curves, games)


PlayShard = Callable[[Players, np.ndarray, Targets, Context], ShardResult]


class Job(NamedTuple):
    """All that an iteration's games depend on. It is saved with the run, so a resumed run plays the same."""

    positions: np.ndarray
    weights: Weights
    league_member: Weights
    queued_in: int
    """The iteration in which the job was made, and its weights were taken."""
    progress: float


class Actors:
    """The workers that play, with the jobs that are waiting and the league of earlier networks."""

    def __init__(self, config: TrainConfig, executor: Executor, opponent: Entrant | None = None) -> None:
        self._settings = config.selfplay
        self.executor = executor
        self._opponent = opponent
        self.games = config.selfplay.games * (config.selfplay.shards or 1)
        """The games in an iteration."""
        self._jobs: dict[int, Job] = {}
        self._running: dict[int, list[Future[ShardResult]]] = {}
        self._league: list[Weights] = []
        self._league_progress = 0.0  # when the last member joined

    def iterations_to_start(self, iteration: int) -> list[int]:
        """The iterations, from this one to `selfplay.lag` ahead, that have no job yet."""
        ahead = range(iteration, iteration + self._settings.lag + 1)
        return [number for number in ahead if number not in self._jobs]

    def queue(self, number: int, positions: np.ndarray, weights: Weights, now: Context) -> None:
        """Make the job of iteration `number`. The next call of `collect` sends it to the workers."""
        member: Weights = {}
        if self._settings.opponent == LEAGUE:
            is_due = abs(now.progress - self._league_progress) * _LEAGUE_MEMBERS_A_RUN > 1 - 1e-9
            if is_due or not self._league:
                self._league = [*self._league, weights][-_MAX_LEAGUE_SIZE:]
                self._league_progress = now.progress
            member = self._league[now.rng.integers(len(self._league))]
        positions = checked_starts(positions, now.rules)
        self._jobs[number] = Job(positions, weights, member, now.iteration, now.progress)

    def collect(self, play_shard: PlayShard, targets: Targets, now: Context) -> ShardResult:
        """Send every new job to the workers, and wait for this iteration's."""
        for number in sorted(self._jobs.keys() - self._running.keys()):
            job = self._jobs[number]
            is_league = self._settings.opponent == LEAGUE
            players = Players(job.weights, job.league_member or job.weights if is_league else self._opponent)
            context = replace(now, iteration=number, progress=job.progress, curves={})
            shards = np.array_split(job.positions, min(self._settings.shards or 1, len(job.positions)))
            unit = partial(_run_shard, play_shard, targets, context)
            self._running[number] = self.executor.submit_all(unit, players, enumerate(shards))
        shard = ShardResult.join([result_of(unit) for unit in self._running.pop(now.iteration)])
        if type(self.executor) is Executor:  # it ran in this process, whose time is counted already
            del shard.counts["microseconds"]
        now.log("learner/lag", now.iteration - self._jobs.pop(now.iteration).queued_in)
        return shard

    def save(self) -> tuple[Arrays, dict[str, Any]]:
        arrays: Arrays = {}
        for number, member in enumerate(self._league):
            arrays |= add_prefix(f"league/{number}/", member)
        for number, job in self._jobs.items():
            arrays[f"job/{number}/positions"] = job.positions
            arrays |= add_prefix(f"job/{number}/weights/", job.weights)
            arrays |= add_prefix(f"job/{number}/member/", job.league_member)
        jobs = [(number, job.queued_in, job.progress) for number, job in self._jobs.items()]
        return arrays, {"jobs": jobs, "league_progress": self._league_progress}

    def restore(self, arrays: Arrays, plain: dict[str, Any]) -> None:
        members = (strip_prefix(f"league/{number}/", arrays) for number in range(_MAX_LEAGUE_SIZE))
        self._league = list(filter(None, members)) if self._settings.opponent == LEAGUE else []
        self._league_progress = plain["league_progress"]
        for number, queued_in, progress in plain["jobs"]:
            own = strip_prefix(f"job/{number}/", arrays)
            weights, member = strip_prefix("weights/", own), strip_prefix("member/", own)
            self._jobs[number] = Job(own["positions"], weights, member, queued_in, progress)


def _run_shard(
    play_shard: PlayShard, targets: Targets, context: Context, players: Players, shard: tuple[int, np.ndarray]
) -> ShardResult:
    """Play a shard and check its samples. `targets` is copied, so that it keeps no state on any executor."""
    number, positions = shard
    started = time.process_time()
    context = replace(context, stream=number, curves={})
    played = play_shard(players, positions, copy.deepcopy(targets), context)
    if not isinstance(played.samples, Samples):
        raise InputError(f"The part `targets` must return Samples, not {played.samples!r:.60}.")
    played.samples.check("The part `targets`")
    played.counts["microseconds"] = round(1e6 * (time.process_time() - started))
    return played
