"""Check that each agent of the ladder beats the one below it, and derive its rating from that one's.

python benchmarks/ladder.py [FIRST_RUNG]

FIRST_RUNG counts from 1, so 7 measures `pretrained` and `hunter`, which needs the table. Do so whenever
`pretrained` changes, and put its new rating in play/ladder.py. Games already played keep the old one.
"""

import sys
from itertools import pairwise

from baghzero.arena.match.playing import play_match
from baghzero.arena.stats.intervals import performance_rating
from baghzero.play.ladder import LADDER

FIRST_SLOW_RUNG = 6


def main() -> None:
    first = max(2, int(sys.argv[1])) if sys.argv[1:] else 2
    rating = float(LADDER[first - 2].rating)
    for number, (lower, upper) in enumerate(pairwise(LADDER[first - 2 :]), first):
        games = 60 if number >= FIRST_SLOW_RUNG else 200
        result = play_match(upper.spec, lower.spec, games=games, seed=0)
        rating = performance_rating([(rating, result.score, games)])
        print(f"{upper.spec} scores {result.score:.1%} in {games} games against {lower.spec}.", end=" ")
        print(f"Rating {rating:.0f}; in use: {upper.rating}.", flush=True)


if __name__ == "__main__":
    main()
