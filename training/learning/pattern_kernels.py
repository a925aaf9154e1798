"""The kernels that take a batch through a pattern network.

With a user's loss, torch works between `forward_batch` and `backward_batch`. The default loss is compiled
into `learn_values` and `learn_policies`, which are faster, and let each sample see the rows as the samples
before it left them. The two share no weight, so they can run side by side.
"""

import math
from typing import NamedTuple

import numpy as np

from ...agents.patterns.backward import Adagrad, policy_backward, update_rows, value_backward
from ...agents.patterns.forward import (
    Activations,
    PatternWeights,
    outcome_forward,
    policy_forward,
    prefetch_rows,
    value_forward,
)
from ...agents.patterns.layout import TOP_WIDTH, PatternLayout
from ...support.compiled import kernel, subkernel
from ...support.lanes import multiply_add, read_32, write
from ..selfplay.samples import UNKNOWN_DELAY, Batch

CURVES = ("policy", "value", "delay", "policy_entropy", "target_entropy")
_POLICY, _VALUE, _DELAY, _POLICY_ENTROPY, _TARGET_ENTROPY, _ENTROPY_ROWS = range(len(CURVES) + 1)
_ROWS_AHEAD = 2  # a table's rows are fetched this many samples before they are needed
_ROWS_AN_ENTROPY = 16


class Step(NamedTuple):
    """The weights, gradients and buffers of one gradient step."""

    layout: PatternLayout
    weights: PatternWeights
    gradients: PatternWeights  # of all but the tables, which their optimisers change at once
    value_optimizer: Adagrad
    policy_optimizer: Adagrad
    found: Activations
    deltas: Activations  # the gradient of each unit
    order: np.ndarray  # the batch's rows sorted by top (see `layout`), so that its weights stay in the cache


class CompiledLoss(NamedTuple):
    """What the kernels need of `default_loss`, and what they report."""

    outcomes: np.ndarray  # (n, 3): the targets of a win, a draw and a loss
    value_weight: np.float32
    delay_weight: np.float32
    scratch: np.ndarray  # a float32 for each move
    sums: np.ndarray  # one for each of CURVES, and the count of rows whose entropies were added
    value_errors: np.ndarray  # (n,)


@subkernel
def _prefetch(step: Step, table: np.ndarray, index: int) -> None:
    if index + _ROWS_AHEAD < len(step.order):
        row = step.order[index + _ROWS_AHEAD]
        prefetch_rows(table, step.found.entries[row, 1 : step.layout.policy_entries])


@kernel
def forward_batch(step: Step, batch: Batch, logits: np.ndarray) -> None:
    """Fill each sample's units, and its actions' `logits`."""
    layout, weights, found = step.layout, step.weights, step.found
    for index, row in enumerate(step.order):
        _prefetch(step, weights.value_table, index)
        _prefetch(step, weights.policy_table, index)
        entries, top, actions = (
            found.entries[row],
            found.tops[row],
            batch.actions[row, : batch.move_counts[row]],
        )
        value_forward(layout, weights, entries, top, found.value_units[row])
        policy_forward(layout, weights, entries, top, found.policy_units[row], actions, logits[row])


@kernel
def backward_batch(step: Step, batch: Batch, logit_gradients: np.ndarray) -> None:
    """Backpropagate from the logits and the last units in `deltas`, and update the tables."""
    layout, weights, found, deltas = step.layout, step.weights, step.found, step.deltas
    for index, row in enumerate(step.order):
        _prefetch(step, weights.value_table, index)
        _prefetch(step, weights.policy_table, index)
        entries, top, actions = (
            found.entries[row],
            found.tops[row],
            batch.actions[row, : batch.move_counts[row]],
        )
        value_backward(weights, step.gradients, top, found.value_units[row], deltas.value_units[row])
        update_rows(layout, step.value_optimizer, entries, deltas.value_units[row])
        if len(actions):
            units, delta = found.policy_units[row], deltas.policy_units[0]
            policy_backward(layout, weights, step.gradients, top, units, delta, actions, logit_gradients[row])
            update_rows(layout, step.policy_optimizer, entries[: layout.policy_entries], delta)


@subkernel
def _cross_entropy(logits: np.ndarray, targets: np.ndarray) -> np.float32:
    """Return the loss, and replace the `logits` by their softmax."""
    highest = logits[0]
    for logit in logits:
        highest = max(highest, logit)
    loss = total = np.float32(0)
    for index, logit in enumerate(logits):
        loss -= targets[index] * (logit - highest)
        logits[index] = math.exp(logit - highest)
        total += logits[index]
    for index in range(len(logits)):
        logits[index] /= total
    return loss + math.log(total)


