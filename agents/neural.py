"""A checkpoint as a player."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..env.game import Game, batch_games
from ..env.rules import Rules
from ..support.errors import InputError
from .base import Decision, require_unfinished
from .checkpoint import load_checkpoint
from .inference.evaluators import make_evaluator
from .search.batched import Search
from .search.tree import SearchResult
from .settings import SearchSettings, validate

_MOST_NODES = 100_000  # in all trees together; larger batches are searched in turns
_MOST_GAMES = 512


class NeuralAgent:
    """Searches with the checkpoint's own settings, or `options`, and with no noise: it is deterministic."""

    def __init__(self, path: str | Path, rules: Rules | None = None, /, **options: object) -> None:
        checkpoint = load_checkpoint(path, rules)
        info = checkpoint.info
        self.rules = info.rules
        self.settings = validate(SearchSettings, {**info.search.model_dump(), **options}, f"Agent {path}")
        try:
            self._evaluator = make_evaluator(info.rules, info.network, checkpoint.weights, _MOST_GAMES)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        self._search: Search | None = None

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        require_unfinished(games)
        decisions: list[Decision] = []
        size = min(_MOST_GAMES, max(1, _MOST_NODES // (self.settings.sims + 1)))
        for first in range(0, len(games), size):
            part = games[first : first + size]
            search = self._search_for(part[0].rules, len(part))
            result = search.run(batch_games(part))
            decisions += [self._decision(search, result, row) for row in range(len(part))]
        return decisions

    def _search_for(self, rules: Rules, games: int) -> Search:
        if not rules.same_game(self.rules):
            raise InputError(
                f"This checkpoint was trained for other rules ({self.rules.name}) than the game's."
            )
        if self._search is None or self._search.rules != rules or self._search.capacity < games:
            self._search = Search(rules, self.settings, self._evaluator, games)
        return self._search

    def _decision(self, search: Search, result: SearchResult, row: int) -> Decision:
        moves = self.rules.board.moves
        legal = result.actions[row] >= 0
        policy, visits = np.zeros(len(moves), np.float32), np.zeros(len(moves), np.int32)
        policy[result.actions[row, legal]] = result.policy[row, legal]
        visits[result.actions[row, legal]] = result.visits[row, legal]
        line = tuple(moves[action] for action in search.best_line(row, result.choice[row]))
        value, draw = result.network_outcome[row].tolist()
        wdl = (max(0.0, (1 - draw + value) / 2), draw, max(0.0, (1 - draw - value) / 2))
        return Decision(line[0], policy, float(result.outcome[row, 0]), visits, line, wdl)
