"""Best-first minimax search, after Cohen-Solal's unbounded minimax. `expansion` has its kernels."""

import math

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

    def run(
        self,
        games: GameBatch,
        rows: np.ndarray,
        *,
        continued: np.ndarray | bool = False,
        noise: np.ndarray | None = None,
        sims: int | None = None,
        deadline: float = math.inf,
    ) -> Nodes:
        forest, count = self.forest, len(rows)
        sims = self.settings.sims if sims is None else min(sims, self.settings.sims)
        forest.slots[:count] = rows
        if self._reuses_pools:
            forest.graphs["next_node"][0], forest.graphs["next_edge"][0] = ENDLESS + 1, 0
        find_roots(games, forest, np.full(count, continued))
        self._simulate(
            lambda: self.evaluator.run_best_first(games, forest, self.leaves, count), sims, deadline
        )
        roots, found = self._roots(count)
        describe(forest, roots, found)
        self.is_inner[roots] = False
        return found

    def inner_nodes(self) -> Nodes:
        """Every expanded node that was never a root, with its backed-up value (tree learning)."""
        used = slice(ENDLESS + 1, self.forest.graphs[0]["next_node"])
        move_counts = self.forest.nodes["edge_count"][used] * self.is_inner[used]
        numbers = used.start + np.flatnonzero(move_counts)
        found = Nodes.allocate(len(numbers), move_counts.sum())
        describe(self.forest, numbers, found)
        return found
