"""Training a pattern network: compiled kernels below its value's heads, and row-wise Adagrad for its tables."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...agents.network import Network
from ...agents.patterns.backward import adagrad_rows, backward_batch, forward_batch
from ...agents.patterns.forward import WEIGHT_NAMES, Activations, PatternWeights, find_entries
from ...agents.patterns.layout import TOP_WIDTH, pattern_layout
from ..selfplay.samples import Batch
from .forward import ILLEGAL_LOGIT, Outputs, value_heads

_EPSILON = 1e-4  # beside the squared gradient of one sample's own loss


class PatternForward:
    """Runs a pattern network on a batch. After the backward pass, `update_tables` takes the tables' step.

    A batch touches few of a table's rows, so the tables get no dense gradient, and no torch optimiser.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._layout = pattern_layout(network.layout.rules, network.settings.width)
        self._parameters = [network.get_parameter(name) for name in WEIGHT_NAMES]
        self._weights = PatternWeights(*(parameter.detach().numpy() for parameter in self._parameters))
        for table in self._parameters[:2]:
            table.requires_grad_(False)
        self.squares = np.zeros((2, len(self._weights.value_table)), np.float32)
        """Adagrad's accumulator for each row of each table."""
        self._found = self._deltas = Activations.allocate(self._layout, self._weights, 0)
        self._rows = 0  # of the last batch whose gradients are still to be applied

    def __call__(self, batch: Batch) -> Outputs:
        logits, features = _Kernels.apply(self, batch, *self._parameters[2:])
        return {"policy": logits, **value_heads(self._network, features)}

    def update_tables(self, rate: float, memory: float, batch_size: int) -> None:
        """One Adagrad step for each sample of the last batch, on each row that it read."""
        layout, weights, deltas = self._layout, self._weights, self._deltas
        entries, self._rows = self._found.entries[: self._rows], 0
        epsilon = _EPSILON / batch_size**2  # the loss is a mean
        for table, squares, count, units in (
            (weights.value_table, self.squares[0], entries.shape[1], deltas.value_units),
            (weights.policy_table, self.squares[1], layout.policy_entries, deltas.policy_units),
        ):
            adagrad_rows(table, squares, layout.inverse_orders, entries, count, units, rate, 1 - 1 / memory, epsilon)

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        layout, count = self._layout, len(batch.positions)
        if len(self._found.tops) < count:
            self._found, self._deltas = (Activations.allocate(layout, self._weights, count) for _ in range(2))
        find_entries(layout, batch.positions, self._found, count)
        # Positions that share a top go through it together, while its weights are in the cache.
        self._order = np.argsort(self._found.tops[:count].astype(np.uint8), kind="stable")
        logits = np.full(batch.actions.shape, ILLEGAL_LOGIT, np.float32)
        forward_batch(layout, self._weights, self._found, self._order, batch.actions, batch.move_counts, logits)
        return torch.from_numpy(logits), torch.from_numpy(self._found.value_units[:count, -TOP_WIDTH:].copy())

    def _backward(self, batch: Batch, logit_gradients: Tensor, feature_gradients: Tensor) -> list[Tensor]:
        self._rows, deltas = len(batch.positions), self._deltas
        deltas.value_units[:] = deltas.policy_units[:] = 0
        deltas.value_units[: self._rows, -TOP_WIDTH:] = feature_gradients.numpy()
        dense = [torch.zeros_like(parameter) for parameter in self._parameters[2:]]
        gradients = PatternWeights(*self._weights[:2], *(gradient.numpy() for gradient in dense))
        moves = batch.actions, batch.move_counts, logit_gradients.contiguous().numpy()
        backward_batch(self._layout, self._weights, gradients, self._found, deltas, self._order, *moves)
        return dense


class _Kernels(torch.autograd.Function):
    """Makes the compiled passes one node of torch's graph, from the weights to the logits and the features."""

    @staticmethod
    def forward(node: Any, owner: PatternForward, batch: Batch, *_weights: Tensor) -> tuple[Tensor, Tensor]:
        node.owner, node.batch = owner, batch
        return owner._forward(batch)

    @staticmethod
    def backward(node: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *node.owner._backward(node.batch, *gradients)
