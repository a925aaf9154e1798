"""A learner of one's own: a value network, taught by TD(0) in self-play, graded alone and then with search.

python examples/own_learner.py [STEPS]
cd examples && baghzero pit python:own_learner:Searcher:weights=../td.pt,sims=400 minimax
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from baghzero.agents import Decision, SearchAgent
from baghzero.arena import grade
from baghzero.env import Game, observe, successors

START = np.array(Game().position)
GAMES = 256
MAX_PLIES = 70
RANDOM_MOVES = 0.1
DISCOUNT = 0.99


def new_network() -> nn.Module:
    inputs = observe(Game()).size
    return nn.Sequential(
        nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1), nn.Tanh()
    )


@torch.no_grad()
def evaluate(network: nn.Module, positions: np.ndarray) -> np.ndarray:
    """The value of each of an (n, 5) array of positions, for the side to move."""
    return network(torch.from_numpy(observe(positions)))[:, 0].numpy()


def look_ahead(network: nn.Module, positions: np.ndarray) -> tuple:
    """All the moves of some positions, and the value of each for the side that makes it."""
    moves = successors(positions)
    return moves, np.where(moves.finished, 1, -DISCOUNT * evaluate(network, moves.positions))


def best_rows(parents: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each position, the row of its move with the highest score."""
    _, first_rows = np.unique(parents, return_index=True)
    return np.lexsort((-scores, parents))[first_rows]


def learn(steps: int, seed: int = 0) -> nn.Module:
    """Each step moves once in every game, and pulls each position's value towards its best move's."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = new_network()
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    positions = np.tile(START, (GAMES, 1))
    plies = rng.integers(MAX_PLIES, size=GAMES)  # so that the games do not all restart together
    for _ in range(steps):
        moves, values = look_ahead(network, positions)
        best = best_rows(moves.parents, values)
        predicted = network(torch.from_numpy(observe(positions)))[:, 0]
        optimizer.zero_grad()
        nn.functional.mse_loss(predicted, torch.from_numpy(values[best])).backward()
        optimizer.step()
        schedule.step()

        random = best_rows(moves.parents, rng.random(len(values)))
        played = np.where(rng.random(GAMES) < RANDOM_MOVES, random, best)
        positions = moves.positions[played]
        plies += 1
        over = moves.finished[played] | (plies >= MAX_PLIES)
        positions[over] = START
        plies[over] = 0
    return network


def load(weights: Path) -> nn.Module:
    network = new_network()
    network.load_state_dict(torch.load(weights))
    return network


class Greedy:
    """Plays the move that the network values most."""

    def __init__(self, weights: Path) -> None:
        self.network = load(weights)

    def decide(self, games: list[Game]) -> list[Decision]:
        moves, values = look_ahead(self.network, np.array([game.position for game in games]))
        return [
            Decision(game.rules.board.moves[moves.actions[row]], value=float(values[row]))
            for game, row in zip(games, best_rows(moves.parents, values), strict=True)
        ]


class Searcher(SearchAgent):
    """The package's search, guided by the network."""

    def __init__(self, weights: Path, sims: int = 100) -> None:
        super().__init__(partial(evaluate, load(weights)), sims=sims)


if __name__ == "__main__":
    torch.set_num_threads(1)
    weights = Path("td.pt")
    if weights.exists():
        sys.exit(f"{weights} is there already. Move it, or delete it.")
    torch.save(learn(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000).state_dict(), weights)
    for agent in (Greedy(weights), Searcher(weights)):
        report = grade(agent, sample=1000)
        found = ", ".join(f"{result} {share:.0%}" for result, share in report["value_accuracy"].items())
        print(f"{report['agent']}: {report['optimal']:.1%} optimal moves; values right: {found}")
