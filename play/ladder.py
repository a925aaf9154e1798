"""The ranks, and the agent to face for each."""

from typing import NamedTuple

from ..arena.stats.intervals import score_of


class Rung(NamedTuple):
    rank: str
    meaning: str
    spec: str
    rating: int
    """From the matches of benchmarks/ladder.py. Once released, it changes only where the agent does."""
    least_score: float = 1
    """What earns the rank: a win, or a draw against an agent that seldom or never loses."""
    frozen: bool = True
    """Whether the agent plays the same in every release."""

    @property
    def kind(self) -> str:
        return self.spec.partition(":")[0]

    @property
    def budget(self) -> int | None:
        """Its depth or simulations."""
        amount = self.spec.partition("=")[2]
        return int(amount) if amount else None

    @property
    def stored(self) -> str:
        """What a profile calls it. A game against an agent that may change keeps the rating of its day."""
        return self.spec if self.frozen else f"{self.spec}@{self.rating}"


LADDER = (
    Rung("Pātho", "kid goat", "random", 400),
    Rung("Gothālo", "herder", "minimax:depth=1", 770),
    Rung("Damaru", "tiger cub", "minimax:depth=2", 1060),
    Rung("Shikāri", "hunter", "minimax:depth=4", 1310),
    Rung("Sardār", "chief", "minimax:depth=6", 1510),
    Rung("Ban Rājā", "king of the forest", "minimax:depth=8", 1640),
    Rung("Guru", "master", "pretrained:sims=400", 2150, least_score=0.5, frozen=False),
    Rung("Bāgh Bhairav", "tiger god", "hunter", 2160, least_score=0.5),
)
FIRST_RATING = 1000.0
_K_FACTOR = 40


def rung_of(name: str | None) -> Rung | None:
    """The rung of an AGENT, or of its `stored` name with the rating that it had then."""
    spec, _, rating = (name or "").partition("@")
    rung = next((rung for rung in LADDER if rung.spec == spec), None)
    return rung._replace(rating=int(rating)) if rung and rating.isdecimal() and len(rating) < 6 else rung


def next_rating(rating: float, opponent: Rung, score: float) -> float:
    """Elo's update."""
    return rating + _K_FACTOR * (score - score_of(rating - opponent.rating))
