"""The compiled forward pass of a pattern network. It is tested against the torch module in `module`."""

from typing import NamedTuple

import numpy as np

from ...env.kernels import CAPTURED, GOATS, IN_HAND, TIGER, TIGERS, TURN
from ...support.compiled import inline, lowest_point, subkernel
from ...support.lanes import (
    BLOCK,
    LINE_BYTES,
    add,
    aligned,
    as_floats,
    multiply,
    multiply_add,
    positive_bits,
    prefetch,
    read,
    read_32,
    read_64,
    read_blocks,
    total,
    where_positive,
    write,
)
from .layout import SYMMETRY_BITS, TILE, TOP_WIDTH, WINDOWS_A_VECTOR, PatternLayout

SYMMETRY_MASK = (1 << SYMMETRY_BITS) - 1


class PatternWeights(NamedTuple):
    """A pattern network's weights, or their gradients. `pattern_shapes` has the shapes."""

    value_table: np.ndarray
    policy_table: np.ndarray
    top_weights: np.ndarray
    top_biases: np.ndarray
    goat_weights: np.ndarray
    goat_biases: np.ndarray
    tiger_weights: np.ndarray
    tiger_biases: np.ndarray
    outcome_weights: np.ndarray
    outcome_biases: np.ndarray
    delay_weights: np.ndarray
    delay_biases: np.ndarray


WEIGHT_NAMES = (
    *(f"trunk.{name}" for name in PatternWeights._fields[:4]),
    *(
        f"{head}.{kind}"
        for head in ("goat_policy", "tiger_policy", "outcome", "delay")
        for kind in ("weight", "bias")
    ),
)
"""The module's name for each field of `PatternWeights`."""


class Activations(NamedTuple):
    """What the forward pass works out for each position of a batch."""

    entries: np.ndarray  # (n, windows + 1) uint32: of the counts, and then of each window's pattern
    tops: np.ndarray  # (n,) uint32
    value_units: np.ndarray  # (n, width + layers * TOP_WIDTH) float32: the table's units, then each layer's
    policy_units: np.ndarray  # (n, width) float32
    patterns: np.ndarray  # scratch: an int16 for each window

    @staticmethod
    def allocate(layout: PatternLayout, weights: PatternWeights, rows: int) -> "Activations":
        width = weights.value_table.shape[1]
        return Activations(
            entries=np.empty((rows, len(layout.first_patterns) + 1), np.uint32),
            tops=np.empty(rows, np.uint32),
            value_units=aligned(np.zeros((rows, width + weights.top_biases.shape[1]), np.float32)),
            policy_units=aligned(np.zeros((rows, width), np.float32)),
            patterns=np.empty(layout.digits.shape[2], np.int16),
        )


@inline
def find_entries(layout: PatternLayout, positions: np.ndarray, found: Activations, count: int) -> None:
    """Look up the entries and the top of each of the first `count` positions."""
    digits, stride = layout.digits, layout.digits.shape[2]
    for row in range(count):
        position = positions[row]
        tigers, goats = np.int64(position[TIGERS]), np.int64(position[GOATS])
        for first in range(0, stride, WINDOWS_A_VECTOR):
            by_tigers = by_goats = read(digits, first)  # an empty byte adds nothing
            for byte in range(4):
                by_tigers = add(
                    by_tigers, read(digits, (256 * byte + (tigers >> 8 * byte & 255)) * stride + first)
                )
                by_goats = add(
                    by_goats, read(digits, (256 * byte + (goats >> 8 * byte & 255)) * stride + first)
                )
            write(found.patterns, first, add(add(by_tigers, by_tigers), by_goats))
        counts = position[IN_HAND], position[CAPTURED], position[TURN]
        entries = found.entries[row]
        entries[0], found.tops[row] = layout.count_entries[counts], layout.tops[counts]
        for window, first_pattern in enumerate(layout.first_patterns):
            entries[window + 1] = layout.entries[first_pattern + np.uint16(found.patterns[window])]


