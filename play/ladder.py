"""The ranks, and the agent to beat for each."""

from typing import NamedTuple

from ..arena.stats.intervals import score_of


class Rung(NamedTuple):
    rank: str
    meaning: str
    depth: int | None
    """Of minimax. None is the random agent."""
    rating: int
    """From the matches of benchmarks/ladder.py."""

    @property
    def kind(self) -> str:
        return "minimax" if self.depth else "random"

    @property
    def spec(self) -> str:
        return f"{self.kind}:depth={self.depth}" if self.depth else self.kind


LADDER = (
    Rung("Pātho", "kid goat", None, 400),
    Rung("Gothālo", "herder", 1, 770),
    Rung("Damaru", "tiger cub", 2, 1060),
    Rung("Shikāri", "hunter", 4, 1310),
    Rung("Sardār", "chief", 6, 1510),
    Rung("Ban Rājā", "king of the forest", 8, 1640),
)
FIRST_RATING = 1000.0
_K_FACTOR = 40


def rung_of(spec: str | None) -> Rung | None:
    return next((rung for rung in LADDER if rung.spec == spec), None)


def next_rating(rating: float, opponent: Rung, score: float) -> float:
    """Elo's update."""
    return rating + _K_FACTOR * (score - score_of(rating - opponent.rating))
