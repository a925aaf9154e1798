"""What the learner minimises. Each term has the name of its curve."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...agents.network import MlpTrunk, Network
from ...env.kernels import GOAT, TURN
from ..selfplay.samples import UNKNOWN_DELAY, Samples

_ILLEGAL_LOGIT = -1e4
_ROWS_AN_ENTROPY = 16  # a sample of the rows is enough for a curve


class Losses(NamedTuple):
    policy: Tensor
    value: Tensor
    delay: Tensor
    policy_entropy: Tensor  # these two are only watched
    target_entropy: Tensor


def measure(network: Network, samples: Samples, device: str) -> Losses:
    samples = samples.take(np.argsort(samples.positions[:, TURN], kind="stable"))
    goat_rows = int((samples.positions[:, TURN] == GOAT).sum())
    value, draw = samples.outcome.T
    win_draw_loss = np.stack([(1 - draw + value) / 2, draw, (1 - draw - value) / 2], axis=1)
    inputs = torch.from_numpy(network.layout.encode(samples.positions.astype(np.int64))).to(device)
    actions = torch.from_numpy(samples.actions).to(device).long()
    target_policy = torch.from_numpy(samples.policy).to(device).float()
    target_outcome = torch.from_numpy(win_draw_loss).to(device)
    target_delay = torch.from_numpy(samples.delay).to(device).float()

    half_precision = inputs.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast("cuda", torch.bfloat16, enabled=half_precision):
        features = network.trunk(inputs)
        logits = _legal_logits(network, features, actions, goat_rows).float()
        outcome_logits = network.outcome(features).float()
        delay = network.delay(features).float()[:, 0]
    log_policy = logits.masked_fill(actions < 0, _ILLEGAL_LOGIT).log_softmax(dim=1)
    return Losses(
        value=-(target_outcome * outcome_logits.log_softmax(dim=1)).sum() / samples.size,
        policy=-(target_policy * log_policy).sum() / samples.size,
        delay=((delay - target_delay).square() * (target_delay != UNKNOWN_DELAY)).mean(),
        policy_entropy=_entropy(log_policy.detach()[::_ROWS_AN_ENTROPY].exp()),
        target_entropy=_entropy(target_policy[::_ROWS_AN_ENTROPY]),
    )


def _entropy(policies: Tensor) -> Tensor:
    return -torch.xlogy(policies, policies).sum(dim=1).mean()


def _legal_logits(network: Network, features: Tensor, actions: Tensor, goat_rows: int) -> Tensor:
    """The logits of `actions` only, in a batch whose first `goat_rows` have the goats to move."""
    goats, tigers = features.split([goat_rows, len(features) - goat_rows])
    goat = network.goat_policy(goats).gather(1, actions[:goat_rows].clamp(min=0))
    tiger = network.tiger_policy(tigers).gather(1, (actions[goat_rows:] - network.placements).clamp(min=0))
    return torch.cat([goat, tiger])


@contextmanager
def hidden_units(network: Network) -> Iterator[list[Tensor]]:
    """Collects what each hidden layer of an `mlp` is given meanwhile."""
    hidden: list[Tensor] = []
    layers = list(network.trunk.layers) if isinstance(network.trunk, MlpTrunk) else []
    hooks = [layer.register_forward_pre_hook(lambda _, given: hidden.append(*given)) for layer in layers]
    try:
        yield hidden
    finally:
        for hook in hooks:
            hook.remove()


def density(hidden: list[Tensor]) -> Tensor:
    """A smooth stand-in for the share of units that are active, which shrinking them all does not lower."""
    units = torch.stack([layer[::2].transpose(0, 1) for layer in hidden]).float()  # layer, part, row, unit
    return (units.mean(dim=(1, 3)).square() / (units.square().mean(dim=(1, 3)) + 1e-8)).mean()
