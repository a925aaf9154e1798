"""A checkpoint as a player."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..env.game import Game, batch_games
from ..env.kernels import Position
from ..env.rules import Rules
from ..support.errors import InputError
from .base import Decision, require_unfinished
from .checkpoint import load_checkpoint
from .inference.evaluators import make_evaluator
from .search.batched import Search
from .search.memory import VALUE, SearchResult
from .search.outcomes import undiscounted
from .settings import MAX_SIMULATIONS, AgentOptions, validate

_MOST_NODES = 30_000  # new ones, in all games together; larger batches are searched in turns
_MOST_GAMES = 512
_MOST_SIMULATIONS_A_MS = 500
_TIME_USED = 0.9  # the share of `ms` that a search plans for


def _limited(settings: AgentOptions, sims: int | None, ms: int | None) -> AgentOptions:
    if sims is None and ms:
        sims = min(MAX_SIMULATIONS, ms * _MOST_SIMULATIONS_A_MS)
        settings = settings.model_copy(update={"keep": min(settings.keep, 1)})
    return settings.model_copy(update={"sims": sims, "ms": ms})


class NeuralAgent:
    """Searches with the checkpoint's own settings, or `options`, and with no noise.

    Without `ms` or `temperature` it is deterministic. When it is given a game in which it lately made
    the mover's last move, it goes on with that game's graph, so its move may differ from a new agent's.
    """

    def __init__(
        self, path: str | Path, rules: Rules | None = None, seed: int = 0, /, **options: object
    ) -> None:
        checkpoint = load_checkpoint(path, rules)
        info = checkpoint.info
        self.rules = info.rules
        settings = validate(AgentOptions, {**info.search.model_dump(), **options}, f"Agent {path}")
        if settings.ms and "sims" not in options:
            settings = _limited(settings, None, settings.ms)
        if settings.sims == 0:  # the network's own answer, unsoftened and unrounded
            settings = settings.model_copy(update={"prior_temperature": 1.0, "precision": "float32"})
        self.settings = self._own_settings = settings
        try:
            self._evaluator = make_evaluator(
                info.rules, info.network, checkpoint.weights, _MOST_GAMES, precision=settings.precision
            )
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        self._rng = np.random.default_rng(seed)
        self._search: Search | None = None
        self._last_seen: dict[int, tuple[Position, ...]] = {}  # each slot's game, the stalest first
        self._sims_a_second = 0.0

    @property
    def _capacity(self) -> int:
        return 1 if self.settings.ms else min(_MOST_GAMES, max(1, _MOST_NODES // (self.settings.sims + 1)))

    def decide(
        self, games: Sequence[Game], *, sims: int | None = None, ms: int | None = None
    ) -> list[Decision]:
        """If `sims` or `ms` is given, the two replace the agent's own limits for this call."""
        require_unfinished(games)
        own = self._own_settings
        self.settings = own if sims is None and ms is None else _limited(own, sims, ms)
        decisions: list[Decision] = []
        for first in range(0, len(games), self._capacity):
            part = games[first : first + self._capacity]
            search = self._search_for(part[0].rules)
            result = self._run(search, part)
            decisions += [self._decision(search, result, row) for row in range(len(part))]
        return decisions

    def _search_for(self, rules: Rules) -> Search:
        if not rules.same_game(self.rules):
            raise InputError(
                f"This checkpoint was trained for other rules ({self.rules.name}) than the game's."
            )
        if self._search is None or (self._search.rules, self._search.settings) != (rules, self.settings):
            self._search = Search(rules, self.settings, self._evaluator, self._capacity)
            self._last_seen = dict.fromkeys(range(self._capacity), ())
        return self._search

    def _run(self, search: Search, games: Sequence[Game]) -> SearchResult:
        batch = batch_games(games)
        slots, continued = self._take_slots(games)
        if not self.settings.ms:
            return search.run(batch, slots=slots, continued=continued)
        if not self._sims_a_second:
            search.run(batch, sims=0)  # loads the kernels, which is no part of thinking
        # Sequential halving must know its budget, so that is judged from the last search's speed.
        deadline = time.perf_counter() + self.settings.ms / 1000
        while True:
            started, before = time.perf_counter(), search.counts["simulations"]
            planned = round(_TIME_USED * (deadline - started) * self._sims_a_second)
            result = search.run(
                batch, slots=slots, continued=continued, sims=max(planned, 32), deadline=deadline
            )
            now, done = time.perf_counter(), search.counts["simulations"] - before
            if done < max(planned, 32):  # proven, at `sims`, or out of time
                return result
            self._sims_a_second = done / (now - started)
            if deadline - now < now - started:
                return result
            continued = np.ones(1, bool)

    def _take_slots(self, games: Sequence[Game]) -> tuple[np.ndarray, np.ndarray]:
        """The graph for each game, and whether it is that game's own."""
        holders = defaultdict(list)
        for slot, seen in self._last_seen.items() if self.settings.graph else ():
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

    def _decision(self, search: Search, result: SearchResult, row: int) -> Decision:
        moves = self.rules.board.moves
        legal = result.actions[row] >= 0
        policy, visits = np.zeros(len(moves), np.float32), np.zeros(len(moves), np.int32)
        policy[result.actions[row, legal]] = result.policy[row, legal]
        visits[result.actions[row, legal]] = result.visits[row, legal]
        column = result.choice[row]
        if temperature := self.settings.temperature:
            with np.errstate(divide="ignore"):
                logits = np.log(result.policy[row, legal], dtype=float)
            column = np.argmax(logits / temperature + self._rng.gumbel(size=len(logits)))
        line = tuple(moves[action] for action in search.best_line(row, column))
        value, draw = result.network_outcome[row].astype(float)
        discounted = np.array([(1 - draw + value) / 2, draw, (1 - draw - value) / 2]).clip(0)
        win, draw, loss = map(float, undiscounted(discounted, result.delay[row].astype(float)))
        return Decision(line[0], policy, float(result.outcome[row, VALUE]), visits, line, (win, draw, loss))
