"""Opponents other than the network itself: a fixed agent, or an earlier network from the league."""

from abc import ABC, abstractmethod

import numpy as np

from ...agents.base import Agent
from ...agents.search.batched import Search
from ...env.game import Game, Side
from ...env.kernels import TURN, GameBatch, Position
from ...env.rules import Rules


class Opponent(ABC):
    """Plays one side in each of a thread's games: the other side than `trained`, or each in turn."""

    def __init__(self, trained: str, games: int, rng: np.random.Generator) -> None:
        if trained == "both":
            self._sides = (np.arange(games) + rng.integers(2)) % 2
        else:
            self._sides = np.full(games, Side[trained.upper()].opponent)

    def take_turns(self, games: GameBatch, live: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Overwrite `actions` where it is to move, and return where. `live` numbers the games."""
        turns = games.positions[:, TURN] == self._sides[live]
        if turns.any():
            actions[turns] = self._choose(GameBatch(*(array[turns] for array in games)), live[turns])
        self._follow(live, actions)
        return turns

    @abstractmethod
    def _choose(self, games: GameBatch, numbers: np.ndarray) -> np.ndarray:
        """An action for each game."""

    def _follow(self, numbers: np.ndarray, actions: np.ndarray) -> None:  # noqa: B027
        """Hear of a move in each game."""


class AgentOpponent(Opponent):
    def __init__(
        self, agent: Agent, rules: Rules, starts: GameBatch, trained: str, rng: np.random.Generator
    ) -> None:
        super().__init__(trained, len(starts.ply), rng)
        self._agent = agent
        self._games = [Game(Position(*row), rules=rules) for row in starts.positions.tolist()]

    def _choose(self, games: GameBatch, numbers: np.ndarray) -> np.ndarray:
        decisions = self._agent.decide([self._games[number] for number in numbers])
        return np.array([decision.move.action for decision in decisions])

    def _follow(self, numbers: np.ndarray, actions: np.ndarray) -> None:
        for number, action in zip(numbers, actions.tolist(), strict=True):
            self._games[number].play(action)


class LeagueOpponent(Opponent):
    """Searches as self-play does, but always plays its best move."""

    def __init__(self, search: Search, trained: str, rng: np.random.Generator) -> None:
        super().__init__(trained, search.capacity, rng)
        self._search = search
        self._has_moved = np.zeros(search.capacity, bool)

    def _choose(self, games: GameBatch, numbers: np.ndarray) -> np.ndarray:
        found = self._search.run(games, slots=numbers, continued=self._has_moved[numbers])
        self._has_moved[numbers] = True
        return found.actions[np.arange(len(numbers)), found.choice]
