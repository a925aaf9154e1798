"""Best-first minimax search, after Cohen-Solal's unbounded minimax. `expansion` has its kernels."""

from collections.abc import Callable

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ..settings import SearchSettings
from .base import Evaluator, Search
from .expansion import describe, find_roots
from .memory import ENDLESS, Forest, Leaves, max_moves
from .nodes import Nodes


class BestFirstSearch(Search):
    """Best-first search of `games` games, each of which can keep its graph for `searches` moves."""

    def __init__(
        self, rules: Rules, settings: SearchSettings, evaluator: Evaluator, games: int, searches: int = 1
    ) -> None:
        super().__init__(rules, settings, evaluator)
        moves = max_moves(rules)
        nodes = searches * settings.sims
        self.forest = Forest.allocate(rules, settings, games, nodes, nodes * moves)
        self.leaves = Leaves.allocate(min(games, evaluator.games_at_once) * moves, moves)
        self.forest.graphs["next_node"][0] = ENDLESS + 1
        self._reuses_pools = searches == 1
        self.is_inner = np.ones(len(self.forest.nodes), bool)

    def _begin(self, games: GameBatch, rows: np.ndarray, continued: np.ndarray) -> Callable[[], None]:
        if self._reuses_pools:
            self.forest.graphs["next_node"][0], self.forest.graphs["next_edge"][0] = ENDLESS + 1, 0
        find_roots(games, self.forest, continued)
        return lambda: self.evaluator.run_best_first(games, self.forest, self.leaves, len(rows))

    def _describe(self, roots: np.ndarray, found: Nodes) -> None:
        describe(self.forest, roots, found)
        self.is_inner[roots] = False

    def inner_nodes(self) -> Nodes:
        """Every expanded node that was never a root, with its backed-up value (tree learning)."""
        used = slice(ENDLESS + 1, self.forest.graphs[0]["next_node"])
        move_counts = self.forest.nodes["edge_count"][used] * self.is_inner[used]
        numbers = used.start + np.flatnonzero(move_counts)
        found = Nodes.allocate(len(numbers), move_counts.sum())
        describe(self.forest, numbers, found)
        return found
