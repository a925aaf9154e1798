"""A shard's games, as arrays."""

from typing import NamedTuple

import numpy as np

from ...agents.search.nodes import Nodes
from ...env.kernels import CAPTURED, MOVE_LIMIT, TIGER, TURN, Position


class Trajectories(NamedTuple):
    """The games that a worker played, with what their searches found.

    A row is a *ply*: a position that was played, and its move. Games are played side by side, so every game's
    first ply comes first, then every second ply, and so on. `following` leads from a ply to its game's next.
    """

    played: Nodes
    """The position of each ply, with its moves' priors, visits and values."""
    game: np.ndarray
    """(plies,): the game's number."""
    following: np.ndarray
    """(plies,): the row of the game's next ply, which is a later row, or -1 after its last."""
    move: np.ndarray
    """(plies,): which of the position's moves was played, counting from 0."""
    is_random: np.ndarray
    """(plies,): whether the move was drawn at random, in place of the search's."""
    by_opponent: np.ndarray
    """(plies,): whether `selfplay.opponent` made the move."""
    inner: Nodes
    """The other nodes that a best-first search expanded on the way. MCTS gives none."""
    last_positions: np.ndarray
    """(games, 5): where each game ended."""
    results: np.ndarray
    """(games,): 1, 0 or -1, for the side that made the last move."""
    endings: np.ndarray
    """(games,): how each game ended, as `env.kernels` numbers it."""

    @property
    def cut_off(self) -> np.ndarray:
        """(games,): whether the game was stopped before it had a result."""
        return self.endings == MOVE_LIMIT

    @property
    def actions(self) -> np.ndarray:
        """(plies,): the action that was played."""
        return self.played.actions[self.played.first_moves + self.move]

    def rows_by_game(self) -> list[np.ndarray]:
        """For each game, the rows of its plies in order."""
        return np.split(np.argsort(self.game, kind="stable"), np.bincount(self.game).cumsum()[:-1])

    def positions_of(self, rows: np.ndarray) -> tuple[Position, ...]:
        """The positions of one game's `rows`, followed by its last."""
        listed = [*self.played.positions[rows].tolist(), self.last_positions[self.game[rows[0]]].tolist()]
        return tuple(map(Position._make, listed))

    def counts(self) -> dict[str, int]:
        """How many games ended in each way, and their plies and captures in all."""
        games = len(self.results)
        for_tigers = np.where(self.last_positions[:, TURN] == TIGER, -self.results, self.results)
        return {
            "games": games,
            "plies": len(self.game),
            "tiger_wins": int((for_tigers > 0).sum()),
            "goat_wins": int((for_tigers < 0).sum()),
            "draws": int(((self.results == 0) & ~self.cut_off).sum()),
            "cut_off": int(self.cut_off.sum()),
            "captures": int((self.last_positions - self.played.positions[:games])[:, CAPTURED].sum()),
        }
