"""Gradient steps on replayed samples."""

import copy
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from ...agents.network import MlpTrunk, Network
from ...env.kernels import GOAT
from ..config import LearnerSettings
from ..selfplay.replay import ReplayBuffer
from ..selfplay.samples import Samples
from .optimizer import Soap
from .shared_mlp import SharedMlp
from .symmetry import SharedWeights, can_share, turn_at_random

_WARM_UP_STEPS = 20
_FINAL_RATE = 0.05
_MOST_GRADIENT_NORM = 2.0
_STEPS_A_PENALTY = 4  # the sparsity penalty is dear, and momentum spreads it over the steps between


def _density(hidden: list[Tensor]) -> Tensor:
    """A smooth stand-in for the share of units that are active, which shrinking them all does not lower."""
    units = torch.stack([layer[:, ::2] for layer in hidden]).float()
    return (units.mean(dim=(1, 3)).square() / (units.square().mean(dim=(1, 3)) + 1e-8)).mean()


class _AnyNetwork:
    """What `SharedMlp` offers, for every other architecture."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        return self._network.get_submodule(name)(inputs)

    def trunk(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self._network.trunk(inputs), []


class Learner:
    def __init__(self, network: Network, settings: LearnerSettings, device: str) -> None:
        self._settings, self._device = settings, device
        self._half_precision = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self._symmetric = settings.share_weights and can_share(network)
        self._model: SharedMlp | _AnyNetwork
        if isinstance(network.to(device).trunk, MlpTrunk):
            shared = SharedWeights(network, self._symmetric)
            self._model, self._learned = SharedMlp(shared), shared.parameters
        else:
            self._model, self._learned = _AnyNetwork(network), network.state_dict(keep_vars=True)
        self._parameters = {name: self._learned[name] for name, _ in network.named_parameters()}
        self._optimizer = Soap(self._parameters, settings.weight_decay)
        self.averaged = copy.deepcopy(network)
        self._share_average()

    def _share_average(self) -> None:
        is_mlp = isinstance(self._model, SharedMlp)
        self._shared_average = SharedWeights(self.averaged, self._symmetric) if is_mlp else None

    def learn(
        self, replay: ReplayBuffer, new_samples: int, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """An iteration's steps, `progress` (0 to 1) of the way through the run. Returns their metrics."""
        settings = self._settings
        steps = max(1, round(settings.reuse * new_samples / settings.batch_size))
        rate = settings.learning_rate * (1 - (1 - _FINAL_RATE) * progress)
        averages = self._shared_average.parameters if self._shared_average else self.averaged.state_dict()
        totals = torch.zeros(4, device=self._device)
        for _ in range(steps):
            samples = replay.draw(settings.batch_size, rng)
            if not self._symmetric:
                turn_at_random(samples, self.averaged.layout.rules, rng)
            (measures, hidden), done = self._measure(samples), int(self._optimizer.state["steps"])
            loss = measures[0] + settings.value_weight * measures[1]
            if hidden and settings.sparsity and done % _STEPS_A_PENALTY == 0:
                loss = loss + _STEPS_A_PENALTY * settings.sparsity * _density(hidden)
            self._descend(loss, rate * min(1, (done + 1) / _WARM_UP_STEPS))
            share = max(1 - settings.averaging, 4 / (done + 4))  # forget the random start quickly
            for name, average in averages.items():
                latest = self._learned[name].detach()
                average.lerp_(latest, share) if latest.is_floating_point() else average.copy_(latest)
            totals += torch.stack(measures).detach()
        if self._shared_average:
            self._shared_average.spread()
        names = ("loss/policy", "loss/value", "loss/policy_entropy", "loss/target_entropy")
        return {**dict(zip(names, (totals / steps).tolist(), strict=True)), "learner/learning_rate": rate}

    def _descend(self, loss: Tensor, rate: float) -> None:
        for parameter in self._parameters.values():
            parameter.grad = None
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self._parameters.values(), _MOST_GRADIENT_NORM).isfinite():
            raise FloatingPointError("the loss is no longer finite")
        self._optimizer.step(rate)

    def _measure(self, samples: Samples) -> tuple[list[Tensor], list[Tensor]]:
        """The policy and value losses, the entropies of the policy and its target; and the hidden units."""
        samples = samples.take(np.argsort(samples.positions[:, 4], kind="stable"))
        value, draw = samples.outcome.T
        arrays = (
            self.averaged.layout.encode(samples.positions.astype(np.int64)),
            samples.actions,
            samples.policy,
            np.stack([(1 - draw + value) / 2, draw, (1 - draw - value) / 2], axis=1),
        )
        inputs, actions, policy, outcome = (torch.from_numpy(array).to(self._device) for array in arrays)
        goat_rows = int((samples.positions[:, 4] == GOAT).sum())
        with torch.autocast("cuda", torch.bfloat16) if self._half_precision else nullcontext():
            features, hidden = self._model.trunk(inputs)
            logits = self._legal_logits(features, actions.long(), goat_rows).float()
            outcome_logits = self._model.linear("outcome", features).float()
        policy, count = policy.float(), len(inputs)
        log_policy = logits.masked_fill(actions < 0, -1e4).log_softmax(dim=1)
        with torch.no_grad():  # a sample of the rows is enough for a curve
            some, target = log_policy[::16], policy[::16]
            entropies = [-(some.exp() * some).sum(1).mean(), -torch.xlogy(target, target).sum(1).mean()]
        value_loss = -(outcome * outcome_logits.log_softmax(dim=1)).sum() / count
        return [-(policy * log_policy).sum() / count, value_loss, *entropies], hidden

    def _legal_logits(self, features: Tensor, actions: Tensor, goat_rows: int) -> Tensor:
        """The logits of `actions` only, in a batch whose first `goat_rows` have the goats to move."""
        goats, tigers = features.split([goat_rows, len(features) - goat_rows])
        columns = torch.cat([actions[:goat_rows], actions[goat_rows:] - self.averaged.placements]).clamp(
            min=0
        )
        goat = self._model.linear("goat_policy", goats).gather(1, columns[:goat_rows])
        tiger = self._model.linear("tiger_policy", tigers).gather(1, columns[goat_rows:])
        return torch.cat([goat, tiger])

    def _tensors(self) -> dict[str, Tensor]:
        groups = {
            "learned": self._learned,
            "averaged": self.averaged.state_dict(),
            "optimizer": self._optimizer.state,
        }
        return {
            f"{group}/{name}": tensor for group, named in groups.items() for name, tensor in named.items()
        }

    def state(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy() for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self._tensors().items():
            tensor.detach().copy_(torch.tensor(state[name]))
        self._share_average()
