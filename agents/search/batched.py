"""Network-guided search over many games at once, with one network call for all their leaves."""

import math
import time
from abc import ABC, abstractmethod

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ..settings import SearchSettings
from .graph import plant_roots, trace_line
from .memory import CACHE_ENTRY, CONTROL, EDGE, ENDLESS, GRAPH, NODE, Forest, Leaves, SearchResult
from .selection import halving_schedule, summarise
from .simulation import back_up, select

_MOST_CACHE_ENTRIES = 1 << 16
_USUAL_MOVES = 16  # room for each kept node; a search is always given room for the most that there can be
_SIMULATIONS_A_PAUSE = 256  # for the clock, and for Ctrl-C
_LONGEST_LINE = 64


class Evaluator(ABC):
    @abstractmethod
    def evaluate(self, leaves: Leaves, count: int) -> None:
        """Fill `logits` and `outcomes` in the first `count` rows."""

    def simulate(self, games: GameBatch, forest: Forest, leaves: Leaves) -> None:
        """Search until every root has the visits that are asked for."""
        while waiting := select(games, forest, leaves, 0, len(games.ply)):
            self.evaluate(leaves, waiting)
            back_up(forest, leaves, waiting)


def most_moves(rules: Rules) -> int:
    """A bound on the legal moves of any position: a step or jump uses a link that no other can."""
    return max(rules.board.points, sum(len(line) - 1 for line in rules.board.lines))


def pool_sizes(rules: Rules, settings: SearchSettings) -> tuple[int, int]:
    """A game's room for nodes, and for edges."""
    new = settings.sims + 1
    kept = new * settings.keep * settings.graph
    return new + kept, new * most_moves(rules) + kept * _USUAL_MOVES


class Search:
    """Holds the graphs of up to `capacity` games."""

    def __init__(self, rules: Rules, settings: SearchSettings, evaluator: Evaluator, capacity: int) -> None:
        self.rules, self.settings, self.evaluator, self.capacity = rules, settings, evaluator, capacity
        self._moves = most_moves(rules)
        nodes, edges = pool_sizes(rules, settings)
        control = np.zeros(1, CONTROL)
        derived = {"gumbel": settings.algorithm == "gumbel", "node_room": nodes, "edge_room": edges}
        for name, value in (settings.model_dump() | derived).items():
            if name in (CONTROL.names or ()):
                control[name] = value
        graphs = np.zeros(capacity, GRAPH)
        graphs["first_node"] = ENDLESS + 1 + nodes * np.arange(capacity)
        graphs["first_edge"] = edges * np.arange(capacity)
        # A graph finds its own transpositions, and too few are left for a cache to pay.
        cached = 0 if settings.graph else min(_MOST_CACHE_ENTRIES, 8 << (capacity * nodes).bit_length())
        self._leaves = Leaves.allocate(capacity, self._moves)
        self._forest = Forest(
            tables=np.array([rules.tables]),
            control=control,
            graphs=graphs,
            slots=np.zeros(capacity, np.int64),
            nodes=np.zeros(ENDLESS + 1 + capacity * nodes, NODE),
            edges=np.empty(capacity * edges, EDGE),
            shared=np.empty((capacity, 2 << nodes.bit_length() if settings.graph else 1), np.int32),
            noise=np.zeros((capacity, self._moves), np.float32),
            schedule=np.zeros((0, 0), np.int32),
            cache=np.zeros(cached, CACHE_ENTRY),
            by_action=np.zeros(len(rules.board.moves), np.float32),
        )
        self._forest.nodes["draw"][ENDLESS] = 1

    @property
    def counts(self) -> dict[str, int]:
        """Totals so far. Roots are evaluated without a simulation, and ended games without the network."""
        control = self._forest.control[0]
        return {name: int(control[name]) for name in ("simulations", "evaluations", "cache_hits")}

    def sample_noise(self, rng: np.random.Generator, games: int) -> np.ndarray:
        """Self-play's root noise, for `run`."""
        if self.settings.algorithm == "gumbel":
            return -np.log(rng.standard_exponential((games, self._moves), np.float32) + 1e-20)
        return rng.standard_gamma(self.settings.noise_alpha, (games, self._moves), np.float32)

    def run(
        self,
        games: GameBatch,
        noise: np.ndarray | None = None,
        *,
        slots: np.ndarray | None = None,
        continued: np.ndarray | bool = False,
        sims: int | None = None,
        deadline: float = math.inf,
    ) -> SearchResult:
        """Search unfinished games. Their history beyond the current ply is used as scratch space.

        Game n uses graph `slots[n]`, and starts from what is in it if it is `continued`: the same game,
        at most two plies on. `sims` lowers the budget, and a `time.perf_counter` deadline cuts it short.
        """
        count = len(games.ply)
        if count > self.capacity:
            raise ValueError(f"This search has room for {self.capacity} games, not {count}.")
        sims = self.settings.sims if sims is None else min(sims, self.settings.sims)
        forest = self._forest._replace(
            schedule=halving_schedule(min(self.settings.considered, self._moves), sims)
        )
        forest.control["sims"] = sims
        forest.slots[:count] = np.arange(count) if slots is None else slots
        forest.noise[:count] = 0 if noise is None else noise
        plant_roots(games, forest, np.full(count, continued))
        for pause in [*range(_SIMULATIONS_A_PAUSE, sims, _SIMULATIONS_A_PAUSE), sims]:
            forest.control["pause_at"] = pause
            self.evaluator.simulate(games, forest, self._leaves)
            if time.perf_counter() > deadline:
                break
        result = SearchResult.allocate(count, self._moves)
        summarise(forest, result)
        return result

    def best_line(self, game: int, column: int) -> list[int]:
        """After `run`: the actions from a root's move in `column` on, always by the best-known reply."""
        line, seen = np.empty((2, _LONGEST_LINE), np.int64)
        return line[: trace_line(self._forest, game, column, line, seen)].tolist()
