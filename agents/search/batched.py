"""Network-guided tree search over many games at once, with one network call for all their leaves."""

from typing import Protocol

import numpy as np

from ...env.kernels import GameBatch
from ...env.rules import Rules
from ..settings import SearchSettings
from .selection import halving_schedule, summarise
from .simulation import back_up, select
from .tree import CACHE_ENTRY, CONTROL, EDGE, NO_NODE, NODE, Forest, Leaves, SearchResult

_MOST_CACHE_ENTRIES = 1 << 16


class Evaluator(Protocol):
    def evaluate(self, leaves: Leaves, count: int) -> None:
        """Fill `logits` and `outcome_logits` in the first `count` rows."""
        ...


def most_moves(rules: Rules) -> int:
    """A bound on the legal moves of any position: a step or jump uses a link that no other can."""
    return max(rules.board.points, sum(len(line) - 1 for line in rules.board.lines))


class Search:
    """Searches up to `capacity` games at a time. Evaluations are cached by symmetry class between calls."""

    def __init__(self, rules: Rules, settings: SearchSettings, evaluator: Evaluator, capacity: int) -> None:
        self.rules, self.settings, self.evaluator, self.capacity = rules, settings, evaluator, capacity
        self._moves = most_moves(rules)
        control = np.zeros(1, CONTROL)
        for name, value in {**settings.model_dump(), "gumbel": settings.algorithm == "gumbel"}.items():
            if name in (CONTROL.names or ()):
                control[name] = value
        nodes = capacity * (settings.sims + 1)
        self._leaves = Leaves.allocate(capacity, self._moves)
        self._forest = Forest(
            tables=np.array([rules.tables]),
            control=control,
            nodes=np.empty(nodes, NODE),
            edges=np.empty(nodes * self._moves, EDGE),  # filled from the front; the rest is never touched
            noise=np.zeros((capacity, self._moves), np.float32),
            schedule=halving_schedule(min(settings.considered, self._moves), settings.sims),
            cache=np.zeros(min(_MOST_CACHE_ENTRIES, 8 << nodes.bit_length()), CACHE_ENTRY),
            by_action=np.zeros(len(rules.board.moves), np.float32),
        )

    @property
    def counts(self) -> dict[str, int]:
        """Totals so far. Roots are evaluated without a simulation, and ended games without the network."""
        return {
            name: int(self._forest.control[name][0]) for name in ("simulations", "evaluations", "cache_hits")
        }

    def sample_noise(self, rng: np.random.Generator, games: int) -> np.ndarray:
        """Self-play's root noise, for `run`."""
        if self.settings.algorithm == "gumbel":
            return -np.log(rng.standard_exponential((games, self._moves), np.float32) + 1e-20)
        return rng.standard_gamma(self.settings.noise_alpha, (games, self._moves), np.float32)

    def run(self, games: GameBatch, noise: np.ndarray | None = None) -> SearchResult:
        """Search unfinished games. Their history beyond the current ply is used as scratch space."""
        forest, leaves, count = self._forest, self._leaves, len(games.ply)
        if count > self.capacity:
            raise ValueError(f"This search has room for {self.capacity} games, not {count}.")
        control = forest.control
        control["games"], control["nodes_used"], control["edges_used"] = count, count, 0
        forest.nodes[:count] = 0
        forest.nodes["parent"][:count] = NO_NODE
        forest.noise[:count] = 0 if noise is None else noise
        while waiting := select(games, forest, leaves):
            self.evaluator.evaluate(leaves, waiting)
            back_up(forest, leaves, waiting)
        result = SearchResult.allocate(count, self._moves)
        summarise(forest, result)
        return result

    def best_line(self, game: int, column: int) -> list[int]:
        """After `run`: the actions from a root's move in `column` on, always by the best-known reply."""
        nodes, edges = self._forest.nodes, self._forest.edges
        edge = edges[nodes[game]["first_edge"] + column]
        line = [int(edge["action"])]
        while edge["child"] != NO_NODE and (node := nodes[edge["child"]])["visits"] > 0:
            replies = edges[node["first_edge"] : node["first_edge"] + node["edge_count"]]
            edge = replies[np.lexsort((replies["value"], replies["visits"], replies["proof"]))[-1]]
            line.append(int(edge["action"]))
        return line
