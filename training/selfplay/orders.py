"""Ordering each iteration's games from the workers, some iterations ahead of the learner."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...agents.checkpoint import in_each_network, with_delay_head
from ...agents.mlp_weights import Weights
from ...arena.match.entrant import PortableAgent
from ...env.rules import Rules
from ...execution.executor import Executor
from ..config import LEAGUE, TrainConfig
from .replay import ReplayBuffer
from .shard import Shard, play_shard

# Every random choice comes from (seed, iteration, stream), so there is no generator to save.
# Shards use their own number as the stream.
_STARTS_STREAM = 1 << 20
_LEAGUE_SIZE = 16

State = dict[str, np.ndarray]


@dataclass(eq=False)
class _Order:
    """All that an iteration's self-play depends on. It is saved, so a resumed run plays the same games."""

    weights: Weights
    learned_iterations: int
    replayed: np.ndarray
    rival: Weights
    """From the league, if there is one."""
    shards: list[Future[Shard]] | None = None


class SelfPlay:
    def __init__(
        self,
        config: TrainConfig,
        rules: Rules,
        replay: ReplayBuffer,
        weights: Callable[[], Weights],
        opponent: PortableAgent | None,
    ) -> None:
        self._config, self._rules, self._replay = config, rules, replay
        self._weights = weights
        self._opponent = opponent
        self._orders: dict[int, _Order] = {}
        self._league: list[Weights] = []

    def collect(self, executor: Executor, iteration: int) -> tuple[Shard, int]:
        """An iteration's games, and the iterations by which their weights trail the learner's."""
        if not self._league:
            self.join_league()
        # The next iterations' games are ordered now, so the workers play while this one learns.
        for due in range(iteration, iteration + self._config.selfplay.lag + 1):
            self._order(executor, due, iteration - 1)
        order = self._orders.pop(iteration)
        played = Shard.join([shard.result() for shard in order.shards or []])
        return played, iteration - 1 - order.learned_iterations

    def join_league(self) -> None:
        """The league is part of the state, because a checkpoint's file may be deleted."""
        if self._config.selfplay.opponent == LEAGUE:
            self._league = [*self._league, self._weights()][-_LEAGUE_SIZE:]

    def _order(self, executor: Executor, iteration: int, learned_iterations: int) -> None:
        config, settings = self._config, self._config.selfplay
        shards = settings.shards or 1
        if iteration not in self._orders:
            rng = np.random.default_rng([config.seed, iteration, _STARTS_STREAM])
            count = shards * (settings.threads or 1) * round(settings.replay_starts * settings.games)
            replayed = self._replay.restart_positions(count, settings.surprise_power, rng)
            member = self._league[rng.integers(len(self._league))] if self._league else {}
            self._orders[iteration] = _Order(self._weights(), learned_iterations, replayed, member)
        order = self._orders[iteration]
        if order.shards is None:
            rival = (order.rival or order.weights) if settings.opponent == LEAGUE else self._opponent
            play = partial(_play_order, config, self._rules, iteration)
            starts = np.array_split(order.replayed, shards)
            order.shards = executor.submit_all(play, (order.weights, rival), enumerate(starts))

    def state(self) -> State:
        state: State = {}
        for number, member in enumerate(self._league):
            state |= _under(f"league/{number}/", member)
        for iteration, order in self._orders.items():
            state[f"replayed/{iteration}"] = order.replayed
            state[f"learned_iterations/{iteration}"] = np.array(order.learned_iterations)
            state |= _under(f"order/{iteration}/", order.weights) | _under(f"rival/{iteration}/", order.rival)
        return state

    def restore(self, state: State) -> None:
        members = (_within(f"league/{number}/", state) for number in range(_LEAGUE_SIZE))
        self._league = list(filter(None, members)) if self._config.selfplay.opponent == LEAGUE else []
        for due, replayed in _within("replayed/", state).items():
            weights = _within(f"order/{due}/", state)
            weights = in_each_network(with_delay_head, self._rules, self._config.network, weights)
            learned_iterations = int(state[f"learned_iterations/{due}"])
            rival = _within(f"rival/{due}/", state)
            self._orders[int(due)] = _Order(weights, learned_iterations, replayed, rival)


def _play_order(
    config: TrainConfig,
    rules: Rules,
    iteration: int,
    players: tuple[Weights, PortableAgent | Weights | None],
    shard: tuple[int, np.ndarray],
) -> Shard:
    weights, rival = players
    return play_shard(config, rules, iteration, weights, shard, rival)


def _under(prefix: str, arrays: State) -> State:
    return {prefix + name: array for name, array in arrays.items()}


def _within(prefix: str, state: State) -> State:
    return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}
