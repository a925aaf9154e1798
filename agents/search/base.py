"""What the search algorithms have in common, and what they ask of a network."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ..settings import SearchSettings
from . import expansion, simulation
from .graph import trace_line
from .memory import Forest, Leaves
from .nodes import Nodes

_MAX_STRETCH = 256  # simulations after which kernels return to Python, to read the clock and allow Ctrl-C
_FIRST_STRETCH = 4
_MAX_LINE = 64


class Evaluator(ABC):
    """A network as a search sees it. A compiled one replaces the two loops here, to stay out of Python."""

    games_at_once = 256
    """How many games a best-first search gathers leaves from, before it has them evaluated."""

    @abstractmethod
    def evaluate(self, leaves: Leaves, count: int) -> None:
        """Fill `logits` and `outcomes` in the first `count` rows."""

    def run_mcts(self, games: GameBatch, forest: Forest, leaves: Leaves) -> None:
        while waiting := simulation.select(games, forest, leaves, 0, len(games.ply)):
            self.evaluate(leaves, waiting)
            simulation.back_up(forest, leaves, waiting)

    def run_best_first(self, games: GameBatch, forest: Forest, leaves: Leaves, count: int) -> None:
        for first in range(0, count, self.games_at_once):
            end = min(first + self.games_at_once, count)
            while waiting := expansion.select(games, forest, leaves, first, end):
                self.evaluate(leaves, waiting)
                expansion.take_evaluations(forest, leaves, waiting)


class Search(ABC):
    """A search of many games side by side, each with a graph of its own."""

    forest: Forest

    def __init__(self, rules: Rules, settings: SearchSettings, evaluator: Evaluator) -> None:
        self.rules = rules
        self.settings = settings
        self.evaluator = evaluator

    @property
    def counts(self) -> dict[str, int]:
        """The simulations so far, and the positions that the network was asked about."""
        return {name: int(self.forest.control[0][name]) for name in ("simulations", "evaluations")}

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
        """Search the unfinished games in these `rows`, and describe their roots.

        Each row has its own graph, which a `continued` game goes on with. `noise` is from `sample_noise`.
        `sims` lowers the budget, and a `time.perf_counter` deadline cuts it short. The games' history beyond
        the current ply is used as scratch space.
        """
        count, forest = len(rows), self.forest
        sims = self.settings.sims if sims is None else min(sims, self.settings.sims)
        forest.control["sims"] = sims
        forest.slots[:count] = rows
        forest.noise[:count] = 0 if noise is None else noise
        self._simulate(self._begin(games, rows, np.full(count, continued)), sims, deadline)
        roots = forest.graphs["root"][rows]
        found = Nodes.allocate(count, forest.nodes["edge_count"][roots].sum())
        self._describe(roots, found)
        return found

    @abstractmethod
    def _begin(self, games: GameBatch, rows: np.ndarray, continued: np.ndarray) -> Callable[[], None]:
        """Give each game its root. Returns the function that simulates up to the control's `pause_at`."""

    @abstractmethod
    def _describe(self, roots: np.ndarray, found: Nodes) -> None:
        """Write what the search found at these nodes."""

    def sample_noise(self, rng: np.random.Generator, games: int) -> np.ndarray | None:
        """The noise that self-play adds at the roots, if the algorithm has any."""
        return None

    def inner_nodes(self) -> Nodes:
        """The nodes below the roots that are worth learning from."""
        return Nodes.allocate(0, 0)

    def best_line(self, game: int, move: int) -> list[int]:
        """After `run`: the actions from a root's move on, always by the best-known reply."""
        line, seen = np.empty((2, _MAX_LINE), np.int64)
        return line[: trace_line(self.forest, game, move, line, seen)].tolist()

    def _simulate(self, until_paused: Callable[[], None], sims: int, deadline: float) -> None:
        """Before a deadline, each stretch of simulations is planned to take half the time that is left."""
        started, done = time.perf_counter(), 0
        stretch = _MAX_STRETCH if deadline == math.inf else _FIRST_STRETCH
        while True:
            self.forest.control["pause_at"] = done = min(done + stretch, sims)
            until_paused()
            now = time.perf_counter()
            if done == sims or now >= deadline:
                return
            seconds_each = max(now - started, 1e-9) / done
            stretch = math.ceil(min(_MAX_STRETCH, (deadline - now) / 2 / seconds_each))
