"""Check that each agent of the browser's ladder beats the one below it, and derive their ratings.

python benchmarks/ladder.py
"""

from itertools import pairwise

from baghzero.arena.match.playing import play_match
from baghzero.arena.stats.intervals import performance_rating
from baghzero.play.ladder import LADDER


def main() -> None:
    rating = float(LADDER[0].rating)
    for lower, upper in pairwise(LADDER):
        games = 60 if upper is LADDER[-1] else 200  # the deepest search is slow
        result = play_match(upper.spec, lower.spec, games=games, seed=0)
        rating = performance_rating([(rating, result.score, games)])
        print(f"{upper.spec} scores {result.score:.1%} against {lower.spec}.", end=" ")
        print(f"Rating {rating:.0f}; in use: {upper.rating}.")


if __name__ == "__main__":
    main()
