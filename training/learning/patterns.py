"""Training a pattern network: through its kernels on a CPU, and in torch on a GPU.

A batch touches few of a table's rows, so the tables have no torch optimiser. The backward pass updates them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...agents.network import Network
from ...agents.patterns.backward import Adagrad
from ...agents.patterns.forward import WEIGHT_NAMES, Activations, PatternWeights, find_entries
from ...agents.patterns.layout import SYMMETRY_BITS, TOP_WIDTH, pattern_layout
from ...env.board import MAX_MOVES
from ...support.lanes import aligned
from ..context import Context
from ..selfplay.samples import Batch
from .forward import ILLEGAL_LOGIT, Outputs, torch_forward, value_heads
from .losses import DELAY_WEIGHT, outcome_targets
from .optimizers import scheduled_share
from .pattern_kernels import (
    CURVES,
    CompiledLoss,
    Step,
    backward_batch,
    forward_batch,
    learn_policies,
    learn_values,
)

_EPSILON = 1e-4  # Adagrad's, on the scale of one sample's squared gradient, before the batch's mean
_SHARDS_A_THREAD = 2  # with more, the policy learns in a second thread, which changes no weight


def _adagrad_numbers(context: Context) -> tuple[float, float, float]:
    """The rate, the leak and the epsilon of `Adagrad`."""
    settings = context.config.learner
    rate = settings.table_rate * scheduled_share(settings.schedule, context.progress)
    return rate, 1 - 1 / settings.table_memory, _EPSILON / settings.batch_size**2


class TorchPatterns:
    """Takes batches through a pattern network's torch module, on any device.

    A row takes one step of `Adagrad` for the whole batch. Its accumulator leaks once for each use, as in the
    kernels, so the settings mean the same at any batch size.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        tables = [network.get_parameter(name) for name in WEIGHT_NAMES[:2]]
        self.squares = tables[0].new_zeros(2, len(tables[0]))
        network.trunk.register_forward_pre_hook(self._count_uses)
        for table, squares in zip(tables, self.squares, strict=True):
            if table.requires_grad:
                table.register_post_accumulate_grad_hook(partial(self._update, squares))

    def __call__(self, batch: Batch, context: Context) -> Outputs:
        self._numbers = _adagrad_numbers(context)
        return torch_forward(self._network, batch, context)

    def _count_uses(self, trunk: Any, inputs: tuple[Tensor]) -> None:
        rows = trunk.look_up(*inputs)[0] // 2**SYMMETRY_BITS
        self._uses = rows.flatten().bincount(minlength=self.squares.shape[1])

    def _update(self, squares: Tensor, table: Any) -> None:
        rate, leak, epsilon = self._numbers
        squares.mul_(leak**self._uses).add_(table.grad.square().mean(dim=1))
        table.addcdiv_(table.grad, (squares + epsilon).sqrt()[:, None], value=-rate)
        table.grad = None


class CompiledPatterns:
    """Takes batches through a pattern network's kernels."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._layout = pattern_layout(network.layout.rules, network.settings.width)
        parameters = [network.get_parameter(name) for name in WEIGHT_NAMES]
        for table in parameters[:2]:
            table.requires_grad_(False).data = torch.from_numpy(aligned(table.detach().numpy()))
        self._dense = parameters[2:]
        self._weights = PatternWeights(*(parameter.detach().numpy() for parameter in parameters))
        self.squares = torch.zeros(2, len(self._weights.value_table))
        """Adagrad's accumulator for each row of each table."""
        self._buffers = [Activations.allocate(self._layout, self._weights, 0)] * 2

    def __call__(self, batch: Batch, context: Context) -> Outputs:
        """The outputs, as part of torch's graph."""
        logits, features = _Kernels.apply(self._begin(batch, context), batch, *self._dense[:-4])
        return {"policy": logits, **value_heads(self._network, features)}

    def learn(self, batch: Batch, context: Context) -> np.ndarray:
        """Do what `default_loss` and its backward pass would. Returns the value's errors."""
        step = self._begin(batch, context)
        weights = np.float32(context.config.learner.value_weight), np.float32(DELAY_WEIGHT)
        outcomes, errors = outcome_targets(batch), np.empty(len(batch.rows), np.float32)
        # Each half has its own buffers, so that two threads never write to one cache line.
        buffers = [(np.empty(MAX_MOVES, np.float32), aligned(np.zeros(len(CURVES) + 1))) for _ in range(2)]
        of_values, of_policies = (CompiledLoss(outcomes, *weights, *own, errors) for own in buffers)
        if (context.config.selfplay.shards or 1) > _SHARDS_A_THREAD:
            with ThreadPoolExecutor(1) as thread:
                policies = thread.submit(learn_policies, step, batch, of_policies)
                learn_values(step, batch, of_values)
                policies.result()
        else:
            learn_policies(step, batch, of_policies)
            learn_values(step, batch, of_values)
        for parameter, gradient in zip(self._dense, step.gradients[2:], strict=True):
            parameter.grad = torch.from_numpy(gradient)
        sums = of_values.sums + of_policies.sums
        sums[3:] /= max(sums[-1], 1)  # the last sum counts the rows whose entropies were added
        for name, value in zip(CURVES, sums, strict=False):
            context.log(f"loss/{name}", value)
        return errors

    def _begin(self, batch: Batch, context: Context) -> Step:
        layout, weights, count = self._layout, self._weights, len(batch.rows)
        if len(self._buffers[0].tops) < count:
            self._buffers = [Activations.allocate(layout, weights, count) for _ in range(2)]
        found, deltas = self._buffers
        find_entries(layout, batch.positions, found, count)
        order = np.argsort(found.tops[:count].astype(np.uint8), kind="stable")
        numbers, squares = np.array(_adagrad_numbers(context), np.float32), self.squares.numpy()
        for_values = Adagrad(weights.value_table, squares[0], *numbers)
        for_policy = Adagrad(weights.policy_table, squares[1], *numbers)
        gradients = PatternWeights(*weights[:2], *(torch.zeros_like(dense).numpy() for dense in self._dense))
        return Step(layout, weights, gradients, for_values, for_policy, found, deltas, order)


class _Kernels(torch.autograd.Function):
    """Makes the compiled passes one node of torch's graph, from weights to logits and features."""

    @staticmethod
    def forward(node: Any, step: Step, batch: Batch, *_weights: Tensor) -> tuple[Tensor, Tensor]:
        node.step, node.batch = step, batch
        logits = np.full(batch.actions.shape, ILLEGAL_LOGIT, np.float32)
        forward_batch(step, batch, logits)
        return torch.from_numpy(logits), torch.tensor(step.found.value_units[: len(logits), -TOP_WIDTH:])

    @staticmethod
    def backward(node: Any, logit_gradients: Tensor, feature_gradients: Tensor) -> tuple[Tensor | None, ...]:
        node.step.deltas.value_units[: len(feature_gradients), -TOP_WIDTH:] = feature_gradients.numpy()
        backward_batch(node.step, node.batch, logit_gradients.contiguous().numpy())
        return None, None, *map(torch.from_numpy, node.step.gradients[2:-4])
