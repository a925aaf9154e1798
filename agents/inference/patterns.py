"""Compiled inference for the `patterns` architecture."""

from typing import NamedTuple

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ...support.compiled import inline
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
from ..patterns.layout import PatternLayout, pattern_layout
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

    def __init__(self, rules: Rules, settings: NetworkSettings, weights: Weights) -> None:
        layout = pattern_layout(rules, settings.width)
        arrays = PatternWeights(*(aligned(weights[name]) for name in WEIGHT_NAMES))
        self.network = CompiledNetwork(layout, arrays, Activations.allocate(layout, arrays, _ROWS))

    def evaluate(self, leaves: Leaves, count: int) -> None:
        _evaluate(self.network, leaves, count)

    def run_best_first(self, games: GameBatch, forest: Forest, leaves: Leaves, count: int) -> None:
        run_best_first(self.network, games, forest, leaves, count)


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
