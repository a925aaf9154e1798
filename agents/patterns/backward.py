"""The kernels that train a pattern network: a batch's forward pass, its gradients, and the tables' update."""

import math

import numpy as np

from ...support.compiled import kernel, lowest_point, part
from ...support.lanes import (
    BLOCK,
    multiply,
    multiply_add,
    read_32,
    read_64,
    read_blocks,
    total,
    where_positive,
    write,
)
from .forward import (
    SYMMETRY_MASK,
    Activations,
    PatternWeights,
    active_units,
    policy_forward,
    policy_row,
    prefetch_rows,
    value_forward,
)
from .layout import SYMMETRY_BITS, TILE, TOP_WIDTH, PatternLayout

_ROWS_AHEAD = 4  # a table's rows are fetched this many positions before they are needed
_ONE = np.float32(1)


@part
def _prefetch_ahead(table: np.ndarray, entries: np.ndarray, order: np.ndarray, index: int, count: int) -> None:
    if index + _ROWS_AHEAD < len(order):
        prefetch_rows(table, entries[order[index + _ROWS_AHEAD], 1:count])


@kernel
def forward_batch(
    layout: PatternLayout,
    weights: PatternWeights,
    found: Activations,
    order: np.ndarray,
    actions: np.ndarray,
    move_counts: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Fill the units of the positions whose entries are `found`, in `order`, and their actions' logits."""
    for index, row in enumerate(order):
        _prefetch_ahead(weights.value_table, found.entries, order, index, layout.policy_entries)
        _prefetch_ahead(weights.policy_table, found.entries, order, index, layout.policy_entries)
        value_forward(layout, weights, found, row)
        policy_forward(layout, weights, found, row, actions[row, : move_counts[row]], logits[row])


@part
def _value_backward(
    weights: PatternWeights, gradients: PatternWeights, top: int, units: np.ndarray, deltas: np.ndarray
) -> None:
    """Carry the gradient in the last layer's `deltas` down to the table's units. The others start at zero."""
    matrix, matrix_gradient = weights.top_weights[top], gradients.top_weights[top]
    bias_gradient, width = gradients.top_biases[top], weights.value_table.shape[1]
    for outputs in range(len(units) - TOP_WIDTH, width - 1, -TOP_WIDTH):
        delta = where_positive(read_32(units, outputs), read_32(deltas, outputs))
        write(bias_gradient, outputs - width, multiply_add(_ONE, delta, read_32(bias_gradient, outputs - width)))
        for first in range(0 if outputs == width else outputs - TOP_WIDTH, outputs, TILE):
            active = active_units(units, first, outputs)
            while active:
                unit = np.uint64(first + lowest_point(active))
                start = np.int64(unit) * TOP_WIDTH
                write(matrix_gradient, start, multiply_add(units[unit], delta, read_32(matrix_gradient, start)))
                deltas[unit] = total(multiply(read_32(matrix, start), delta))
                active &= active - 1


@kernel
def backward_batch(
    layout: PatternLayout,
    weights: PatternWeights,
    gradients: PatternWeights,
    found: Activations,
    deltas: Activations,
    order: np.ndarray,
    actions: np.ndarray,
    move_counts: np.ndarray,
    logit_gradients: np.ndarray,
) -> None:
    """Add to the `gradients` of all but the tables. Theirs are left in `deltas`, for each position's units."""
    for row in order:
        _value_backward(weights, gradients, found.tops[row], found.value_units[row], deltas.value_units[row])
        turn = found.tops[row] & 1
        for first in range(0, found.policy_units.shape[1], TILE):
            units, delta = read_64(found.policy_units[row], first), read_64(deltas.policy_units[row], first)
            for index, action in enumerate(actions[row, : move_counts[row]]):
                error = logit_gradients[row, index]
                vector = policy_row(weights, turn, action, layout.placements)[0]
                vector_gradient, bias_gradient = policy_row(gradients, turn, action, layout.placements)
                delta = multiply_add(error, read_64(vector, first), delta)
                write(vector_gradient, first, multiply_add(error, units, read_64(vector_gradient, first)))
                if first == 0:
                    bias_gradient[0] += error
            write(deltas.policy_units[row], first, where_positive(units, delta))


@kernel
def adagrad_rows(
    table: np.ndarray,
    squares: np.ndarray,
    inverse_orders: np.ndarray,
    entries: np.ndarray,
    count: int,
    deltas: np.ndarray,
    rate: float,
    leak: float,
    epsilon: float,
) -> None:
    """Take one step for each position, on the rows of its first `count` entries, with its row of `deltas`.

    For the gradient g of a row w:  squares = leak * squares + mean(g^2);  w -= rate * g / sqrt(squares + epsilon).
    """
    width = table.shape[1]
    for position in range(len(entries)):
        if position + _ROWS_AHEAD < len(entries):
            prefetch_rows(table, entries[position + _ROWS_AHEAD, 1:count])
        delta = deltas[position]
        square = np.float32(0)
        for first in range(0, width, TILE):
            square += total(multiply(read_64(delta, first), read_64(delta, first))) / np.float32(width)
        for entry in entries[position, :count]:
            row, symmetry = np.uint64(entry >> SYMMETRY_BITS), np.int64(entry & SYMMETRY_MASK)
            squares[row] = np.float32(leak) * squares[row] + square
            step = -np.float32(rate) / math.sqrt(squares[row] + np.float32(epsilon))
            for first in range(0, width, TILE):
                gradient = read_blocks(delta, 0, inverse_orders, symmetry * inverse_orders.shape[1] + first // BLOCK)
                start = np.int64(row) * width + first
                write(table, start, multiply_add(step, gradient, read_64(table, start)))
