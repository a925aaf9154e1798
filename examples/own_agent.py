"""An agent of one's own, in a match.

python examples/own_agent.py [GAMES]
cd examples && baghzero pit python:own_agent:Greedy minimax:depth=2
"""

import random
import sys
from collections.abc import Sequence

from baghzero.agents import Decision
from baghzero.arena import play_match
from baghzero.env import Game, Move, Side


class Greedy:
    """Tigers capture when they can. Goats leave as few captures open as they can."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = random.Random(seed)

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        # Games come in a batch, so that an agent with a network can evaluate them all in one call.
        return [Decision(self.choose(game)) for game in games]

    def choose(self, game: Game) -> Move:
        def merit(move: Move) -> int:
            if game.turn == Side.TIGER:
                return move.over is not None
            return -sum(reply.over is not None for reply in game.after(move).legal_moves())

        return max(game.legal_moves(), key=lambda move: (merit(move), self.rng.random()))


if __name__ == "__main__":
    games = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print(play_match("python:own_agent:Greedy", "random", games=games).summary())
