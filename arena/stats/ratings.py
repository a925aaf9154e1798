"""Maximum-likelihood ratings for many agents, in a game that is asymmetric and often drawn.

The tiger's expected score is the logistic function of (its rating - the goat's + the side's advantage),
so ratings are on the same Elo scale as a match. That score is split into wins, draws and losses by
Davidson's rule, draws² = ν² · wins · losses, with ν fitted too.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from ...support.errors import InputError
from .intervals import ELO_PER_LOGIT, Z_95, Estimate

# Each agent plays one imaginary, even game, spread over its opponents. That keeps every figure finite.
_IMAGINARY_GAME = np.array([0.25, 0.5, 0.25])
# A gauntlet cannot tell every agent's two sides apart, so an agent's lean to one side is held loosely near 0.
_LEAN_DEVIATION = 300 / ELO_PER_LOGIT
_UNBOUNDED = (None, "above", "below", "both")


@dataclass(frozen=True)
class Ratings:
    """In Elo. Each list is by agent, and is relative to the anchor's entry in it."""

    overall: list[Estimate]
    as_tiger: list[Estimate]
    as_goat: list[Estimate]
    tiger_advantage: Estimate
    draw_rate: float
    """The share of draws in a game that is even."""
    unbounded: list[str | None]
    """Where clean sweeps leave a rating without a limit: "above", "below", "both" or None."""


def fit_ratings(results: np.ndarray, anchor: int = 0, distinct: np.ndarray | None = None) -> Ratings:
    """Rate agents by `results[tiger, goat]`, which are the tiger's wins, draws and losses in that pairing.

    A pairing keeps its score, and gives only the certainty of its `distinct[tiger, goat]` games. Dropping the
    repeats would favour whichever result comes about in the most ways.
    """
    agents = len(results)
    points = results @ (1, 0.5, 0) + (results @ (0, 0.5, 1)).T
    if agents < 2 or scipy.sparse.csgraph.connected_components(points, directed=False)[0] > 1:
        raise InputError("Ratings need two or more agents, all linked to each other by games.")
    # A rating has an upper limit only if the anchor took points from it, directly or by way of others.
    no_chain = np.isinf(scipy.sparse.csgraph.shortest_path(points))
    unbounded = [_UNBOUNDED[case] for case in no_chain[anchor] + 2 * no_chain[:, anchor]]

    tigers, goats = results.sum(axis=2).nonzero()
    counts = results[tigers, goats]
    weight = np.ones(len(counts)) if distinct is None else distinct[tigers, goats] / counts.sum(axis=1)
    # Imaginary games shrink with the real ones, or they would pull the score to 50%, except in a sweep.
    swept = counts[:, ::2].max(axis=1) == counts.sum(axis=1)
    imaginary = np.where(swept, 1, weight) * agents / (2 * len(counts))
    counts = counts * weight[:, None] + _IMAGINARY_GAME * imaginary[:, None]

    # Each row of a design gives one pairing's logit from the parameters: the advantage, a rating for
    # each agent but the anchor, and then, for the sides' ratings only, each agent's lean to the tiger.
    each = np.eye(agents)
    rating = np.delete(each, anchor, axis=1)
    design = np.hstack([np.ones((len(counts), 1)), rating[tigers] - rating[goats]])
    overall, draw_rate = _fit(design, counts, np.zeros(agents))
    prior = np.concatenate([np.zeros(agents), np.full(agents, _LEAN_DEVIATION**-2)])
    by_side, _ = _fit(np.hstack([design, each[tigers] + each[goats]]), counts, prior)

    own = np.hstack([np.zeros((agents, 1)), rating])
    lean = each - each[anchor]
    as_tiger, as_goat = by_side(np.hstack([own, lean])), by_side(np.hstack([own, -lean]))
    return Ratings(overall(own), as_tiger, as_goat, overall(each[:1])[0], draw_rate, unbounded)


def _shares(logits: np.ndarray, log_draw_odds: float) -> np.ndarray:
    """(tiger wins, draws, goat wins) for each logit. `log_draw_odds` is log(ν / 2)."""
    odds = np.exp(log_draw_odds)
    logits = np.clip(logits, -30, 30)
    lead = np.tanh(logits / 2)  # wins - losses
    room = np.cosh(logits / 2) ** -2  # 1 - lead²
    draws = odds * room / (odds + np.sqrt(room + (odds * lead) ** 2))
    likelier = (1 - draws + np.abs(lead)) / 2
    rarer = (draws / (2 * odds)) ** 2 / likelier  # a subtraction would cancel to nothing
    return np.stack([np.where(lead > 0, likelier, rarer), draws, np.where(lead > 0, rarer, likelier)], axis=1)


def _fit(
    design: np.ndarray, counts: np.ndarray, prior: np.ndarray
) -> tuple[Callable[[np.ndarray], list[Estimate]], float]:
    """A function that estimates linear combinations of the parameters, and the draw rate of an even game."""
    games = counts.sum(axis=1)
    won, drawn, lost = counts.T

    def loss(point: np.ndarray) -> float:
        return prior @ point[:-1] ** 2 / 2 - (counts * np.log(_shares(design @ point[:-1], point[-1]))).sum()

    def derivatives(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss's gradient, and Fisher's information, in which the last parameter, ν's, stands apart."""
        wins, draws, losses = _shares(design @ point[:-1], point[-1]).T
        lead = wins - losses
        variance = 4 * wins * losses + draws * (wins + losses)
        slope = (2 * wins + draws) * (2 * losses + draws) / 2
        surprise = (won - lost - games * lead) / variance
        draw_surprise = drawn - games * draws + draws * lead * surprise
        gradient = np.append(prior * point[:-1] - design.T @ (surprise * slope), -draw_surprise.sum())
        information = design.T * (games * slope**2 / variance) @ design + np.diag(prior)
        return gradient, scipy.linalg.block_diag(information, games @ (4 * wins * draws * losses / variance))

    given = {"jac": lambda point: derivatives(point)[0], "hess": lambda point: derivatives(point)[1]}
    best = scipy.optimize.minimize(loss, np.zeros(len(prior) + 1), method="trust-exact", tol=1e-7, **given).x
    covariance = np.linalg.inv(derivatives(best)[1][:-1, :-1])

    def estimates(combinations: np.ndarray) -> list[Estimate]:
        values = ELO_PER_LOGIT * combinations @ best[:-1]
        margins = Z_95 * ELO_PER_LOGIT * np.sqrt((combinations @ covariance * combinations).sum(axis=1))
        return [Estimate(*row) for row in np.array([values, values - margins, values + margins]).T.tolist()]

    return estimates, float(_shares(np.zeros(1), best[-1])[0, 1])
