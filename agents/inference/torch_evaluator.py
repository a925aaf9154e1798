"""Evaluating leaves with torch: any architecture, on any device."""

import torch

from ..network import Model
from ..search.base import Evaluator
from ..search.memory import Leaves


class TorchEvaluator(Evaluator):
    def __init__(self, network: Model, device: str) -> None:
        self._network = network.to(device).eval()
        self._device = device

    @torch.no_grad()
    def evaluate(self, leaves: Leaves, count: int) -> None:
        inputs = torch.from_numpy(self._network.layout.encode(leaves.positions[:count])).to(self._device)
        actions = torch.from_numpy(leaves.actions[:count]).to(self._device).long()
        logits, outcomes = self._network.for_search(inputs)
        leaves.logits[:count] = logits.gather(1, actions).cpu().numpy()
        leaves.outcomes[:count] = outcomes.cpu().numpy()
