"""A head and a loss of one's own: predict how many goats will have been captured when the game ends.

python examples/own_head.py [PRESET or FILE]
"""

import sys
from collections.abc import Sequence

import torch
from torch.nn import functional

from baghzero.agents import load_network
from baghzero.arena import play_match
from baghzero.env import Game, Position
from baghzero.training import train
from baghzero.training.export import encode_games
from baghzero.training.learning import register_head


def final_captures(positions: Sequence[Position]) -> int:
    """`positions` run from a sample's own to the last of its game."""
    return positions[-1].captured


register_head("captures", final_captures, loss=functional.smooth_l1_loss, weight=0.5)

if __name__ == "__main__":
    run = train(sys.argv[1] if len(sys.argv) > 1 else "smoke", overrides={"network.heads": "captures"})
    print(f"Its curve is loss/captures in: tensorboard --logdir {run}")
    print(play_match(f"{run}:sims=16", "random", games=4).summary())

    network = load_network(run)
    features = network.trunk(torch.from_numpy(encode_games([Game()])[0]))
    print(f"From the start it expects {network.heads['captures'](features).item():.1f} captures.")
