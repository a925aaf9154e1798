"""Compiled inference for the `mlp` architecture, which skips what a dense product multiplies by zero.

Most inputs are 0, so are most units after a ReLU, and few actions are legal. Each position is computed on
its own, so a result does not depend on its batch, and a batch of one is nearly as efficient as any.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...env.kernels import TURN
from ...env.rules import Rules
from ...support.compiled import inline, kernel, lowest_point
from ..features import InputLayout, encode_rows
from ..search.tree import Leaves
from ..settings import NetworkSettings
from .lanes import LANES, multiply_add, positive_bits, read, rectify, spread, total, write

_CHUNK = 64  # positions that pass through a layer together, while its weights are in the processor's cache


class _Network(NamedTuple):
    """Widths are padded with zeros to whole groups of LANES units."""

    stem: np.ndarray  # (groups, inputs, LANES)
    layers: np.ndarray  # (2 * blocks, groups, width, LANES)
    biases: np.ndarray  # (1 + 2 * blocks, width)
    heads: np.ndarray  # (2 * actions + 3, width): the goats' policy, the tigers', then win, draw, loss
    head_biases: np.ndarray
    words: np.ndarray  # scratch, (_CHUNK, input words)
    units: np.ndarray  # scratch, (2, _CHUNK, width): the residual stream, and the inside of a block
    active: np.ndarray  # scratch, (2, _CHUNK, groups): a bit for each unit above zero
    listed: np.ndarray  # scratch, (_CHUNK, width + 1): how many of a layer's inputs are active, then which


def _aligned_zeros(*shape: int) -> np.ndarray:
    """Starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


class SparseMlp:
    """An `Evaluator` for the weights of an `mlp` network. It needs no torch."""

    def __init__(self, rules: Rules, settings: NetworkSettings, weights: Mapping[str, np.ndarray]) -> None:
        layout, actions, layers = InputLayout(rules), len(rules.board.moves), 2 * settings.blocks
        groups = -(-settings.width // LANES)
        width = groups * LANES
        self._tables = np.array([rules.tables])  # see Forest
        self._network = network = _Network(
            stem=_aligned_zeros(groups, layout.size, LANES),
            layers=_aligned_zeros(layers, groups, width, LANES),
            biases=_aligned_zeros(1 + layers, width),
            heads=_aligned_zeros(2 * actions + 3, width),
            head_biases=_aligned_zeros(2 * actions + 3),
            words=np.zeros((_CHUNK, layout.words), np.int64),
            units=_aligned_zeros(2, _CHUNK, width),
            active=np.zeros((2, _CHUNK, groups), np.int64),
            listed=np.zeros((_CHUNK, width + 1), np.uint16),
        )
        names = ["trunk.stem", *(f"trunk.layers.{layer}" for layer in range(layers))]
        for name, packed, bias in zip(names, [network.stem, *network.layers], network.biases, strict=True):
            bias[: settings.width] = weights[f"{name}.bias"]
            for group in range(groups):
                part = weights[f"{name}.weight"][group * LANES : (group + 1) * LANES].T
                packed[group, : part.shape[0], : part.shape[1]] = part
        firsts = {"goat_policy": 0, "tiger_policy": actions + rules.board.points, "outcome": 2 * actions}
        for name, first in firsts.items():
            rows = slice(first, first + len(weights[f"{name}.bias"]))
            network.heads[rows, : settings.width] = weights[f"{name}.weight"]
            network.head_biases[rows] = weights[f"{name}.bias"]

    def evaluate(self, leaves: Leaves, count: int) -> None:
        _evaluate(self._tables, self._network, leaves, count)


@inline
def _stem(network: _Network, count: int) -> None:
    groups, inputs, _ = network.stem.shape
    one = spread(1.0)
    for group in range(groups):
        for row in range(count):
            sums = read(network.biases, group * LANES)
            for word in range(network.words.shape[1]):
                bits, first = network.words[row, word], group * inputs + word * 64
                while bits:
                    sums = multiply_add(one, read(network.stem, (first + lowest_point(bits)) * LANES), sums)
                    bits &= bits - 1
            write(network.units, (row * groups + group) * LANES, sums)
            network.active[0, row, group] = positive_bits(sums)


@inline
def _layer(network: _Network, layer: int, count: int) -> None:
    """An even layer reads the stream and starts a block; an odd one adds the block to the stream."""
    groups, width = network.layers.shape[1:3]
    source, target = layer & 1, 1 - (layer & 1)
    weights, inputs, outputs = network.layers[layer], network.units[source], network.units[target]
    for row in range(count):  # one long loop over a list is predicted better than several over bits
        active = 0
        for word in range(groups):
            bits = network.active[source, row, word]
            while bits:
                active += 1
                network.listed[row, np.uint64(active)] = word * LANES + lowest_point(bits)
                bits &= bits - 1
        network.listed[row, 0] = active
    for group in range(groups):
        for row in range(count):
            offset = row * width + group * LANES
            sums = read(network.biases, (1 + layer) * width + group * LANES)
            if target == 0:
                sums = multiply_add(spread(1.0), read(outputs, offset), sums)
            for index in range(network.listed[row, 0]):
                unit = network.listed[row, np.uint64(index + 1)]
                column = read(weights, (group * width + np.int64(unit)) * LANES)
                sums = multiply_add(spread(inputs[row, unit]), column, sums)
            write(outputs, offset, sums)
            network.active[target, row, group] = positive_bits(sums)


@inline
def _head(network: _Network, row: int, head: int) -> float:
    width = network.heads.shape[1]
    sums = spread(0.0)
    for unit in range(0, width, LANES):
        sums = multiply_add(
            read(network.units, row * width + unit), read(network.heads, head * width + unit), sums
        )
    return total(sums) + network.head_biases[head]


@kernel
def _evaluate(rules: np.ndarray, network: _Network, leaves: Leaves, count: int) -> None:
    tables, width = rules[0], network.heads.shape[1]
    for first in range(0, count, _CHUNK):
        rows = min(_CHUNK, count - first)
        encode_rows(tables, leaves.positions[first : first + rows], network.words)
        _stem(network, rows)
        for layer in range(len(network.layers)):
            _layer(network, layer, rows)
        for offset in range(0, rows * width, LANES):
            write(network.units, offset, rectify(read(network.units, offset)))
        for row in range(rows):
            leaf = first + row
            policy = leaves.positions[leaf, TURN] * tables.actions
            for index in range(leaves.action_counts[leaf]):
                leaves.logits[leaf, index] = _head(network, row, policy + leaves.actions[leaf, index])
            for index in range(3):
                leaves.outcome_logits[leaf, index] = _head(network, row, 2 * tables.actions + index)
