"""The one object that holds all that a run resumes from."""

import copy
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..agents.checkpoint import Checkpoint, CheckpointInfo, in_each_network
from ..agents.mlp_weights import Weights, spread_weights
from ..agents.network import build_network
from ..env.rules import Rules
from ..support.errors import InputError
from .actors import Actors, ShardResult
from .config import TrainConfig, progress_of
from .context import LEARNER_STREAM, Context
from .learning.heads import head_targets_of
from .learning.learner import Learner
from .parts import Parts, add_prefix, attributes, restore_part, save_part, strip_prefix, survives_json
from .run_folder import History, Snapshot
from .selfplay.replay import Replay
from .selfplay.starts import default_starts
from .selfplay.targets import default_targets

_MAX_EPOCH = 100_000  # samples in an iteration of a supervised run; the clock is read only between them
_STATEFUL_PARTS = ("starts", "replay", "loss")


class RunState:
    """A run's learner, parts, waiting jobs and history, between one iteration and the next."""

    def __init__(
        self,
        config: TrainConfig,
        rules: Rules,
        actors: Actors,
        parts: dict[str, Any] | None = None,
        weights: Weights | None = None,
        folder: Path = Path(),
    ) -> None:
        self.config = config
        self.rules = rules
        self.folder = folder
        self.history = History()
        self.taught_by: tuple[str, ...] = ()
        self.parts = replace(Parts(default_starts, default_targets, Replay()), **(parts or {}))
        torch.manual_seed(config.seed)
        self.learner = Learner(build_network(rules, config.network, weights), config)
        if weights:
            self.learner.warm_start()
        self.actors = actors
        self._stateful = {name: getattr(self.parts, name) for name in _STATEFUL_PARTS}
        self._arguments = {name: copy.deepcopy(attributes(part)) for name, part in self._stateful.items()}
        self._clock_zero: float | None = None

    @property
    def progress(self) -> float:
        return progress_of(self.config, self.history.iteration, self.history.seconds)

    def begin_iteration(self) -> Context:
        if self._clock_zero is None:
            self._clock_zero = time.perf_counter() - self.history.seconds
        self._processor_time = time.process_time()
        number = self.history.iteration + 1
        heads = head_targets_of(self.config.network)
        return Context(self.rules, self.config, number, self.progress, LEARNER_STREAM, heads)

    def batches_to_learn(self, shard: ShardResult) -> int:
        """The iteration's gradient steps: by the replay ratio, or one pass over supervised data."""
        settings = self.config.learner
        one_pass = min(self.parts.replay.samples.size, _MAX_EPOCH)
        draws = one_pass if settings.data else settings.reuse * shard.samples.size
        self._learning_began = time.perf_counter()
        # For a user's network with dropout. Self-play in this process has drawn from the same generator.
        torch.manual_seed(self.config.seed << 30 | self.history.iteration + 1)
        return math.ceil(draws / settings.batch_size)

    def end_iteration(self, shard: ShardResult, context: Context) -> dict[str, float]:
        """Add the iteration to the history, and return its metrics."""
        assert self._clock_zero is not None
        history, counts = self.history, shard.counts
        seconds = time.perf_counter() - self._clock_zero - history.seconds
        history.iteration += 1
        history.samples += shard.samples.size
        history.simulations += counts["simulations"]
        history.games += counts["games"]
        history.seconds += seconds
        history.core_seconds += counts["microseconds"] / 1e6 + time.process_time() - self._processor_time

        metrics = {name: float(np.mean(values)) for name, values in (shard.curves | context.curves).items()}
        metrics["learner/seconds"] = time.perf_counter() - self._learning_began
        metrics["learner/window"] = self.parts.replay.samples.size
        if games := counts["games"]:
            for name in ("tiger_wins", "draws", "goat_wins", "cut_off", "captures"):
                metrics[f"selfplay/{name}"] = counts[name] / games
            metrics["selfplay/game_length"] = counts["plies"] / games
            metrics["selfplay/evaluations_per_sample"] = counts["evaluations"] / max(shard.samples.size, 1)
            metrics["speed/simulations_per_s"] = counts["simulations"] / seconds
            metrics["speed/samples_per_s"] = shard.samples.size / seconds
        return history.totals | metrics

    def checkpoint(self, snapshot: Snapshot | None = None) -> Checkpoint:
        """The network as it is now, or as it was at `snapshot`."""
        config = self.config
        iteration = (snapshot.history if snapshot else self.history).iteration
        weights = strip_prefix("learner/learned/", snapshot.arrays) if snapshot else self.learner.weights()
        search = config.play.model_copy(update={"discount": config.search.discount})
        info = CheckpointInfo(self.rules, config.network, search, iteration, taught_by=self.taught_by)
        return Checkpoint(info, in_each_network(spread_weights, self.rules, config.network, weights))

    def snapshot(self) -> Snapshot:
        """A copy of the state, which later iterations leave as it is."""
        if not survives_json(self.history.memory):
            raise InputError(
                "A callback's memory would not survive resuming. Keep to texts, numbers other than NaN, "
                "lists, and dicts whose keys are texts."
            )
        saved = {name: save_part(name, part, self._arguments[name]) for name, part in self._stateful.items()}
        saved["actors"] = self.actors.save()
        arrays = add_prefix("learner/", self.learner.state())
        for name, (own, _) in saved.items():
            arrays |= add_prefix(f"{name}/", own)
        plain = {name: data for name, (_, data) in saved.items()}
        return Snapshot(copy.deepcopy(self.history), arrays, plain)

    def restore(self, snapshot: Snapshot) -> None:
        self.history = snapshot.history
        self.learner.restore(strip_prefix("learner/", snapshot.arrays))
        self.actors.restore(strip_prefix("actors/", snapshot.arrays), snapshot.plain["actors"])
        for name, part in self._stateful.items():
            restore_part(part, strip_prefix(f"{name}/", snapshot.arrays), snapshot.plain.get(name, {}))
