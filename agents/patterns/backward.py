"""The compiled backward pass of a pattern network for one position, and the update of its tables' rows."""

import math
from typing import NamedTuple

import numpy as np

from ...support.compiled import lowest_point, subkernel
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
from .forward import SYMMETRY_MASK, PatternWeights, active_units, policy_row
from .layout import SYMMETRY_BITS, TILE, TOP_WIDTH, PatternLayout

_ONE = np.float32(1)


class Adagrad(NamedTuple):
    """A table's optimiser, with one leaky accumulator a row. For a row w with gradient g:

    squares = leak * squares + mean(g^2);  w -= rate * g / sqrt(squares + epsilon)
    """

    table: np.ndarray
    squares: np.ndarray
    rate: np.float32
    leak: np.float32
    epsilon: np.float32


@subkernel
def value_backward(
    weights: PatternWeights, gradients: PatternWeights, top: int, units: np.ndarray, deltas: np.ndarray
) -> None:
    """Backpropagate the last TOP_WIDTH `deltas` to the top's weights and the table's units."""
    matrix, matrix_gradient = weights.top_weights[top], gradients.top_weights[top]
    bias_gradient, width = gradients.top_biases[top], weights.value_table.shape[1]
    for outputs in range(len(units) - TOP_WIDTH, width - 1, -TOP_WIDTH):
        delta = where_positive(read_32(units, outputs), read_32(deltas, outputs))
        write(
            bias_gradient, outputs - width, multiply_add(_ONE, delta, read_32(bias_gradient, outputs - width))
        )
        for first in range(0 if outputs == width else outputs - TOP_WIDTH, outputs, TILE):
            active = active_units(units, first, outputs)
            while active:
                unit = np.uint64(first + lowest_point(active))
                start = np.int64(unit) * TOP_WIDTH
                write(
                    matrix_gradient, start, multiply_add(units[unit], delta, read_32(matrix_gradient, start))
                )
                deltas[unit] = total(multiply(read_32(matrix, start), delta))
                active &= active - 1
    for first in range(0, width, TILE):
        write(deltas, first, where_positive(read_64(units, first), read_64(deltas, first)))


@subkernel
def policy_backward(
    layout: PatternLayout,
    weights: PatternWeights,
    gradients: PatternWeights,
    top: int,
    units: np.ndarray,
    deltas: np.ndarray,
    actions: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Backpropagate `errors`, the logits' gradients, to the head's weights and the table's units."""
    for first in range(0, len(units), TILE):
        active = read_64(units, first)
        delta = multiply_add(-_ONE, active, active)
        for index, action in enumerate(actions):
            vector = policy_row(layout, weights, top, action)[0]
            vector_gradient, bias_gradient = policy_row(layout, gradients, top, action)
            delta = multiply_add(errors[index], read_64(vector, first), delta)
            write(
                vector_gradient, first, multiply_add(errors[index], active, read_64(vector_gradient, first))
            )
            bias_gradient[0] += errors[index] * np.float32(first == 0)
        write(deltas, first, where_positive(active, delta))


@subkernel
def update_rows(layout: PatternLayout, adagrad: Adagrad, entries: np.ndarray, deltas: np.ndarray) -> None:
    """Take a step on the row of each of a position's `entries`, with the gradient of its units."""
    table, squares, orders = adagrad.table, adagrad.squares, layout.inverse_orders
    width = table.shape[1]
    square = np.float32(0)
    for first in range(0, width, TILE):
        square += total(multiply(read_64(deltas, first), read_64(deltas, first))) / np.float32(width)
    for entry in entries:
        row, symmetry = np.uint64(entry >> SYMMETRY_BITS), np.int64(entry & SYMMETRY_MASK)
        squares[row] = adagrad.leak * squares[row] + square
        step = -adagrad.rate / math.sqrt(squares[row] + adagrad.epsilon)
        for first in range(0, width, TILE):
            gradient = read_blocks(deltas, 0, orders, symmetry * orders.shape[1] + first // BLOCK)
            start = np.int64(row) * width + first
            write(table, start, multiply_add(step, gradient, read_64(table, start)))