@subkernel
def _entropy(chances: np.ndarray) -> np.float32:
    entropy = np.float32(0)
    for chance in chances:
        entropy -= chance * math.log(max(chance, np.float32(1e-20)))
    return entropy


@subkernel
def _head_backward(
    vector: np.ndarray, gradient: np.ndarray, error: float, units: np.ndarray, deltas: np.ndarray
) -> None:
    """Backpropagate one output's `error` to its weights' `gradient`, and to the last units' `deltas`."""
    last = len(units) - TOP_WIDTH
    write(gradient, 0, multiply_add(error, read_32(units, last), read_32(gradient, 0)))
    write(deltas, last, multiply_add(error, read_32(vector, 0), read_32(deltas, last)))


@subkernel
def _learn_value(step: Step, batch: Batch, row: int, loss: CompiledLoss) -> None:
    layout, weights, gradients, outputs = step.layout, step.weights, step.gradients, loss.scratch
    entries, top = step.found.entries[row], step.found.tops[row]
    units, deltas = step.found.value_units[0], step.deltas.value_units[0]
    share = batch.weights[row] / np.float32(len(batch.weights))
    value_forward(layout, weights, entries, top, units)
    outcome_forward(weights, units, outputs)
    loss.sums[_VALUE] += share * _cross_entropy(outputs[:3], loss.outcomes[row])
    loss.value_errors[row] = abs(outputs[0] - outputs[2] - batch.value[row])
    miss = (outputs[3] - batch.delay[row]) * np.float32(batch.delay[row] != UNKNOWN_DELAY)
    loss.sums[_DELAY] += share * miss * miss

    for unit in range(len(deltas) - TOP_WIDTH, len(deltas)):
        deltas[unit] = 0
    for output in range(3):
        error = share * loss.value_weight * (outputs[output] - loss.outcomes[row, output])
        _head_backward(
            weights.outcome_weights[output], gradients.outcome_weights[output], error, units, deltas
        )
        gradients.outcome_biases[output] += error
    error = share * loss.delay_weight * (miss + miss)
    _head_backward(weights.delay_weights[0], gradients.delay_weights[0], error, units, deltas)
    gradients.delay_biases[0] += error
    value_backward(weights, gradients, top, units, deltas)
    update_rows(layout, step.value_optimizer, entries, deltas)


@subkernel
def _learn_policy(step: Step, batch: Batch, row: int, loss: CompiledLoss) -> None:
    layout, count = step.layout, np.int64(batch.move_counts[row])
    entries, top = step.found.entries[row], step.found.tops[row]
    units, deltas = step.found.policy_units[0], step.deltas.policy_units[0]
    actions, targets, logits = batch.actions[row][:count], batch.policy[row][:count], loss.scratch[:count]
    share = batch.weights[row] / np.float32(len(batch.weights))
    policy_forward(layout, step.weights, entries, top, units, actions, logits)
    loss.sums[_POLICY] += share * _cross_entropy(logits, targets)
    if row % _ROWS_AN_ENTROPY == 0:
        loss.sums[_POLICY_ENTROPY] += _entropy(logits)
        loss.sums[_TARGET_ENTROPY] += _entropy(targets)
        loss.sums[_ENTROPY_ROWS] += 1

    for move in range(count):
        logits[move] = share * (logits[move] - targets[move])
    policy_backward(layout, step.weights, step.gradients, top, units, deltas, actions, logits)
    update_rows(layout, step.policy_optimizer, entries[: layout.policy_entries], deltas)


@kernel
def learn_values(step: Step, batch: Batch, loss: CompiledLoss) -> None:
    """Run both passes of the outcome's and the delay's part of `default_loss`, a sample at a time."""
    for index, row in enumerate(step.order):
        _prefetch(step, step.weights.value_table, index)
        _learn_value(step, batch, row, loss)


@kernel
def learn_policies(step: Step, batch: Batch, loss: CompiledLoss) -> None:
    """Run both passes of the policy's part of `default_loss`, a sample at a time."""
    for index, row in enumerate(step.order):
        _prefetch(step, step.weights.policy_table, index)
        if batch.move_counts[row]:
            _learn_policy(step, batch, row, loss)
