"""An agent that moves at random: the weakest baseline."""

import random
from collections.abc import Sequence

from ..env.game import Game
from .base import Decision, require_unfinished


class RandomAgent:
    """Plays each legal move with the same probability."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(int(seed))

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        require_unfinished(games)
        moves = [self._random.choice(game.legal_moves()) for game in games]
        return [Decision(move, line=(move,)) for move in moves]
