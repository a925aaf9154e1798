"""Gradient steps on replayed samples, and an exponential moving average (EMA) of the weights."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.mlp_weights import Sharing, Weights, can_share
from ...agents.network import Model, Network
from ...env.game import Side
from ...env.kernels import TURN
from ...support.errors import InputError
from ..config import LearnerSettings
from ..selfplay.replay import ReplayBuffer
from ..selfplay.samples import Samples, augment
from .heads import HEADS, auxiliary_heads
from .losses import density, hidden_units, measure
from .optimizers import SCHEDULES, StoredOptimizer, with_soap_steps
from .shared_layers import share_weights

_WARM_UP_STEPS = 20
_MOST_GRADIENT_NORM = 2.0
_STEPS_A_PENALTY = 4  # the sparsity penalty is dear, and momentum spreads it over the steps between


class Learner:
    """With separate networks, only that of `side` learns: the other is given no sample, and no gradient."""

    def __init__(self, network: Model, settings: LearnerSettings, device: str, side: str = "both") -> None:
        self.network, self._settings, self._device = network, settings, device
        self._only_side = None if side == "both" or isinstance(network, Network) else Side[side.upper()]
        self._schedule = SCHEDULES[settings.schedule]
        self._heads = {**HEADS.built_in, **auxiliary_heads(network.settings)}
        self._heads["value"] = replace(self._heads["value"], weight=settings.value_weight)

        rules = network.layout.rules
        self._equivariant = settings.share_weights and can_share(rules, network.settings)
        self._sharing: dict[str, Sharing] = {}
        for own in network.networks().values():
            _add_auxiliary_heads(own)
            if own.settings.architecture == "mlp":
                self._sharing |= share_weights(own, len(rules.board.symmetries) if self._equivariant else 1)
        self._learned = network.to(device).state_dict(keep_vars=True)
        self._averaged = {name: tensor.detach().clone() for name, tensor in self._learned.items()}
        self._optimizer = StoredOptimizer(dict(network.named_parameters()), settings)
        self._steps = 0

    def learn(
        self, replay: ReplayBuffer, draws: float, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Steps on about `draws` samples, `progress` (0 to 1) of the way through the run. Returns metrics."""
        settings = self._settings
        rate = float(settings.learning_rate * self._schedule(progress))
        if not 0 <= rate < math.inf:
            raise InputError(f"The schedule {settings.schedule!r} gives a rate of {rate} at {progress:.0%}.")
        curves = defaultdict(list)
        for _ in range(max(1, round(draws / settings.batch_size))):
            samples = replay.draw(settings.batch_size, rng)
            if self._only_side is not None:
                samples = samples.take(np.flatnonzero(samples.positions[:, TURN] == self._only_side))
            if not self._equivariant:
                augment(samples, self.network.layout.rules, rng)
            for name, value in self._step(samples, rate).items() if samples.size else ():
                curves[f"loss/{name}"].append(value.detach())
        self._optimizer.pack()
        means = {name: torch.stack(values).mean().item() for name, values in curves.items()}
        return means | {"learner/learning_rate": rate}

    def _step(self, samples: Samples, rate: float) -> dict[str, Tensor]:
        settings, done = self._settings, self._steps
        with hidden_units(self.network) as hidden:
            measured = measure(self.network, self._heads, samples, self._device)
        terms = [head.weight * measured[name] for name, head in self._heads.items() if name in measured]
        if settings.sparsity and done % _STEPS_A_PENALTY == 0:
            active = [own for own in hidden if own]
            terms += [_STEPS_A_PENALTY * settings.sparsity / len(active) * density(own) for own in active]
        loss = sum(terms[1:], terms[0])
        if loss.dim():
            raise InputError("A head's loss must be one number for the whole batch. Take its mean.")

        self.network.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MOST_GRADIENT_NORM).isfinite():
            raise FloatingPointError("the loss is no longer finite")
        self._optimizer.step(rate * min(1, (done + 1) / _WARM_UP_STEPS))
        self._steps += 1

        share = max(1 - settings.averaging, 4 / (done + 4))  # forget the random start quickly
        for name, average in self._averaged.items():
            latest = self._learned[name].detach()
            if self._only_side is None or name.startswith(f"{self._only_side}."):
                average.lerp_(latest, share) if latest.is_floating_point() else average.copy_(latest)
        return measured

    def weights(self) -> Weights:
        """A copy of the average, which is what plays. Shared weights are folded: see `spread_weights`."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._averaged.items()}

    def _tensors(self) -> dict[str, Tensor]:
        groups = {"learned": self._learned, "averaged": self._averaged}
        return {f"{group}/{name}": tensor for group in groups for name, tensor in groups[group].items()}

    def state(self) -> dict[str, np.ndarray]:
        state = {name: tensor.detach().cpu().numpy() for name, tensor in self._tensors().items()}
        state |= {f"optimizer/{name}": array for name, array in self._optimizer.state().items()}
        return state | {"steps": np.array(self._steps)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """A state of version 1 has a dense average, and no delay head, which then starts afresh."""
        if not any(name.endswith("delay.bias") for name in state):
            for name, sharing in self._sharing.items():
                if (dense := state.get(f"averaged/{name}")) is not None:
                    state = state | {f"averaged/{name}": sharing.fold(dense)}
        for name, tensor in self._tensors().items():
            if name in state or "/delay." not in name:
                if tensor.shape != np.shape(state.get(name, [])):
                    raise InputError(f"The shape of {name} has changed. Register it as the run had it.")
                tensor.detach().copy_(torch.tensor(state[name]))

        prefix = "optimizer/"
        arrays = {
            name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)
        }
        self._steps = int(state["steps"] if "steps" in state else arrays.pop("steps"))
        self._optimizer.restore(arrays if "steps" in state else with_soap_steps(arrays, self._steps))


def _add_auxiliary_heads(network: Network) -> None:
    """Those that it was loaded with carry on."""
    for name, head in auxiliary_heads(network.settings).items():
        if name not in network.heads or network.heads[name].out_features != head.outputs:
            network.heads[name] = nn.Linear(network.features, head.outputs)
