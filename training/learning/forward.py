"""The forward pass of a batch in torch.

No tensor's shape follows the number of each side's samples, since MPS compiles every new shape afresh.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ...agents.network import Network
from ...env.kernels import GOAT, TIGER, TURN
from ..context import Context
from ..selfplay.samples import Batch

Outputs = dict[str, Tensor]
Forward = Callable[[Batch, Context], Outputs]
ILLEGAL_LOGIT = -1e4
_SIZES_OF_A_SIDE = 8


def torch_forward(network: Network, batch: Batch, _context: Context) -> Outputs:
    """Run any network on a batch, on its device, and leave all its gradients to torch."""
    device = network.outcome.bias.device
    inputs = torch.from_numpy(network.layout.encode(batch.positions)).to(device)
    actions = torch.from_numpy(batch.actions).to(device).long()
    features = network.trunk(inputs)
    logits = network.policy(inputs, features).gather(1, actions.clamp(min=0))
    return {"policy": logits.masked_fill(actions < 0, ILLEGAL_LOGIT), **value_heads(network, features)}


def value_heads(network: Network, features: Tensor) -> Outputs:
    """The outputs of every head but the policy."""
    auxiliary = {name: head(features) for name, head in network.heads.items()}
    return {"value": network.outcome(features), "delay": network.delay(features)[:, 0], **auxiliary}


def by_side(forwards: Sequence[Forward], device: str, batch: Batch, context: Context) -> Outputs:
    """Send each sample to its side's network. On a GPU, repeated rows pad each side to one of a few sizes."""
    multiple = 1 if device == "cpu" else math.ceil(len(batch.rows) / _SIZES_OF_A_SIDE)
    sides = [np.flatnonzero(batch.positions[:, TURN] == side) for side in (GOAT, TIGER)]
    sides = [np.resize(rows, math.ceil(len(rows) / multiple) * multiple) for rows in sides]
    parts = [
        forward(Batch(*(array[rows] for array in batch)), context)
        for forward, rows in zip(forwards, sides, strict=True)
        if len(rows)
    ]
    order = torch.from_numpy(np.unique(np.concatenate(sides), return_index=True)[1]).to(device)
    return {name: torch.cat([part[name] for part in parts]).index_select(0, order) for name in parts[0]}
