"""Evaluating leaves with torch, for any architecture."""

import numpy as np
import torch

from .network import Network
from .tree import Leaves


class TorchEvaluator:
    def __init__(self, network: Network, device: str = "cpu") -> None:
        self._network, self._device = network.to(device).eval(), device

    def evaluate(self, leaves: Leaves, count: int) -> None:
        inputs = torch.from_numpy(self._network.layout.encode(leaves.positions[:count]))
        with torch.inference_mode():
            logits, outcome_logits = self._network(inputs.to(self._device))
        moves = leaves.action_counts[:count].max()
        leaves.logits[:count, :moves] = np.take_along_axis(
            logits.cpu().numpy(), leaves.actions[:count, :moves], 1
        )
        leaves.outcome_logits[:count] = outcome_logits.cpu().numpy()
