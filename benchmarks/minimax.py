"""Minimax's speed beside PyPI baghchal's engine, and the classical agents' optimal-move rates.

python benchmarks/minimax.py speed
python benchmarks/minimax.py strength
"""

import argparse
import time

from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.arena.grading.grades import grade
from baghzero.env import Game

DEPTH = 5
OUR_REPEATS = 100
AGENTS = ["random", "mcts:sims=800", *(f"minimax:depth={depth}" for depth in (2, 4, 6, 8))]


def sample_games() -> list[Game]:
    """The start, and the middle and the end of the placement phase in a game between minimax players."""
    game, agent, games = Game(), MinimaxAgent(4), []
    for ply in (0, 19, 38):
        while game.ply < ply:
            game.play(agent.choose(game).move)
        games.append(game.copy())
    return games


def their_seconds(game: Game) -> float:
    from baghchal.engine import Engine
    from baghchal.env import Board

    board = Board()
    for move in game.moves:
        points = [point for point in (move.origin, move.target) if point is not None]
        board.pure_move("".join(f"{point // 5 + 1}{point % 5 + 1}" for point in points))
    started = time.process_time()
    Engine(DEPTH).get_best_move(board)
    return time.process_time() - started


def speed() -> None:
    ours = theirs = 0.0
    for game in sample_games():
        started, nodes = time.process_time(), 0
        for seed in range(OUR_REPEATS):  # a new agent each time, so that no table is carried over
            agent = MinimaxAgent(DEPTH, seed=seed)
            agent.choose(game)
            nodes += agent.nodes
        elapsed = time.process_time() - started
        mine, other = elapsed / OUR_REPEATS, their_seconds(game)
        print(
            f"ply {game.ply:2}: baghzero {1000 * mine:.2f} ms ({nodes / elapsed / 1e6:.1f}M nodes/s), "
            f"baghchal {other:.2f} s, {other / mine:,.0f} times as fast"
        )
        ours, theirs = ours + mine, theirs + other
    print(f"depth {DEPTH} in all: {theirs / ours:,.0f} times as fast (target: 1,000)")


def strength() -> None:
    for agent in AGENTS:
        started = time.process_time()
        print(
            f"{agent:16} {grade(agent)['optimal']:.1%} optimal, {time.process_time() - started:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "strength"])
    speed() if parser.parse_args().measure == "speed" else strength()
