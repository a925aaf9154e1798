"""Monte Carlo tree search, by Gumbel's rule or PUCT. A simulation evaluates one new position."""

from collections.abc import Callable

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ..settings import SearchSettings
from .base import Evaluator, Search
from .graph import plant_roots
from .memory import Forest, Leaves, max_moves
from .nodes import Nodes
from .selection import halving_schedule, summarise

_USUAL_MOVES = 16  # room for each kept node; a search is always given room for the most that there can be


class MonteCarloSearch(Search):
    """MCTS of up to `games` games. A game keeps its graph if its next search is within two plies."""

    def __init__(self, rules: Rules, settings: SearchSettings, evaluator: Evaluator, games: int) -> None:
        super().__init__(rules, settings, evaluator)
        self._moves = max_moves(rules)
        new = settings.sims + 1
        kept = new * settings.keep * settings.graph
        edges = new * self._moves + kept * _USUAL_MOVES
        self.forest = Forest.allocate(rules, settings, games, new + kept, edges)
        self.leaves = Leaves.allocate(games, self._moves)

    def sample_noise(self, rng: np.random.Generator, games: int) -> np.ndarray:
        if self.settings.algorithm == "gumbel":
            return -np.log(rng.standard_exponential((games, self._moves), np.float32) + 1e-20)
        return rng.standard_gamma(self.settings.noise_alpha, (games, self._moves), np.float32)

    def _begin(self, games: GameBatch, rows: np.ndarray, continued: np.ndarray) -> Callable[[], None]:
        games = GameBatch(*(array[rows] for array in games))
        considered, sims = min(self.settings.considered, self._moves), int(self.forest.control[0]["sims"])
        forest = self.forest._replace(schedule=halving_schedule(considered, sims))
        plant_roots(games, forest, continued)
        return lambda: self.evaluator.run_mcts(games, forest, self.leaves)

    def _describe(self, roots: np.ndarray, found: Nodes) -> None:
        summarise(self.forest, roots, found)
