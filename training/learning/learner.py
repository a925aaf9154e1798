"""Gradient steps on replayed samples, and an exponential moving average (EMA) of the weights."""

import numpy as np
import torch
from torch import Tensor

from ...agents.mlp_weights import Weights, can_share
from ...agents.network import Network
from ..config import LearnerSettings
from ..selfplay.replay import ReplayBuffer
from ..selfplay.samples import Samples, augment
from .losses import Losses, density, hidden_units, measure
from .optimizer import Soap
from .shared_layers import share_weights

_WARM_UP_STEPS = 20
_FINAL_RATE = 0.05
_MOST_GRADIENT_NORM = 2.0
_DELAY_WEIGHT = 4.0
_STEPS_A_PENALTY = 4  # the sparsity penalty is dear, and momentum spreads it over the steps between


class Learner:
    def __init__(self, network: Network, settings: LearnerSettings, device: str) -> None:
        self.network, self._settings, self._device = network, settings, device
        rules = network.layout.rules
        self._equivariant = settings.share_weights and can_share(rules, network.settings)
        symmetries = len(rules.board.symmetries) if self._equivariant else 1
        self._sharing = share_weights(network, symmetries) if network.settings.architecture == "mlp" else {}
        self._learned = network.to(device).state_dict(keep_vars=True)
        self._averaged = {name: tensor.detach().clone() for name, tensor in self._learned.items()}
        self._optimizer = Soap(dict(network.named_parameters()), settings.weight_decay)

    def learn(
        self, replay: ReplayBuffer, new_samples: int, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """An iteration's steps, `progress` (0 to 1) of the way through the run. Returns their metrics."""
        settings = self._settings
        steps = max(1, round(settings.reuse * new_samples / settings.batch_size))
        rate = settings.learning_rate * (1 - (1 - _FINAL_RATE) * progress)
        totals = torch.zeros(len(Losses._fields), device=self._device)
        for _ in range(steps):
            samples = replay.draw(settings.batch_size, rng)
            if not self._equivariant:
                augment(samples, self.network.layout.rules, rng)
            totals += torch.stack(self._step(samples, rate)).detach()
        means = zip(Losses._fields, (totals / steps).tolist(), strict=True)
        return {f"loss/{name}": mean for name, mean in means} | {"learner/learning_rate": rate}

    def _step(self, samples: Samples, rate: float) -> Losses:
        settings = self._settings
        done = int(self._optimizer.state["steps"])
        with hidden_units(self.network) as hidden:
            losses = measure(self.network, samples, self._device)
        loss = losses.policy + settings.value_weight * losses.value + _DELAY_WEIGHT * losses.delay
        if hidden and settings.sparsity and done % _STEPS_A_PENALTY == 0:
            loss = loss + _STEPS_A_PENALTY * settings.sparsity * density(hidden)

        self.network.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MOST_GRADIENT_NORM).isfinite():
            raise FloatingPointError("the loss is no longer finite")
        self._optimizer.step(rate * min(1, (done + 1) / _WARM_UP_STEPS))

        share = max(1 - settings.averaging, 4 / (done + 4))  # forget the random start quickly
        for name, average in self._averaged.items():
            latest = self._learned[name].detach()
            average.lerp_(latest, share) if latest.is_floating_point() else average.copy_(latest)
        return losses

    def weights(self) -> Weights:
        """A copy of the average, which is what plays. Shared weights are folded: see `spread_weights`."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._averaged.items()}

    def _tensors(self) -> dict[str, Tensor]:
        groups = {"learned": self._learned, "averaged": self._averaged, "optimizer": self._optimizer.state}
        return {f"{group}/{name}": tensor for group in groups for name, tensor in groups[group].items()}

    def state(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy() for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """A state of version 1 has a dense average, and no delay head, which then starts afresh."""
        averaged = {name: state.get(f"averaged/{name}") for name in self._averaged}
        if averaged["delay.bias"] is None:
            for name, sharing in self._sharing.items():
                if (dense := averaged[name]) is not None:
                    state = state | {f"averaged/{name}": sharing.fold(dense)}
        for name, tensor in self._tensors().items():
            if name in state or "/delay." not in name:
                tensor.detach().copy_(torch.tensor(state[name]))
