"""The ranks, and the agent to face for each."""

from typing import NamedTuple


class Rung(NamedTuple):
    rank: str
    meaning: str
    kind: str
    budget: int | None
    """Its depth or simulations."""
    rating: int
    """From the matches of benchmarks/ladder.py. Once released, it changes only where the agent does."""
    least_score: float = 1
    """What earns the rank: a win, or a draw against an agent that seldom or never loses."""
    frozen: bool = True
    """Whether the agent plays the same in every release."""

    @property
    def spec(self) -> str:
        option = "depth" if self.kind == "minimax" else "sims"
        return f"{self.kind}:{option}={self.budget}" if self.budget else self.kind

    @property
    def stored(self) -> str:
        """What a profile calls it. A game against an agent that may change keeps the rating of its day."""
        return self.spec if self.frozen else f"{self.spec}@{self.rating}"


LADDER = (
    Rung("Pātho", "kid goat", "random", None, 400),
    Rung("Gothālo", "herder", "minimax", 1, 770),
    Rung("Damaru", "tiger cub", "minimax", 2, 1060),
    Rung("Shikāri", "hunter", "minimax", 4, 1310),
    Rung("Sardār", "chief", "minimax", 6, 1510),
    Rung("Ban Rājā", "king of the forest", "minimax", 8, 1640),
    Rung("Guru", "master", "pretrained", 400, 1840, least_score=0.5, frozen=False),
    Rung("Bāgh Bhairav", "tiger god", "hunter", None, 2160, least_score=0.5),
)


def rung_of(name: str | None) -> Rung | None:
    """The rung of an AGENT, or of its `stored` name with the rating that it had then."""
    spec, _, rating = (name or "").partition("@")
    rung = next((rung for rung in LADDER if rung.spec == spec), None)
    return rung._replace(rating=int(rating)) if rung and rating.isdecimal() and len(rating) < 6 else rung
