"""Give each side a network of its own, then train only the tigers', against a fixed opponent.

python examples/tigers_only.py [PRESET or FILE]
"""

import sys

from baghzero.agents import load_agent, load_network
from baghzero.env import Game
from baghzero.training import train

TIGERS_ONLY = {
    "network.sides": "separate",  # both begin as copies of the shared network
    "selfplay.side": "tiger",
    "selfplay.opponent": "minimax:depth=2",  # any AGENT; or "league", or "self" for the frozen goats
}

if __name__ == "__main__":
    config = sys.argv[1] if len(sys.argv) > 1 else "smoke"
    before = train(config)
    after = train(config, overrides=TIGERS_ONLY, init_from=before)

    games = [Game(), Game(moves=["C1"])]
    old, new = (load_agent(f"{run}:sims=0").decide(games) for run in (before, after))
    for game, first, second in zip(games, old, new, strict=True):
        print(f"The {game.turn}s' policy moved by {abs(first.policy - second.policy).sum():.6f}.")
    print(f"Besides self-play, it was taught by {' and '.join(load_network(after).info.taught_by)}.")
