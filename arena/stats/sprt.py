"""A sequential test between two Elo differences: the generalised SPRT on a match's score counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...support.errors import InputError, suggestion
from .intervals import ELO_PER_LOGIT, evidence_against, score_of, tilt

ERROR_RATE = 0.05
BOUND = math.log((1 - ERROR_RATE) / ERROR_RATE)
MAX_ELO = {"logistic": 1000, "normalized": 200}
_UNSEEN = 1e-3  # stands for a count of 0, so that every score keeps some probability


@dataclass(frozen=True)
class Sprt:
    """H0: the first agent is `elo0` stronger. H1: it is `elo1` stronger.

    Logistic Elo is what a match reports. Normalized Elo measures the lead in standard deviations of
    a game's score, so that a test's length does not depend on how often games are drawn.
    """

    elo0: float
    elo1: float
    model: str = "logistic"

    def __post_init__(self) -> None:
        if self.model not in MAX_ELO:
            raise InputError(f"Unknown Elo model {self.model!r}. {suggestion(self.model, MAX_ELO)}")
        most = MAX_ELO[self.model]
        if not -most <= self.elo0 < self.elo1 <= most:
            raise InputError(f"--sprt needs E0 below E1, both from -{most} to {most}, as in --sprt 0,20.")

    @staticmethod
    def parse(text: str, model: str = "logistic") -> "Sprt":
        try:
            elo0, elo1 = map(float, text.split(","))
        except ValueError:
            raise InputError(f"--sprt takes two Elo differences, as in --sprt 0,20, not {text!r}.") from None
        return Sprt(elo0, elo1, model.lower().replace("normalised", "normalized"))

    def log_likelihood_ratio(self, counts: Sequence[float]) -> float:
        """Positive when `counts` (see `intervals`) favour H1."""
        observed = np.maximum(np.array(counts, float), _UNSEEN)
        return self._evidence_against(observed, self.elo0) - self._evidence_against(observed, self.elo1)

    def decision(self, counts: Sequence[float]) -> str | None:
        """The hypothesis accepted, "H0" or "H1", or None while the test goes on."""
        ratio = self.log_likelihood_ratio(counts)
        return "H1" if ratio >= BOUND else "H0" if ratio <= -BOUND else None

    def _evidence_against(self, counts: np.ndarray, elo: float) -> float:
        if self.model == "logistic":
            return evidence_against(counts, score_of(elo))
        games_per_observation = (len(counts) - 1) / 2
        return _evidence_against_lead(counts, elo / (2 * ELO_PER_LOGIT) * math.sqrt(games_per_observation))


def _evidence_against_lead(counts: np.ndarray, lead: float) -> float:
    """The log-likelihood lost by holding (mean - 1/2) / standard deviation at `lead`.

    That constraint is not linear in the probabilities, so it is linearised at the latest fit until
    the fit stands still.
    """
    scores = np.linspace(0, 1, len(counts))
    fit = np.full(len(counts), 1 / len(counts))
    evidence = math.inf
    for _ in range(200):
        squares = (scores - fit @ scores) ** 2
        deviation = math.sqrt(fit @ squares)
        divisors = tilt(counts, scores - 0.5 - lead * (deviation + squares / deviation) / 2)
        fit = counts / divisors / (counts / divisors).sum()
        previous, evidence = evidence, float(counts @ np.log(divisors))
        if abs(evidence - previous) < 1e-7:
            break
    return evidence
