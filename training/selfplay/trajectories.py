"""A shard's games, as arrays."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...agents.search.nodes import Nodes
from ...env.kernels import CAPTURED, MOVE_LIMIT, TIGER, TURN, Position


class Trajectories(NamedTuple):
    """The games that a worker played, with what their searches found.

    A row is a *ply*: a position that was played, and its move. The first game's plies come first, in
    order, then the second game's, and so on.
    """

    played: Nodes
    """The position of each ply, with its moves' priors, visits and values."""
    lengths: np.ndarray
    """(games,): the plies of each game."""
    move: np.ndarray
    """(plies,): which of the position's moves was played, counting from 0."""
    is_random: np.ndarray
    """(plies,): whether the move was drawn at random, in place of the search's."""
    by_opponent: np.ndarray
    """(plies,): whether `selfplay.opponent` made the move."""
    inner: Nodes
    """The nodes that a best-first search expanded, but that were never played. MCTS gives none."""
    last_positions: np.ndarray
    """(games, 5): where each game ended."""
    results: np.ndarray
    """(games,): 1, 0 or -1, for the side that made the last move."""
    endings: np.ndarray
    """(games,): how each game ended, as `env.kernels` numbers it."""

    @property
    def game(self) -> np.ndarray:
        """(plies,): the game's number."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def plies_left(self) -> np.ndarray:
        """(plies,): the plies that follow in the same game, so 0 at a game's last ply."""
        return np.repeat(np.cumsum(self.lengths) - 1, self.lengths) - np.arange(len(self.move))

    @property
    def cut_off(self) -> np.ndarray:
        """(games,): whether the game was stopped before it had a result."""
        return self.endings == MOVE_LIMIT

    @property
    def actions(self) -> np.ndarray:
        """(plies,): the action that was played."""
        return self.played.actions[self.played.first_moves + self.move]

    def games(self) -> Iterator[tuple[Position, ...]]:
        """Each game's positions, from its first to its last."""
        for played, last in zip(
            np.split(self.played.positions, np.cumsum(self.lengths)), self.last_positions, strict=False
        ):
            yield tuple(map(Position._make, [*played.tolist(), last.tolist()]))

    def counts(self) -> dict[str, int]:
        """How many games ended in each way, and their plies and captures in all."""
        first_positions = self.played.positions[np.cumsum(self.lengths) - self.lengths]
        for_tigers = np.where(self.last_positions[:, TURN] == TIGER, -self.results, self.results)
        return {
            "games": len(self.lengths),
            "plies": len(self.move),
            "tiger_wins": int((for_tigers > 0).sum()),
            "goat_wins": int((for_tigers < 0).sum()),
            "draws": int(((self.results == 0) & ~self.cut_off).sum()),
            "cut_off": int(self.cut_off.sum()),
            "captures": int((self.last_positions - first_positions)[:, CAPTURED].sum()),
        }
