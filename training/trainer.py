"""The AlphaZero iteration: self-play into the replay buffer, then learning from it."""

import time
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from ..agents.checkpoint import Checkpoint, CheckpointInfo, with_delay_head
from ..agents.mlp_weights import Weights, spread_weights
from ..agents.network import build_network
from ..env.rules import Rules
from ..execution.executor import Executor
from .config import TrainConfig
from .learning.learner import Learner
from .selfplay.replay import ReplayBuffer
from .selfplay.shard import Shard, play_shard

# Every random choice comes from (seed, iteration, stream), so there is no generator to save.
# Shards use their own number as the stream.
_STARTS_STREAM, _LEARNER_STREAM = 1 << 20, 1 << 21


@dataclass(eq=False)
class _Order:
    """All that an iteration's self-play depends on. It is saved, so a resumed run plays the same games."""

    weights: Weights
    learned_iterations: int
    replayed: np.ndarray
    shards: list[Future[Shard]] | None = None


class Trainer:
    def __init__(self, config: TrainConfig, rules: Rules, weights: Weights | None = None) -> None:
        self.config, self.rules = config, rules
        torch.manual_seed(config.seed)
        self._learner = Learner(build_network(rules, config.network, weights), config.learner, config.device)
        self.replay = ReplayBuffer(config.learner.buffer, config.learner.window)
        self.iteration = 0
        """Iterations finished."""
        self._orders: dict[int, _Order] = {}

    def step(self, executor: Executor, progress: float) -> tuple[Shard, dict[str, float]]:
        """One iteration. Returns what self-play gave, and the learner's metrics."""
        config = self.config
        iteration = self.iteration + 1
        # The next iterations' games are ordered now, so the workers play while this one learns.
        for due in range(iteration, iteration + config.selfplay.lag + 1):
            self._order(executor, due)
        order = self._orders.pop(iteration)
        played = Shard.join([shard.result() for shard in order.shards or []])
        self.replay.add(played.samples)

        started = time.perf_counter()
        torch.manual_seed(config.seed << 30 | iteration)  # for a user's network with dropout
        rng = np.random.default_rng([config.seed, iteration, _LEARNER_STREAM])
        metrics = self._learner.learn(self.replay, played.samples.size, progress, rng)
        metrics["learner/seconds"] = time.perf_counter() - started
        metrics["learner/window"] = len(self.replay)
        metrics["learner/lag"] = self.iteration - order.learned_iterations
        self.iteration = iteration
        return played, metrics

    def _order(self, executor: Executor, iteration: int) -> None:
        config, settings = self.config, self.config.selfplay
        shards = settings.shards or 1
        if iteration not in self._orders:
            rng = np.random.default_rng([config.seed, iteration, _STARTS_STREAM])
            count = shards * (settings.threads or 1) * round(settings.replay_starts * settings.games)
            replayed = self.replay.restart_positions(count, settings.surprise_power, rng)
            self._orders[iteration] = _Order(self._learner.weights(), self.iteration, replayed)
        order = self._orders[iteration]
        if order.shards is None:
            play = partial(play_shard, config, self.rules, iteration)
            starts = np.array_split(order.replayed, shards)
            order.shards = executor.submit_all(play, order.weights, enumerate(starts))

    def checkpoint(self) -> Checkpoint:
        info = CheckpointInfo(self.rules, self.config.network, self.config.play, self.iteration)
        return Checkpoint(info, spread_weights(self.rules, info.network, self._learner.weights()))

    def state(self) -> dict[str, np.ndarray]:
        """Everything but the replay buffer."""
        state = self._learner.state()
        for iteration, order in self._orders.items():
            state[f"replayed/{iteration}"] = order.replayed
            state[f"learned_iterations/{iteration}"] = np.array(order.learned_iterations)
            state |= {f"order/{iteration}/{name}": array for name, array in order.weights.items()}
        return state

    def restore(self, state: dict[str, np.ndarray], iteration: int) -> None:
        self._learner.restore(state)
        self.iteration = iteration
        for due in (int(key.removeprefix("replayed/")) for key in state if key.startswith("replayed/")):
            prefix = f"order/{due}/"
            weights = with_delay_head(
                {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
            )
            self._orders[due] = _Order(
                weights, int(state[f"learned_iterations/{due}"]), state[f"replayed/{due}"]
            )
