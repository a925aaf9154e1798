"""Auxiliary heads: further outputs of the network, each with a target and a loss of the user's own."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from ...agents.settings import NetworkSettings
from ...env.kernels import Position
from ...support.errors import InputError
from ...support.registry import Registry
from ..context import HeadTarget

_BUILT_IN = ("policy", "value", "delay")
_RESERVED = (*_BUILT_IN, "policy_entropy", "target_entropy", "weights", "positions")


class Head(NamedTuple):
    target: Callable[[Sequence[Position]], Any]
    outputs: int
    loss: Callable[[Tensor, Tensor], Tensor]
    weight: float


HEADS: Registry[Head] = Registry("head", {})


def register_head(
    name: str,
    target: Callable[[Sequence[Position]], Any],
    *,
    outputs: int = 1,
    loss: Callable[[Tensor, Tensor], Tensor] = functional.mse_loss,
    weight: float = 1.0,
) -> None:
    """Make `network.heads = name` add a linear head to the trunk, and `weight * loss` to what is minimised.

    `target(positions)` is given a game from a sample's position to its last. It returns `outputs` numbers
    that turning or mirroring the board would not change, or None to leave the sample out. `loss` maps
    (batch, outputs) predictions and targets to one number, whose curve is `loss/NAME`.
    """
    if not re.fullmatch(r"[a-z]\w*", name, re.ASCII) or name in _RESERVED or hasattr(nn.ModuleDict(), name):
        raise InputError(f"A head cannot be named {name!r}. Choose a word of your own, such as 'captures'.")
    if type(outputs) is not int or outputs < 1 or not 0 <= weight < math.inf:
        raise InputError(f"The head {name!r} needs 1 or more outputs, and a weight of 0 or more.")
    HEADS.add(name, Head(target, outputs, loss, weight))


def auxiliary_heads(settings: NetworkSettings) -> dict[str, Head]:
    """The heads that `network.heads` names."""
    names = list(filter(None, settings.heads.split(",")))
    if built_in := set(names) & set(_BUILT_IN):
        raise InputError(f"Every network has a {min(built_in)} head. Leave it out of network.heads.")
    return {name: HEADS[name] for name in names}


def head_targets_of(settings: NetworkSettings) -> dict[str, HeadTarget]:
    """The auxiliary heads' target functions, without their losses, so that workers need not import torch."""
    return {name: HeadTarget(head.target, head.outputs) for name, head in auxiliary_heads(settings).items()}
