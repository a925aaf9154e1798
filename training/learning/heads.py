"""The terms of the loss: one for each of the network's heads, with the name of its curve."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from ...agents.settings import NetworkSettings
from ...env.kernels import Position
from ...support.errors import InputError
from ...support.registry import Registry
from ..selfplay.samples import UNKNOWN_DELAY

Loss = Callable[[Tensor, Tensor], Tensor]
Target = Callable[[Sequence[Position]], Any]
WATCHED = ("policy_entropy", "target_entropy")  # curves beside the losses


@dataclass(frozen=True)
class Head:
    loss: Loss
    """From a batch's outputs and targets."""
    weight: float


@dataclass(frozen=True)
class AuxiliaryHead(Head):
    target: Target
    outputs: int


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -(targets * logits.log_softmax(dim=1)).sum() / len(targets)


def _delay_loss(delay: Tensor, targets: Tensor) -> Tensor:
    return ((delay - targets).square() * (targets != UNKNOWN_DELAY)).mean()


HEADS = Registry(
    "head",
    {
        "policy": Head(_cross_entropy, 1.0),
        "value": Head(_cross_entropy, 1.0),
        "delay": Head(_delay_loss, 4.0),
    },
)


def register_head(
    name: str, target: Target, *, outputs: int = 1, loss: Loss = functional.mse_loss, weight: float = 1.0
) -> None:
    """Make `network.heads = name` add a linear head to the trunk, and `weight * loss` to what is minimised.

    `target(positions)` is given a game from a sample's position to its last. It returns `outputs` numbers
    that turning or mirroring the board would not change, or None to leave the sample out. `loss` maps
    (batch, outputs) predictions and targets to one number, whose curve is `loss/NAME`.
    """
    if not re.fullmatch(r"[a-z]\w*", name, re.ASCII) or name in WATCHED or hasattr(nn.ModuleDict(), name):
        raise InputError(f"A head cannot be named {name!r}. Choose a word of your own, such as 'captures'.")
    if type(outputs) is not int or outputs < 1 or not 0 <= weight < math.inf:
        raise InputError(f"The head {name!r} needs 1 or more outputs, and a weight of 0 or more.")
    HEADS.add(name, AuxiliaryHead(loss, weight, target, outputs))


def auxiliary_heads(settings: NetworkSettings) -> dict[str, AuxiliaryHead]:
    heads = {}
    for name in filter(None, settings.heads.split(",")):
        if not isinstance(head := HEADS[name], AuxiliaryHead):
            raise InputError(f"Every network has a {name} head. Leave it out of network.heads.")
        heads[name] = head
    return heads


def auxiliary_targets(heads: Mapping[str, AuxiliaryHead], lines: Sequence[np.ndarray]) -> np.ndarray:
    """A row for each position of each game but its last. The learner does this, so workers need no code."""
    games = [tuple(map(Position._make, line.tolist())) for line in lines]
    columns = []
    for name, head in heads.items():
        answers = [head.target(game[ply:]) for game in games for ply in range(len(game) - 1)]
        column = np.empty((len(answers), head.outputs), np.float32)
        for row, answer in zip(column, answers, strict=True):
            try:
                row[:] = np.nan if answer is None else np.reshape(answer, head.outputs)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"The head {name!r} has {head.outputs} outputs, but a target of {answer!r:.60}."
                ) from error
        columns.append(column)
    return np.hstack(columns)
