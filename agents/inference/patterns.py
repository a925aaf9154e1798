"""Compiled inference for the `patterns` architecture."""

from typing import NamedTuple

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ...support.compiled import inline, kernel
from ...support.lanes import aligned
from ..mlp_weights import Weights
from ..patterns.forward import (
    WEIGHT_NAMES,
    Activations,
    PatternWeights,
    find_entries,
    outcome_forward,
    policy_forward,
    prefetch_rows,
    value_forward,
)
from ..patterns.layout import TILE, PatternLayout, pattern_layout
from ..search.base import Evaluator
from ..search.expansion import select, take_evaluations
from ..search.memory import Forest, Leaves
from ..settings import NetworkSettings

_ROWS = 48  # positions whose rows are fetched from memory together
_GAMES = 4  # searched side by side, so that their rows are fetched together


class CompiledNetwork(NamedTuple):
    layout: PatternLayout
    weights: PatternWeights
    scratch: Activations


class PatternEvaluator(Evaluator):
    """Evaluates a pattern network on the CPU, without torch."""

    games_at_once = _GAMES

    def __init__(
        self, rules: Rules, settings: NetworkSettings, weights: Weights, precision: str = "float32"
    ) -> None:
        layout = pattern_layout(rules, settings.width)
        arrays = PatternWeights(*(weights[name] for name in WEIGHT_NAMES))
        if precision == "int16" and settings.width % (2 * TILE) == 0:  # a vector then holds two BLOCKs
            arrays = _with_int16_tables(layout, arrays)
            layout = layout._replace(orders=layout.orders[:, ::2].copy())
        arrays = PatternWeights(*map(aligned, arrays))
        self.network = CompiledNetwork(layout, arrays, Activations.allocate(layout, arrays, _ROWS))

    def evaluate(self, leaves: Leaves, count: int) -> None:
        _evaluate(self.network, leaves, count)

    def run_best_first(self, games: GameBatch, forest: Forest, leaves: Leaves, count: int) -> None:
        run_best_first(self.network, games, forest, leaves, count)


def _with_int16_tables(layout: PatternLayout, weights: PatternWeights) -> PatternWeights:
    """Round the tables, so coarsely that no sum of rows can overflow. The layers above undo the scale."""
    rows_in_a_sum = len(layout.first_patterns) + 1
    tables, steps = [], []
    for table in weights[:2]:
        steps.append(max(table.max(), -table.min(), 1e-6) / np.float32(2**15 // rows_in_a_sum - 1))
        tables.append(np.empty(table.shape, np.int16))
        _round(table.ravel(), np.float32(1 / steps[-1]), tables[-1].ravel())
    top_weights = weights.top_weights.copy()
    top_weights[:, : weights.value_table.shape[1]] *= steps[0]
    return weights._replace(
        value_table=tables[0],
        policy_table=tables[1],
        top_weights=top_weights,
        goat_weights=weights.goat_weights * steps[1],
        tiger_weights=weights.tiger_weights * steps[1],
    )


@kernel
def _round(numbers: np.ndarray, scale: np.float32, rounded: np.ndarray) -> None:
    for index in range(len(numbers)):
        rounded[index] = np.int32(np.rint(numbers[index] * scale))


@inline
def run_best_first(
    network: CompiledNetwork, games: GameBatch, forest: Forest, leaves: Leaves, count: int
) -> None:
    for first in range(0, count, _GAMES):
        while True:
            waiting = select(games, forest, leaves, first, min(first + _GAMES, count))
            if waiting == 0:
                break
            _evaluate(network, leaves, waiting)
            take_evaluations(forest, leaves, waiting)


@inline
def _evaluate(network: CompiledNetwork, leaves: Leaves, count: int) -> None:
    layout, weights, found = network.layout, network.weights, network.scratch
    for first in range(0, count, _ROWS):
        rows = min(_ROWS, count - first)
        find_entries(layout, leaves.positions[first:], found, rows)
        for row in range(rows):
            table = weights.policy_table if leaves.action_counts[first + row] else weights.value_table
            prefetch_rows(table, found.entries[row, 1 : layout.policy_entries])
        for row in range(rows):
            leaf, entries, top = first + row, found.entries[row], found.tops[row]
            if leaves.action_counts[leaf]:
                actions = leaves.actions[leaf, : leaves.action_counts[leaf]]
                policy_forward(
                    layout, weights, entries, top, found.policy_units[0], actions, leaves.logits[leaf]
                )
            if leaves.wants_outcome[leaf]:
                value_forward(layout, weights, entries, top, found.value_units[0])
                outcome_forward(weights, found.value_units[0], leaves.outcomes[leaf])
