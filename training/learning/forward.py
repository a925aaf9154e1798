"""The forward pass of a batch in torch, and the measure of an `mlp`'s sparsity."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...agents.network import MlpTrunk, Network
from ...env.kernels import GOAT, TIGER, TURN
from ..context import Context
from ..selfplay.samples import Batch

Outputs = dict[str, Tensor]
ILLEGAL_LOGIT = -1e4


class TorchForward:
    """Runs any network on a batch, and leaves all its gradients to torch."""

    def __init__(self, network: Network, device: str) -> None:
        self._network = network
        self._device = device
        self._hidden: list[Tensor] = []
        if isinstance(network.trunk, MlpTrunk):
            for layer in network.trunk.layers:
                layer.register_forward_pre_hook(lambda _, inputs: self._hidden.append(*inputs))

    def __call__(self, batch: Batch, _context: Context) -> Outputs:
        network = self._network
        inputs = torch.from_numpy(network.layout.encode(batch.positions)).to(self._device)
        actions = torch.from_numpy(batch.actions).to(self._device).long()
        self._hidden.clear()
        half_precision = inputs.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16, enabled=half_precision):
            features = network.trunk(inputs).float()

        def legal_logits(side: int, rows: np.ndarray) -> Outputs:
            head, first = (
                (network.goat_policy, 0) if side == GOAT else (network.tiger_policy, network.placements)
            )
            chosen = torch.from_numpy(rows).to(self._device)
            logits = head(features.index_select(0, chosen))
            return {"policy": logits.gather(1, (actions[chosen] - first).clamp(min=0))}

        policy = by_side(batch, legal_logits)["policy"].masked_fill(actions < 0, ILLEGAL_LOGIT)
        return {"policy": policy, **value_heads(network, features)}

    def density(self) -> Tensor | float:
        """A smooth stand-in for the share of an `mlp`'s units that the last batch made active.

        Unlike an L1 penalty, it cannot be lowered by shrinking all the units.
        """
        if not self._hidden:
            return 0.0
        units = torch.stack(
            [layer[::2].transpose(0, 1) for layer in self._hidden]
        ).float()  # layer, part, row, unit
        return (units.mean(dim=(1, 3)).square() / (units.square().mean(dim=(1, 3)) + 1e-8)).mean()


def value_heads(network: Network, features: Tensor) -> Outputs:
    """The outputs of every head but the policy."""
    auxiliary = {name: head(features) for name, head in network.heads.items()}
    return {"value": network.outcome(features), "delay": network.delay(features)[:, 0], **auxiliary}


def by_side(batch: Batch, outputs_of: Callable[[int, np.ndarray], Outputs]) -> Outputs:
    """Call `outputs_of(side, rows)` for each side to move, and put the answers in the batch's order."""
    rows = {side: np.flatnonzero(batch.positions[:, TURN] == side) for side in (GOAT, TIGER)}
    parts = [outputs_of(side, own) for side, own in rows.items() if len(own)]
    order = torch.from_numpy(np.concatenate(list(rows.values())).argsort()).to(parts[0]["policy"].device)
    return {name: torch.cat([part[name] for part in parts]).index_select(0, order) for name in parts[0]}
