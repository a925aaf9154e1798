"""How long moves take by the clock. Run it on an idle machine.

python benchmarks/move_time.py [AGENT] [MS] [MOVES]

It times each move of whole games against minimax, after one move that loads the kernels.
"""

import sys
import time

import numpy as np

from baghzero.agents import load_agent
from baghzero.agents.spec import on_the_clock
from baghzero.arena.match.openings import OpeningBook
from baghzero.env import Game, Rules

ALLOWANCE = 1.2


def main(name: str = "pretrained", ms: str = "50", moves: str = "1000") -> None:
    spec = on_the_clock(name, int(ms))
    agent = load_agent(spec)
    opponent = load_agent("minimax:depth=4")
    book = OpeningBook("drawn", Rules(), seed=0)
    agent.decide([Game()])
    taken: list[float] = []
    games = 0
    while len(taken) < int(moves):
        game = book[games].game(Rules())
        while not game.outcome:
            if game.turn == games % 2:
                began = time.perf_counter()
                [decision] = agent.decide([game])
                taken.append(1000 * (time.perf_counter() - began))
            else:
                [decision] = opponent.decide([game])
            game.play(decision.move)
        games += 1
    limit = ALLOWANCE * int(ms)
    median, high, longest = np.percentile(taken, [50, 99, 100])
    in_time = np.mean(np.array(taken) < limit)
    print(f"{spec}: {len(taken)} moves in {games} games, {in_time:.1%} under {limit:g} ms")
    print(f"median {median:.1f} ms, 99th percentile {high:.1f} ms, longest {longest:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
