"""Compiled inference for the `mlp` architecture, which skips what a dense product multiplies by zero.

Most inputs are 0, so are most units after a ReLU, and few actions are legal. Each position is computed on
its own, so a result does not depend on its batch. With int16 weights, a layer's inputs are scaled afresh for
each position to add up to FULL_SCALE, so no network and no position can overflow a sum.
"""

import numpy as np

from ...env.kernels import TURN, GameBatch
from ...env.rules import Rules
from ...support.compiled import kernel, lowest_point, subkernel
from ...support.lanes import (
    FLOAT_LANES,
    multiply_add,
    positive_bits,
    read,
    spread,
    total,
    where_positive,
    write,
)
from ..features import encode_rows
from ..mlp_weights import Weights
from ..search.base import Evaluator
from ..search.memory import Forest, Leaves
from ..search.simulation import back_up, select
from ..settings import NetworkSettings
from .packing import FULL_SCALE, PRODUCT_SHIFT, ROWS, TILE_LINES, PackedMlp, pack_mlp

_ZERO = np.float32(0)
_LEAST_TOTAL = np.float32(1e-20)


class SparseMlp(Evaluator):
    """Evaluates an `mlp` on the CPU, without torch."""

    def __init__(self, rules: Rules, settings: NetworkSettings, weights: Weights, precision: str) -> None:
        self._tables = np.array([rules.tables])  # see Forest
        self._network = pack_mlp(rules, settings, weights, precision)

    def evaluate(self, leaves: Leaves, count: int) -> None:
        _evaluate(self._tables, self._network, leaves, count)

    def run_mcts(self, games: GameBatch, forest: Forest, leaves: Leaves) -> None:
        _run_mcts(self._network, games, forest, leaves)


@kernel
def _run_mcts(network: PackedMlp, games: GameBatch, forest: Forest, leaves: Leaves) -> None:
    """A few games at a time, so that their graphs stay in the processor's cache."""
    for first in range(0, len(games.ply), ROWS):
        end = min(first + ROWS, len(games.ply))
        while True:
            waiting = select(games, forest, leaves, first, end)
            if waiting == 0:
                break
            _evaluate(forest.tables, network, leaves, waiting)
            back_up(forest, leaves, waiting)


@subkernel
def _relu(units: np.ndarray, offset: int) -> np.ndarray:
    line = read(units, offset)
    return where_positive(line, line)


@subkernel
def _list_bits(network: PackedMlp, count: int, first: int, bits: int) -> int:
    while bits:
        network.active[np.uint64(count)] = first + lowest_point(bits)
        count += 1
        bits &= bits - 1
    return count


@subkernel
def _take_inputs(network: PackedMlp, row: int) -> tuple[int, np.float32]:
    """Set `active` and `factors` for the stem. Returns their count, and the factors' scale."""
    count = 0
    for word in range(network.words.shape[1]):
        count = _list_bits(network, count, 64 * word, network.words[row, word])
    strength = _LEAST_TOTAL
    for bit in network.active[:count]:
        strength += network.scales[0, bit]
    scale = np.float32(FULL_SCALE) / strength
    for bit in network.active[:count]:
        network.factors[bit] = network.scales[0, bit] * scale
    return count, scale


@subkernel
def _take_units(network: PackedMlp, layer: int, units: np.ndarray) -> tuple[int, np.float32]:
    """The same for a hidden layer, whose inputs are `units` after a ReLU."""
    scales = network.scales[layer]
    count = 0
    strength = spread(_ZERO)
    for first in range(0, len(units), 64):
        bits = 0
        for lane in range(0, 64, FLOAT_LANES):
            rectified, weight = _relu(units, first + lane), read(scales, first + lane)
            write(network.strengths, first + lane, multiply_add(rectified, weight, spread(_ZERO)))
            strength = multiply_add(rectified, weight, strength)
            bits |= positive_bits(rectified) << lane
        count = _list_bits(network, count, first, bits)
    scale = np.float32(FULL_SCALE) / (total(strength) + _LEAST_TOTAL)
    for unit in range(len(units)):
        network.factors[unit] = network.strengths[unit] * scale
    return count, scale


@subkernel
def _add_up(network: PackedMlp, layer: int, count: int) -> None:
    """Each active input's weights times its factor, into `sums`."""
    lines, tiles = network.lines, network.places.shape[1]
    lanes = len(network.sums) // (tiles * TILE_LINES)
    for tile in range(tiles):
        places = network.places[layer, tile]
        first = second = third = fourth = spread(network.rounding[count])
        for index in range(count):
            unit = np.uint64(network.active[np.uint64(index)])  # unsigned indices need no test for wrapping
            factor, place = spread(network.factors[unit]), unit * np.uint64(TILE_LINES)
            first = multiply_add(factor, read(lines, places[place]), first)
            second = multiply_add(factor, read(lines, places[place + np.uint64(1)]), second)
            third = multiply_add(factor, read(lines, places[place + np.uint64(2)]), third)
            fourth = multiply_add(factor, read(lines, places[place + np.uint64(3)]), fourth)
        offset = tile * TILE_LINES * lanes
        write(network.sums, offset, first)
        write(network.sums, offset + lanes, second)
        write(network.sums, offset + 2 * lanes, third)
        write(network.sums, offset + 3 * lanes, fourth)


@subkernel
def _layer(network: PackedMlp, layer: int, row: int) -> None:
    """An odd layer reads the stream and starts a block; the next one adds the block to the stream."""
    if layer == 0:
        count, scale = _take_inputs(network, row)
    else:
        count, scale = _take_units(network, layer, network.units[1 - layer % 2, row])
    _add_up(network, layer, count)
    outputs, biases = network.units[layer % 2, row], network.biases[layer]
    step = np.float32(PRODUCT_SHIFT / FULL_SCALE) / scale
    if layer > 0 and layer % 2 == 0:
        for unit in range(len(outputs)):
            outputs[unit] += biases[unit] + step * np.float32(network.sums[unit])
    else:
        for unit in range(len(outputs)):
            outputs[unit] = biases[unit] + step * np.float32(network.sums[unit])


@subkernel
def _head(network: PackedMlp, features: np.ndarray, output: int) -> float:
    places = network.head_places[output]
    even = odd = spread(_ZERO)  # two chains of additions overlap
    for line in range(0, len(places), 2):
        offset = line * FLOAT_LANES
        even = multiply_add(read(features, offset), read(network.head_lines, places[line]), even)
        odd = multiply_add(
            read(features, offset + FLOAT_LANES), read(network.head_lines, places[line + 1]), odd
        )
    return total(multiply_add(even, spread(np.float32(1)), odd)) + network.head_biases[output]


@kernel
def _evaluate(rules: np.ndarray, network: PackedMlp, leaves: Leaves, count: int) -> None:
    tables = rules[0]
    for first in range(0, count, ROWS):
        rows = min(ROWS, count - first)
        encode_rows(tables, leaves.positions[first : first + rows], network.words)
        for layer in range(len(network.biases)):
            for row in range(rows):
                _layer(network, layer, row)
        for row in range(rows):
            leaf, features = first + row, network.units[0, row]
            for offset in range(0, len(features), FLOAT_LANES):
                write(features, offset, _relu(features, offset))
            policy = leaves.positions[leaf, TURN] * tables.actions
            for index in range(leaves.action_counts[leaf]):
                leaves.logits[leaf, index] = _head(network, features, policy + leaves.actions[leaf, index])
            for index in range(leaves.outcomes.shape[1]):
                leaves.outcomes[leaf, index] = _head(network, features, 2 * tables.actions + index)
