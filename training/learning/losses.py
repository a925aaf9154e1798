"""A batch's way through the network to its losses."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ...agents.network import MlpTrunk, Model, Network
from ...env.kernels import GOAT, TURN
from ..selfplay.samples import Samples
from .heads import AuxiliaryHead, Head

_ILLEGAL_LOGIT = -1e4
_ROWS_AN_ENTROPY = 16  # a sample of the rows is enough for a curve


def measure(model: Model, heads: Mapping[str, Head], samples: Samples, device: str) -> dict[str, Tensor]:
    """The loss of each head that has a target in `samples`, and two entropies that are only watched."""
    samples = samples.take(np.argsort(samples.positions[:, TURN], kind="stable"))
    outputs = _predict(model, samples, device)
    targets = _targets(samples, device)
    first = 0
    for name, head in heads.items():
        if isinstance(head, AuxiliaryHead):
            own = samples.auxiliary[:, first : first + head.outputs]
            known = np.flatnonzero(~np.isnan(own).any(axis=1))
            outputs[name] = outputs[name][known]
            targets[name] = torch.from_numpy(own[known]).to(device)
            first += head.outputs
    losses = {
        name: head.loss(outputs[name], targets[name]) for name, head in heads.items() if len(targets[name])
    }
    return losses | {
        "policy_entropy": _entropy(outputs["policy"].detach()[::_ROWS_AN_ENTROPY].softmax(dim=1)),
        "target_entropy": _entropy(targets["policy"][::_ROWS_AN_ENTROPY]),
    }


def _targets(samples: Samples, device: str) -> dict[str, Tensor]:
    value, draw = samples.outcome.T
    win_draw_loss = np.stack([(1 - draw + value) / 2, draw, (1 - draw - value) / 2], axis=1)
    targets = {"policy": samples.policy, "value": win_draw_loss, "delay": samples.delay}
    return {name: torch.from_numpy(array).to(device).float() for name, array in targets.items()}


def _predict(model: Model, samples: Samples, device: str) -> dict[str, Tensor]:
    """Each head's outputs, for samples in which the goats' turns come first."""
    goat_rows = int((samples.positions[:, TURN] == GOAT).sum())
    inputs = torch.from_numpy(model.layout.encode(samples.positions.astype(np.int64))).to(device)
    actions = torch.from_numpy(samples.actions).to(device).long()
    if isinstance(model, Network):
        return _outputs(model, inputs, actions, goat_rows)
    goat, tiger = model.networks().values()
    parts = [_outputs(goat, inputs[:goat_rows], actions[:goat_rows], goat_rows)] if goat_rows else []
    if goat_rows < samples.size:
        parts.append(_outputs(tiger, inputs[goat_rows:], actions[goat_rows:], 0))
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _outputs(network: Network, inputs: Tensor, actions: Tensor, goat_rows: int) -> dict[str, Tensor]:
    half_precision = inputs.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast("cuda", torch.bfloat16, enabled=half_precision):
        features = network.trunk(inputs)
        logits = _legal_logits(network, features, actions, goat_rows).float()
        return {
            "policy": logits.masked_fill(actions < 0, _ILLEGAL_LOGIT),
            "value": network.outcome(features).float(),
            "delay": network.delay(features).float()[:, 0],
            **{name: head(features).float() for name, head in network.heads.items()},
        }


def _entropy(policies: Tensor) -> Tensor:
    return -torch.xlogy(policies, policies).sum(dim=1).mean()


def _legal_logits(network: Network, features: Tensor, actions: Tensor, goat_rows: int) -> Tensor:
    """The logits of `actions` only, in a batch whose first `goat_rows` have the goats to move."""
    goats, tigers = features.split([goat_rows, len(features) - goat_rows])
    sides = (
        (network.goat_policy, goats, actions[:goat_rows]),
        (network.tiger_policy, tigers, actions[goat_rows:] - network.placements),
    )
    return torch.cat([head(rows).gather(1, own.clamp(min=0)) for head, rows, own in sides if len(rows)])


@contextmanager
def hidden_units(model: Model) -> Iterator[list[list[Tensor]]]:
    """Collects, for each network, what each hidden layer of an `mlp` is given meanwhile."""
    hidden: list[list[Tensor]] = []
    hooks = []
    for network in model.networks().values():
        own: list[Tensor] = []
        hidden.append(own)
        for layer in network.trunk.layers if isinstance(network.trunk, MlpTrunk) else ():
            hooks.append(layer.register_forward_pre_hook(lambda _, given, own=own: own.append(*given)))
    try:
        yield hidden
    finally:
        for hook in hooks:
            hook.remove()


def density(hidden: list[Tensor]) -> Tensor:
    """A smooth stand-in for the share of units that are active, which shrinking them all does not lower."""
    units = torch.stack([layer[::2].transpose(0, 1) for layer in hidden]).float()  # layer, part, row, unit
    return (units.mean(dim=(1, 3)).square() / (units.square().mean(dim=(1, 3)) + 1e-8)).mean()
