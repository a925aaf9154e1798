"""Players that search: with a checkpoint's network, or with a function of the user's own."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..env.game import Game, batch_games
from ..env.kernels import GameBatch, Position
from ..env.rules import STANDARD, Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError, errors_at
from .base import Decision, require_unfinished
from .checkpoint import Checkpoint, load_checkpoint, require_rules
from .inference.bare import ask_network
from .inference.evaluators import FunctionEvaluator, make_evaluator, make_search
from .search.base import Evaluator, Search
from .search.nodes import Nodes
from .settings import MAX_SIMULATIONS, AgentOptions, agent_options

_MAX_NODES = 30_000  # new ones, in all games together; larger batches are searched in turns
_MAX_SIMULATIONS_A_MS = 1000
_TIME_USED = 0.9  # the share of `ms` that a search plans for


class _Searcher:
    """Plays by a search without noise. Without `ms` or `temperature`, it is deterministic."""

    gives_chances = True
    _source = "The function"
    _max_games = 512

    def __init__(self, rules: Rules, settings: AgentOptions, evaluator: Evaluator, seed: int) -> None:
        self.rules = rules
        self.settings = settings
        self._evaluator = evaluator
        self._rng = np.random.default_rng(seed)
        self._search: Search | None = None
        self._sims_a_second = 0.0

    @property
    def keeps_graphs(self) -> bool:
        """Whether it goes on with a game's graph at its next move, so that it may differ from a new agent."""
        return self.settings.algorithm != "best-first" and self.settings.graph

    def decide(
        self, games: Sequence[Game], *, sims: int | None = None, ms: int | None = None
    ) -> list[Decision]:
        """If `sims` or `ms` is given, the two replace the agent's own limits for this call."""
        require_unfinished(games)
        if sims is None and ms is None:
            ms = self.settings.ms
            sims = None if ms and "sims" not in self.settings.model_fields_set else self.settings.sims
        if sims is None:  # a power of two, so that a time that varies keeps its search and graph
            sims = min(MAX_SIMULATIONS, 1 << ((ms or 1) * _MAX_SIMULATIONS_A_MS).bit_length())
        at_once = 1 if ms else min(self._max_games, max(1, _MAX_NODES // (sims + 1)))
        parts = (games[first : first + at_once] for first in range(0, len(games), at_once))
        return [decision for part in parts for decision in self._decide(part, at_once, sims, ms)]

    def _decide(self, games: Sequence[Game], capacity: int, sims: int, ms: int | None) -> list[Decision]:
        rules = games[0].rules
        if not rules.same_game(self.rules):
            raise InputError(f"This agent is for other rules ({self.rules.name}) than the game's.")
        batch = batch_games(games)
        found, wdl = ask_network(rules, self._evaluator, batch, self._source)
        search = None
        if sims:
            search = self._search_for(rules, capacity, sims)
            slots, continued = self._take_slots(games)
            for held, given in zip(self._games, batch, strict=True):
                held[slots] = given
            if ms:
                found = self._by_the_clock(search, slots, continued, sims, ms)
            else:
                found = search.run(self._games, slots, continued=continued, sims=sims)
        return self._decisions(search, found, wdl)

    def _search_for(self, rules: Rules, capacity: int, sims: int) -> Search:
        """The last search, with its graphs, if it was of this size."""
        search = self._search
        if search and (search.rules, search.settings.sims, len(self._last_seen)) == (rules, sims, capacity):
            return search
        keep = min(self.settings.keep, MAX_SIMULATIONS // sims)
        settings = self.settings.model_copy(update={"sims": sims, "keep": keep})
        self._search = make_search(rules, settings, self._evaluator, capacity)
        self._games = GameBatch.allocate(capacity, rules.move_limit)
        # Each graph's game as it stood when it was last searched, the stalest first.
        self._last_seen: dict[int, tuple[Position, ...]] = dict.fromkeys(range(capacity), ())
        self._search.run(self._games, np.zeros(0, np.int64), sims=1)  # loading kernels is no part of thinking
        return self._search

    def _by_the_clock(
        self, search: Search, slots: np.ndarray, continued: np.ndarray, sims: int, ms: int
    ) -> Nodes:
        """Search for `ms`. Sequential halving needs a budget, which is set by the last search's speed."""
        deadline = time.perf_counter() + ms / 1000
        if self.settings.algorithm != "gumbel":
            return search.run(self._games, slots, continued=continued, sims=sims, deadline=deadline)
        while True:
            started, before = time.perf_counter(), search.counts["simulations"]
            planned = max(32, round(_TIME_USED * (deadline - started) * self._sims_a_second))
            found = search.run(
                self._games, slots, continued=continued, sims=min(planned, sims), deadline=deadline
            )
            now, done = time.perf_counter(), search.counts["simulations"] - before
            if done < planned:  # proven, at `sims`, or out of time
                return found
            self._sims_a_second = done / (now - started)
            if deadline - now < now - started:
                return found
            continued = np.ones(1, bool)

    def _take_slots(self, games: Sequence[Game]) -> tuple[np.ndarray, np.ndarray]:
        """The graph for each game, and whether it is that game's own."""
        if not self.keeps_graphs:
            return np.arange(len(games)), np.zeros(len(games), bool)
        holders = defaultdict(list)
        for slot, seen in self._last_seen.items():
            holders[seen].append(slot)
        slots = np.full(len(games), -1)
        for row, game in enumerate(games):
            if game.ply >= 2 and (held := holders.get(game.positions[:-2])):
                slots[row] = held.pop()
                del self._last_seen[slots[row]]
        continued = slots >= 0
        slots[~continued] = list(self._last_seen)[: (~continued).sum()]
        for slot, game in zip(slots.tolist(), games, strict=True):
            self._last_seen.pop(slot, None)
            self._last_seen[slot] = game.positions
        return slots, continued

    def _decisions(self, search: Search | None, found: Nodes, wdl: np.ndarray) -> list[Decision]:
        moves, count = self.rules.board.moves, len(wdl)
        policy, visits = np.zeros((count, len(moves)), np.float32), np.zeros((count, len(moves)), np.int32)
        move_values = np.full_like(policy, math.nan)
        places = np.repeat(np.arange(count), found.move_counts), found.actions
        policy[places], visits[places], move_values[places] = found.policy, found.visits, found.move_values
        choices = found.choice
        if temperature := self.settings.temperature:
            with np.errstate(divide="ignore"):
                logits = np.log(found.padded("policy"), dtype=float)
            choices = (logits + temperature * self._rng.gumbel(size=logits.shape)).argmax(axis=1)
        actions = found.actions[found.first_moves + choices]
        decisions = []
        for row, (choice, value, chances) in enumerate(zip(choices, found.value, wdl.tolist(), strict=True)):
            line = tuple(
                moves[action] for action in (search.best_line(row, choice) if search else [actions[row]])
            )
            chances = tuple(chances) if self.gives_chances else None
            decisions.append(
                Decision(line[0], policy[row], float(value), visits[row], line, chances, move_values[row])
            )
        return decisions


class NeuralAgent(_Searcher):
    """A checkpoint as a player. It searches with the checkpoint's own settings, changed by `options`."""

    def __init__(
        self,
        path: str | Path,
        rules: Rules | None = None,
        seed: int = 0,
        loaded: Checkpoint | None = None,
        /,
        **options: object,
    ) -> None:
        """If the checkpoint is `loaded` already, `path` only names it."""
        checkpoint = loaded or load_checkpoint(path)
        require_rules(checkpoint.info, rules, path)
        info = checkpoint.info
        settings = agent_options(info.search, options, f"Agent {path}")
        precision = settings.precision if settings.sims else "float32"  # the network's own answer, unrounded
        with errors_at(str(path)):
            evaluator = make_evaluator(info.rules, info.network, checkpoint.weights, precision=precision)
        super().__init__(info.rules, settings, evaluator, seed)
        self.gives_chances = info.has_delay
        self._source = f"The network in {path}"

    def fork(self) -> "NeuralAgent":
        """A player of one game that goes on from this one's graph and random state, in the same thread."""
        twin = copy.copy(self)
        twin._max_games, twin._rng = 1, copy.deepcopy(self._rng)
        if self.keeps_graphs and (search := self._search):
            shared = {id(part): part for part in (search.evaluator, search.rules, search.settings)}
            twin._search, twin._games = copy.deepcopy((search, self._games), shared)
            twin._last_seen = dict(self._last_seen)
        return twin


class SearchAgent(_Searcher):
    """The project's search, guided by a function of your own.

    `evaluate` is given an (n, 5) array of unfinished positions, whose columns are the fields of `Position`.
    It returns their n values for the side to move, from -1 to 1; or those and (n, actions) logits of a
    policy. `options` are a checkpoint's, such as `sims=100` or `algorithm="puct"`.

    >>> from baghzero.env import Game
    >>> agent = SearchAgent(lambda positions: np.zeros(len(positions)), sims=10)
    >>> agent.decide([Game("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4")])[0].move.name
    'A1C1'
    """

    gives_chances = False

    def __init__(
        self,
        evaluate: Callable[[np.ndarray], Any],
        *,
        rules: Rules | str = STANDARD,
        seed: int = 0,
        **options: object,
    ) -> None:
        rules = load_rules(rules)
        settings = agent_options(AgentOptions(sims=100), options, "SearchAgent")
        super().__init__(rules, settings, FunctionEvaluator(rules, evaluate), seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_search": None}  # a worker makes its own
