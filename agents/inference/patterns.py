"""Compiled inference for the `patterns` architecture."""

from typing import NamedTuple

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ...support.compiled import kernel
from ...support.lanes import aligned, multiply, read_32, total
from ..mlp_weights import Weights
from ..patterns.forward import (
    WEIGHT_NAMES,
    Activations,
    PatternWeights,
    find_entries,
    policy_forward,
    prefetch_rows,
    value_forward,
)
from ..patterns.layout import TOP_WIDTH, PatternLayout, pattern_layout
from ..search.base import Evaluator
from ..search.expansion import select, take_evaluations
from ..search.memory import DELAY, Forest, Leaves
from ..settings import NetworkSettings

_ROWS = 48  # positions whose rows are fetched from memory together
_GAMES = 4


class _Network(NamedTuple):
    layout: PatternLayout
    weights: PatternWeights
    outcome_weights: np.ndarray  # (4, TOP_WIDTH): a win, a draw, a loss and the delay
    outcome_biases: np.ndarray
    scratch: Activations


class PatternEvaluator(Evaluator):
    """Evaluates a pattern network on the CPU, without torch."""

    games_at_once = _GAMES

    def __init__(self, rules: Rules, settings: NetworkSettings, weights: Weights) -> None:
        layout = pattern_layout(rules, settings.width)
        arrays = PatternWeights(*(aligned(weights[name]) for name in WEIGHT_NAMES))
        matrix, biases = (
            np.concatenate([weights[f"outcome.{kind}"], weights[f"delay.{kind}"]]) for kind in ("weight", "bias")
        )
        self._network = _Network(layout, arrays, aligned(matrix), biases, Activations.allocate(layout, arrays, _ROWS))

    def evaluate(self, leaves: Leaves, count: int) -> None:
        _evaluate(self._network, leaves, count)

    def run_best_first(self, games: GameBatch, forest: Forest, leaves: Leaves, count: int) -> None:
        _run_best_first(self._network, games, forest, leaves, count)


@kernel
def _run_best_first(network: _Network, games: GameBatch, forest: Forest, leaves: Leaves, count: int) -> None:
    for first in range(0, count, _GAMES):
        while True:
            waiting = select(games, forest, leaves, first, min(first + _GAMES, count))
            if waiting == 0:
                break
            _evaluate(network, leaves, waiting)
            take_evaluations(forest, leaves, waiting)


@kernel
def _evaluate(network: _Network, leaves: Leaves, count: int) -> None:
    layout, weights, found = network.layout, network.weights, network.scratch
    for first in range(0, count, _ROWS):
        rows = min(_ROWS, count - first)
        find_entries(layout, leaves.positions[first:], found, rows)
        for row in range(rows):
            table = weights.policy_table if leaves.action_counts[first + row] else weights.value_table
            prefetch_rows(table, found.entries[row, 1 : layout.policy_entries])
        for row in range(rows):
            leaf = first + row
            if leaves.action_counts[leaf]:
                actions = leaves.actions[leaf, : leaves.action_counts[leaf]]
                policy_forward(layout, weights, found, row, actions, leaves.logits[leaf])
            if leaves.wants_outcome[leaf]:
                value_forward(layout, weights, found, row)
                features = read_32(found.value_units[row], found.value_units.shape[1] - TOP_WIDTH)
                for output in range(DELAY + 1):
                    product = multiply(features, read_32(network.outcome_weights, output * TOP_WIDTH))
                    leaves.outcomes[leaf, output] = total(product) + network.outcome_biases[output]