@subkernel
def prefetch_rows(table: np.ndarray, entries: np.ndarray) -> None:
    for entry in entries:
        start = np.int64(entry >> SYMMETRY_BITS) * table.shape[1]
        for offset in range(0, table.shape[1], LINE_BYTES // table.itemsize):
            prefetch(table, start + offset)


@subkernel
def _read_row(table: np.ndarray, orders: np.ndarray, entry: int, first_block: int) -> np.ndarray:
    row, symmetry = np.int64(entry >> SYMMETRY_BITS), np.int64(entry & SYMMETRY_MASK)
    return read_blocks(table, row * table.shape[1], orders, symmetry * orders.shape[1] + first_block)


@subkernel
def _add_rows(table: np.ndarray, orders: np.ndarray, entries: np.ndarray, units: np.ndarray) -> None:
    """Set `units` to the ReLU of the sum of the entries' rows. The table is float32 or int16."""
    units_a_block = LINE_BYTES // 2 // table.itemsize
    for block in range(0, orders.shape[1], BLOCK):
        sums = _read_row(table, orders, entries[0], block)
        for entry in entries[1:]:
            sums = add(sums, _read_row(table, orders, entry, block))
        floats = as_floats(sums)
        write(units, block * units_a_block, where_positive(floats, floats))


@subkernel
def active_units(units: np.ndarray, first: int, end: int) -> int:
    """A bit for each of up to 64 units from `first` that is above zero."""
    active = positive_bits(read_32(units, first))
    if end - first >= TILE:
        active |= positive_bits(read_32(units, first + TOP_WIDTH)) << TOP_WIDTH
    return active


@subkernel
def value_forward(
    layout: PatternLayout, weights: PatternWeights, entries: np.ndarray, top: int, units: np.ndarray
) -> None:
    """Fill a position's value `units`. The layers skip the inputs that the ReLU has made zero."""
    _add_rows(weights.value_table, layout.orders, entries, units)
    matrix, biases = weights.top_weights[top], weights.top_biases[top]
    inputs, width = 0, weights.value_table.shape[1]
    for outputs in range(width, len(units), TOP_WIDTH):
        sums = read_32(biases, outputs - width)
        # A second sum, from zero. The two take turns, so that their additions overlap.
        others = multiply_add(np.float32(-1), sums, sums)
        for first in range(inputs, outputs, TILE):
            active = active_units(units, first, outputs)
            while active:
                unit = np.uint64(first + lowest_point(active))  # an unsigned index needs no test for wrapping
                weights_of_unit = read_32(matrix, np.int64(unit) * TOP_WIDTH)
                sums, others = others, multiply_add(units[unit], weights_of_unit, sums)
                active &= active - 1
        sums = add(sums, others)
        write(units, outputs, where_positive(sums, sums))
        inputs = outputs


@subkernel
def outcome_forward(weights: PatternWeights, units: np.ndarray, outputs: np.ndarray) -> None:
    """From a position's value `units`, write the logits of a win, a draw and a loss, and then the delay."""
    features = read_32(units, len(units) - TOP_WIDTH)
    for output in range(3):
        product = multiply(features, read_32(weights.outcome_weights, output * TOP_WIDTH))
        outputs[output] = total(product) + weights.outcome_biases[output]
    outputs[3] = total(multiply(features, read_32(weights.delay_weights, 0))) + weights.delay_biases[0]


@subkernel
def policy_row(
    layout: PatternLayout, weights: PatternWeights, top: int, action: int
) -> tuple[np.ndarray, ...]:
    """The weights of an action's logit, and its bias as an array of one. A top's lowest bit is its side."""
    if top & 1 == TIGER:
        action -= layout.placements
        return weights.tiger_weights[action], weights.tiger_biases[action:]
    return weights.goat_weights[action], weights.goat_biases[action:]


@subkernel
def policy_forward(
    layout: PatternLayout,
    weights: PatternWeights,
    entries: np.ndarray,
    top: int,
    units: np.ndarray,
    actions: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Fill a position's policy `units`, and the `logits` of its `actions`."""
    _add_rows(weights.policy_table, layout.orders, entries[: layout.policy_entries], units)
    for index, action in enumerate(actions):
        vector, bias = policy_row(layout, weights, top, action)
        logit = bias[0]
        for first in range(0, len(units), TILE):
            logit += total(multiply(read_64(units, first), read_64(vector, first)))
        logits[index] = logit
