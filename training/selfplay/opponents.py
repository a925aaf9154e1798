"""Opponents other than the network itself: a fixed agent, or an earlier network from the league."""

from abc import ABC, abstractmethod

import numpy as np

from ...agents.outside.referee import OutsideAgent
from ...agents.search.base import Search
from ...arena.match.entrant import Entrant
from ...env.game import Game, Side
from ...env.kernels import TURN, GameBatch, Position
from ..context import Context


class Opponent(ABC):
    """Plays one side in each of a shard's games: the side that is not trained, or each in turn."""

    def __init__(self, games: int, context: Context) -> None:
        trained = context.config.selfplay.side
        if trained == "both":
            self._sides = (np.arange(games) + context.rng.integers(2)) % 2
        else:
            self._sides = np.full(games, Side[trained.upper()].opponent)

    def take_turns(self, games: GameBatch, live: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Overwrite the live games' `actions` where it is to move, and return where that is."""
        turns = games.positions[live, TURN] == self._sides[live]
        if turns.any():
            actions[turns] = self._choose(games, live[turns])
        return turns

    @abstractmethod
    def _choose(self, games: GameBatch, rows: np.ndarray) -> np.ndarray:
        """An action for each game in these rows."""

    def close(self) -> None:  # noqa: B027
        """End any process that it has started."""


class AgentOpponent(Opponent):
    """Any agent. It is shown each game as a `Game`, with its history."""

    def __init__(self, agent: Entrant, starts: np.ndarray, context: Context) -> None:
        super().__init__(len(starts), context)
        self._agent = agent.load(context.rules, int(context.rng.integers(2**31)))
        self._games = [Game(Position(*row), rules=context.rules) for row in starts.tolist()]

    def take_turns(self, games: GameBatch, live: np.ndarray, actions: np.ndarray) -> np.ndarray:
        turns = super().take_turns(games, live, actions)
        for row, action in zip(live, actions.tolist(), strict=True):
            self._games[row].play(action)
        return turns

    def _choose(self, games: GameBatch, rows: np.ndarray) -> np.ndarray:
        decisions = self._agent.decide([self._games[row] for row in rows])
        return np.array([decision.move.action for decision in decisions])

    def close(self) -> None:
        if isinstance(self._agent, OutsideAgent):
            self._agent.close()


class LeagueOpponent(Opponent):
    """An earlier network. It searches as self-play does, but always plays its best move."""

    def __init__(self, search: Search, games: int, context: Context) -> None:
        super().__init__(games, context)
        self._search = search
        self._has_moved = np.zeros(games, bool)

    def _choose(self, games: GameBatch, rows: np.ndarray) -> np.ndarray:
        found = self._search.run(games, rows, continued=self._has_moved[rows])
        self._has_moved[rows] = True
        return found.actions[found.first_moves + found.choice]
