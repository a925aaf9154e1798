"""Gradient steps on replayed samples."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from ..agents.network import Network
from ..env.kernels import GOAT
from .config import LearnerSettings
from .optimizer import Soap
from .replay import ReplayBuffer
from .samples import Samples
from .symmetry import SharedWeights, can_share, turn_at_random

_WARM_UP_STEPS = 20
_FINAL_RATE = 0.05
_MOST_GRADIENT_NORM = 2.0


class Learner:
    def __init__(self, network: Network, settings: LearnerSettings, device: str) -> None:
        self._network, self._settings, self._device = network.to(device), settings, device
        self._half_precision = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self._shared = SharedWeights(network) if settings.share_weights and can_share(network) else None
        self._parameters: Mapping[str, Tensor] = (
            self._shared.parameters if self._shared else dict(network.named_parameters())
        )
        self._optimizer = Soap(self._parameters, settings.weight_decay)
        self.averaged = copy.deepcopy(network)

    def learn(
        self, replay: ReplayBuffer, new_samples: int, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """An iteration's steps, `progress` (0 to 1) of the way through the run. Returns their metrics."""
        settings = self._settings
        steps = max(1, round(settings.reuse * new_samples / settings.batch_size))
        rate = settings.learning_rate * (1 - (1 - _FINAL_RATE) * progress)
        pairs = list(
            zip(self.averaged.state_dict().values(), self._network.state_dict().values(), strict=True)
        )
        totals = torch.zeros(4, device=self._device)
        for _ in range(steps):
            samples = replay.draw(settings.batch_size, rng)
            if not self._shared:
                turn_at_random(samples, self._network.layout.rules, rng)
            measures, done = self._measure(samples), int(self._optimizer.state["steps"])
            self._descend(
                measures[0] + settings.value_weight * measures[1], rate * min(1, (done + 1) / _WARM_UP_STEPS)
            )
            share = max(1 - settings.averaging, 4 / (done + 4))  # forget the random start quickly
            for average, latest in pairs:
                average.lerp_(latest, share) if latest.is_floating_point() else average.copy_(latest)
            totals += torch.stack(measures).detach()
        names = ("loss/policy", "loss/value", "loss/policy_entropy", "loss/target_entropy")
        return {**dict(zip(names, (totals / steps).tolist(), strict=True)), "learner/learning_rate": rate}

    def _descend(self, loss: Tensor, rate: float) -> None:
        self._network.zero_grad()
        loss.backward()
        if self._shared:
            self._shared.collect()
        if not torch.nn.utils.clip_grad_norm_(self._parameters.values(), _MOST_GRADIENT_NORM).isfinite():
            raise FloatingPointError("the loss is no longer finite")
        self._optimizer.step(rate)
        if self._shared:
            self._shared.spread()

    def _measure(self, samples: Samples) -> list[Tensor]:
        """The policy and value losses, and the entropies of the policy and of its target."""
        samples = samples.take(np.argsort(samples.positions[:, 4], kind="stable"))
        value, draw = samples.outcome.T
        arrays = (
            self._network.layout.encode(samples.positions.astype(np.int64)),
            samples.actions,
            samples.policy,
            np.stack([(1 - draw + value) / 2, draw, (1 - draw - value) / 2], axis=1),
        )
        inputs, actions, policy, outcome = (torch.from_numpy(array).to(self._device) for array in arrays)
        goat_rows = int((samples.positions[:, 4] == GOAT).sum())
        with torch.autocast("cuda", torch.bfloat16) if self._half_precision else nullcontext():
            logits, outcome_logits = self._network.legal_logits(inputs, actions.long(), goat_rows)
        logits, outcome_logits = logits.float(), outcome_logits.float()
        policy, count = policy.float(), len(inputs)
        log_policy = logits.masked_fill(actions < 0, -1e4).log_softmax(dim=1)
        with torch.no_grad():  # a sample of the rows is enough for a curve
            some, target = log_policy[::16], policy[::16]
            entropies = [-(some.exp() * some).sum(1).mean(), -torch.xlogy(target, target).sum(1).mean()]
        value_loss = -(outcome * outcome_logits.log_softmax(dim=1)).sum() / count
        return [-(policy * log_policy).sum() / count, value_loss, *entropies]

    def _tensors(self) -> dict[str, Tensor]:
        groups = {
            "learned": self._shared.parameters if self._shared else self._network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "optimizer": self._optimizer.state,
        }
        return {
            f"{group}/{name}": tensor for group, named in groups.items() for name, tensor in named.items()
        }

    def state(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))
        if self._shared:
            self._shared.spread()
