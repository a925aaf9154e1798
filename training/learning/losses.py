"""The default loss, and a batch's targets as tensors."""

import numpy as np
import torch
from torch import Tensor

from ...support.errors import InputError
from ..context import Context
from ..selfplay.samples import UNKNOWN_DELAY, Batch
from .heads import auxiliary_heads

DELAY_WEIGHT = 4.0
_ENTROPY_ROWS = 32  # a few rows of each batch are enough for a curve


def default_loss(outputs: dict[str, Tensor], targets: dict[str, Tensor], context: Context) -> Tensor:
    """Cross-entropy for the policy and the outcome, squared error for the delay, and users' own losses.

    `policy` has a column for each legal move, and padding. `value` has one each for a win, a draw and a loss.
    For both, the outputs are logits and the targets probabilities. `targets` also has the samples' `weights`.
    """
    shares = targets["weights"] / len(targets["weights"])
    log_policy = outputs["policy"].log_softmax(dim=1)
    delay_errors = (outputs["delay"] - targets["delay"]) * (targets["delay"] != UNKNOWN_DELAY)
    losses = {
        "policy": -(shares @ (targets["policy"] * log_policy)).sum(),
        "value": -(shares @ (targets["value"] * outputs["value"].log_softmax(dim=1))).sum(),
        "delay": shares @ delay_errors.square(),
    }
    total = (
        losses["policy"]
        + context.config.learner.value_weight * losses["value"]
        + DELAY_WEIGHT * losses["delay"]
    )

    for name, head in auxiliary_heads(context.config.network).items():
        if (known := ~targets[name].isnan().any(dim=1)).any():
            losses[name] = head.loss(outputs[name][known], targets[name][known])
            if losses[name].dim():
                raise InputError(
                    f"The loss of the head {name!r} must be one number for the batch. Take its mean."
                )
            total = total + head.weight * losses[name]

    losses["policy_entropy"] = _entropy(log_policy[:_ENTROPY_ROWS].detach().exp())
    losses["target_entropy"] = _entropy(targets["policy"][:_ENTROPY_ROWS])
    for name, loss in losses.items():
        context.log(f"loss/{name}", loss)
    return total


def targets_of(batch: Batch, context: Context, device: str) -> dict[str, Tensor]:
    """A batch's targets as tensors, by head, with its `weights` and `positions`."""
    arrays = {
        "policy": batch.policy,
        "value": outcome_targets(batch),
        "delay": batch.delay,
        "weights": batch.weights,
    }
    first = 0
    for name, head in context.heads.items():
        arrays[name] = batch.auxiliary[:, first : first + head.outputs]
        first += head.outputs
    targets = {name: torch.from_numpy(array).to(device, torch.float32) for name, array in arrays.items()}
    return targets | {"positions": torch.from_numpy(batch.positions).to(device)}


def outcome_targets(batch: Batch) -> np.ndarray:
    """(n, 3): the chances of a win, a draw and a loss."""
    decisive = np.maximum(1 - batch.draw, np.abs(batch.value))
    return np.stack([(decisive + batch.value) / 2, 1 - decisive, (decisive - batch.value) / 2], axis=1)


def density(units: Tensor) -> Tensor:
    """A smooth stand-in for the share of a layer's units that are active, in every second row.

    Unlike an L1 penalty, it cannot be lowered by shrinking all the units.
    """
    rows = units[::2]
    return (rows.mean(dim=1).square() / (rows.square().mean(dim=1) + 1e-8)).mean()


def _entropy(policies: Tensor) -> Tensor:
    return -torch.xlogy(policies, policies).sum() / len(policies)
