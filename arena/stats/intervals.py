"""What a match says about two agents' difference in strength.

A sample is `counts`: how often each of some evenly spaced scores from 0 to 1 occurred. Single games
have three (loss, draw, win). The two games of an opening depend on each other, so they count as one
observation with five (LL, LD, DD or WL, WD, WW).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which imports each of its parts on first use

ELO_PER_LOGIT = 400 / math.log(10)
Z_95 = 1.959963984540054
_MARGIN = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def elo_of(score: float) -> float:
    return ELO_PER_LOGIT * math.log(score / (1 - score))


def score_of(elo: float) -> float:
    return (1 + math.tanh(elo / ELO_PER_LOGIT / 2)) / 2


def tilt(counts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Divide the observed shares by this to get the likeliest distribution in which `offsets` average 0.

    The constraint's Lagrange multiplier maximises a concave function. When it stops at the edge of its
    range, the remaining probability goes to an extreme score that was never observed.
    """
    terms = list(zip(counts.tolist(), offsets.tolist(), strict=True))  # so few that NumPy would be slower
    low, high = (_MARGIN - 1) / float(offsets.max()), (_MARGIN - 1) / float(offsets.min())

    def slope(multiplier: float) -> float:
        return sum(count * offset / (1 + multiplier * offset) for count, offset in terms)

    if slope(low) <= 0:
        return 1 + low * offsets
    if slope(high) >= 0:
        return 1 + high * offsets
    return 1 + scipy.optimize.brentq(slope, low, high, maxiter=500) * offsets


def evidence_against(counts: np.ndarray, score: float) -> float:
    """The log-likelihood that is lost by holding the expected score at `score`."""
    return float(counts @ np.log(tilt(counts, np.linspace(0, 1, len(counts)) - score)))


def score_estimate(counts: Sequence[float]) -> Estimate:
    """The mean score, with its profile-likelihood interval.

    Unlike a normal interval, it allows for results that did not happen to occur, so it keeps its
    width when every game ends alike.
    """
    observed = np.array(counts, float)
    mean = float(observed @ np.linspace(0, 1, len(observed)) / observed.sum())

    def excess(score: float) -> float:
        return evidence_against(observed, score) - Z_95**2 / 2

    def bound(edge: float) -> float:
        inner = min(max(mean, _MARGIN), 1 - _MARGIN)
        return (
            edge if excess(edge) <= 0 else scipy.optimize.brentq(excess, inner, edge, xtol=1e-14, maxiter=500)
        )

    return Estimate(mean, min(mean, bound(_MARGIN)), max(mean, bound(1 - _MARGIN)))


def elo_estimate(counts: Sequence[float]) -> Estimate:
    """The Elo difference that the score implies. Always finite.

    A clean sweep has no finite estimate and no far bound, so those two are given as if half a game
    had been drawn. Its near bound is exact.
    """
    if not any(counts[1:]):
        mirrored = elo_estimate(counts[::-1])
        return Estimate(-mirrored.value, -mirrored.high, -mirrored.low)
    score = score_estimate(counts)
    if not any(counts[:-1]):
        softened = score_estimate([*counts[:-2], 0.5, counts[-1] - 0.5])
        score = Estimate(softened.value, score.low, softened.high)
    return Estimate(elo_of(score.value), elo_of(score.low), elo_of(score.high))


def performance_rating(results: Iterable[tuple[float, float, int]]) -> float:
    """The rating that best explains some results, each (opponent's rating, score from 0 to 1, games).

    One extra game, drawn, keeps it finite after a clean sweep.

    >>> round(performance_rating([(0, 0.75, 10_000)]))
    191
    """
    results = list(results)
    total = sum(games for _, _, games in results)
    points = sum(score * games for _, score, games in results)
    target = (points + 0.5) / (total + 1)

    def surplus(rating: float) -> float:
        return sum(games * score_of(rating - opponent) for opponent, _, games in results) / total - target

    opponents = [opponent for opponent, _, _ in results]
    return float(scipy.optimize.brentq(surplus, min(opponents) - 5000, max(opponents) + 5000))
