"""The AlphaZero iteration: self-play into the replay buffer, then learning from it."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from ..agents.checkpoint import Checkpoint, CheckpointInfo, in_each_network
from ..agents.mlp_weights import Weights, spread_weights
from ..agents.network import build_network
from ..arena.match.entrant import PortableAgent
from ..env.rules import Rules
from ..execution.executor import Executor
from .config import TrainConfig
from .learning.heads import auxiliary_heads, auxiliary_targets
from .learning.learner import Learner
from .selfplay.orders import SelfPlay
from .selfplay.replay import ReplayBuffer
from .selfplay.samples import Samples
from .selfplay.shard import Shard

_LEARNER_STREAM = 1 << 21  # see `selfplay.orders`
_LONGEST_EPOCH = 100_000  # samples; the clock is read only between iterations


class Trainer:
    def __init__(
        self,
        config: TrainConfig,
        rules: Rules,
        weights: Weights | None = None,
        opponent: PortableAgent | None = None,
        read_data: Callable[[], Shard] | None = None,
    ) -> None:
        self.config, self.rules = config, rules
        self._read_data = read_data
        torch.manual_seed(config.seed)
        network = build_network(rules, config.network, weights)
        self._learner = Learner(network, config.learner, config.device, config.selfplay.side)
        self._heads = auxiliary_heads(config.network)
        self._columns = sum(head.outputs for head in self._heads.values())
        window = 1 if config.learner.data else config.learner.window
        self.replay = ReplayBuffer(config.learner.buffer, window, self._columns)
        self.selfplay = SelfPlay(config, rules, self.replay, self._learner.weights, opponent)
        self.iteration = 0
        """Iterations finished."""
        self.taught_by: tuple[str, ...] = ()
        """For its checkpoints to say."""

    def step(self, executor: Executor, progress: float) -> tuple[Shard, dict[str, float]]:
        """One iteration. Returns its new samples, and the learner's metrics."""
        config = self.config
        iteration = self.iteration + 1
        if config.learner.data:
            played = self._store(self._unread_data())
            lag = 0
            draws: float = min(len(self.replay), _LONGEST_EPOCH)
        else:
            played, lag = self.selfplay.collect(executor, iteration)
            played = self._store(played)
            draws = config.learner.reuse * played.samples.size

        started = time.perf_counter()
        torch.manual_seed(config.seed << 30 | iteration)  # for a user's network with dropout
        rng = np.random.default_rng([config.seed, iteration, _LEARNER_STREAM])
        metrics = self._learner.learn(self.replay, draws, progress, rng)
        metrics["learner/seconds"] = time.perf_counter() - started
        metrics["learner/window"] = len(self.replay)
        metrics["learner/lag"] = lag
        self.iteration = iteration
        return played, metrics

    def _unread_data(self) -> Shard:
        """The data is all one iteration's samples, so the run's folder keeps it for resuming."""
        if self._read_data and not len(self.replay):
            return self._read_data()
        return Shard(Samples.allocate(0, self._columns), Counter())

    def _store(self, played: Shard) -> Shard:
        if played.lines:
            targets = auxiliary_targets(self._heads, played.lines)
            played = replace(played, samples=played.samples._replace(auxiliary=targets))
        self.replay.add(played.samples)
        return played

    def checkpoint(self) -> Checkpoint:
        config = self.config
        info = CheckpointInfo(
            self.rules, config.network, config.play, self.iteration, taught_by=self.taught_by
        )
        weights = in_each_network(spread_weights, self.rules, config.network, self._learner.weights())
        return Checkpoint(info, weights)

    def state(self) -> dict[str, np.ndarray]:
        """Everything but the replay buffer."""
        return self._learner.state() | self.selfplay.state()

    def restore(self, state: dict[str, np.ndarray], iteration: int) -> None:
        self._learner.restore(state)
        self.selfplay.restore(state)
        self.iteration = iteration
