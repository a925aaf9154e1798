"""A checkpoint as a torch module: probe it, teach it to open in the centre, save it and play it.

python examples/fine_tune.py [AGENT] [NEW CHECKPOINT]
"""

import sys
from pathlib import Path

import torch

from baghzero.agents import load_agent, load_network, save_network
from baghzero.arena import play_match
from baghzero.env import Game
from baghzero.training.export import encode_games

if __name__ == "__main__":
    network = load_network(sys.argv[1] if len(sys.argv) > 1 else "pretrained")
    game = Game()
    inputs, columns = map(torch.from_numpy, encode_games([game]))
    print(f"Win, draw and loss from the start: {network(inputs)[1].softmax(dim=1)[0].tolist()}")

    centre = columns[:, game.after("C3").moves[0].action]  # the network sees a turned board: see `columns`
    optimizer = torch.optim.Adam(network.goat_policy.parameters(), lr=0.01)
    while (policy := network(inputs)[0]).softmax(dim=1)[0, centre] < 0.9:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(policy, centre).backward()
        optimizer.step()

    path = save_network(network, Path(sys.argv[2] if len(sys.argv) > 2 else "centre.safetensors"))
    print(f"{path} is marked: {', '.join(load_network(path).info.taught_by)}.")
    agent = load_agent(f"{path}:sims=0")
    print(f"It opens with {agent.decide([game])[0].move}.")
    print(play_match(agent, path, games=2).summary())  # a live agent, against the same network with search
