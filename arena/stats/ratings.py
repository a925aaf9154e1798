"""Maximum-likelihood ratings for many agents, in a game that is asymmetric and often drawn.

The tiger's expected score is the logistic function of (its rating - the goat's + the side's advantage),
so ratings are on the same Elo scale as a match. That score is split into wins, draws and losses by
Davidson's rule, draws² = ν² · wins · losses, with ν fitted too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from ...support.errors import InputError
from .intervals import ELO_PER_LOGIT, Z_95, Estimate

# Each agent plays one imaginary, even game, spread over its opponents. That keeps every figure finite.
_IMAGINARY_GAME = np.array([0.25, 0.5, 0.25])
# A gauntlet cannot tell every agent's two sides apart, so an agent's lean to one side is held loosely near 0.
_LEAN_DEVIATION = 300 / ELO_PER_LOGIT


class Tally(NamedTuple):
    """The games of one agent as tiger against another as goat. Agents are numbered from 0."""

    tiger: int
    goat: int
    tiger_wins: int
    draws: int
    goat_wins: int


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


def fit_ratings(
    agents: int, tallies: Sequence[Tally], anchor: int = 0, distinct: Sequence[int] | None = None
) -> Ratings:
    """Rate agents that games link to each other, directly or not.

    A tally keeps its score, and gives only the certainty of its `distinct` games. Dropping the repeats would
    favour whichever result comes about in the most ways.
    """
    table = np.array(tallies, int).reshape(-1, 5)
    tigers, goats, counts = table[:, 0], table[:, 1], table[:, 2:]
    points = np.zeros((agents, agents))
    np.add.at(points, (tigers, goats), counts @ (1, 0.5, 0))
    np.add.at(points, (goats, tigers), counts @ (0, 0.5, 1))
    if agents < 2 or scipy.sparse.csgraph.connected_components(points, directed=False)[0] > 1:
        raise InputError("Ratings need two or more agents, all linked to each other by games.")
    # A rating has an upper limit only if the anchor took points from it, directly or by way of others.
    no_chain = np.isinf(scipy.sparse.csgraph.shortest_path(points))
    unbounded = [
        (None, "above", "below", "both")[case] for case in no_chain[anchor] + 2 * no_chain[:, anchor]
    ]
    weight = np.ones(len(tallies)) if distinct is None else distinct / counts.sum(axis=1)
    # Imaginary games shrink with the real ones, or they would pull the score to 50%, except in a sweep.
    swept = counts[:, ::2].max(axis=1) == counts.sum(axis=1)
    imaginary = np.where(swept, 1, weight) * agents / (2 * len(tallies))
    counts = counts * weight[:, None] + _IMAGINARY_GAME * imaginary[:, None]

    # Each row of a design gives one tally's logit from the parameters: the advantage, a rating for
    # each agent but the anchor, and then, for the sides' ratings only, each agent's lean to the tiger.
    each = np.eye(agents)
    rating = np.delete(each, anchor, axis=1)
    design = np.hstack([np.ones((len(tallies), 1)), rating[tigers] - rating[goats]])
    overall = _fit(design, counts, np.zeros(agents))
    prior = np.concatenate([np.zeros(agents), np.full(agents, _LEAN_DEVIATION**-2)])
    by_side = _fit(np.hstack([design, each[tigers] + each[goats]]), counts, prior)

    own = np.hstack([np.zeros((agents, 1)), rating])
    lean = each - each[anchor]
    return Ratings(
        overall=overall.estimates(own),
        as_tiger=by_side.estimates(np.hstack([own, lean])),
        as_goat=by_side.estimates(np.hstack([own, -lean])),
        tiger_advantage=overall.estimates(each[:1])[0],
        draw_rate=float(_shares(np.zeros(1), overall.log_draw_odds)[0, 1]),
        unbounded=unbounded,
    )


@dataclass(frozen=True)
class _Fit:
    parameters: np.ndarray
    covariance: np.ndarray
    log_draw_odds: float

    def estimates(self, combinations: np.ndarray) -> list[Estimate]:
        values = ELO_PER_LOGIT * combinations @ self.parameters
        margins = Z_95 * ELO_PER_LOGIT * np.sqrt((combinations @ self.covariance * combinations).sum(axis=1))
        pairs = zip(values.tolist(), margins.tolist(), strict=True)
        return [Estimate(value, value - margin, value + margin) for value, margin in pairs]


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


def _fit(design: np.ndarray, counts: np.ndarray, prior: np.ndarray) -> _Fit:
    """Fisher scoring. The mean and ν are orthogonal parameters, so each takes a step of its own."""
    games = counts.sum(axis=1)
    won, drawn, lost = counts.T
    parameters = np.zeros(design.shape[1])
    log_draw_odds = 0.0

    def log_posterior(parameters: np.ndarray, log_draw_odds: float) -> float:
        shares = _shares(design @ parameters, log_draw_odds)
        return float((counts * np.log(shares)).sum() - prior @ parameters**2 / 2)

    for _ in range(500):
        wins, draws, losses = _shares(design @ parameters, log_draw_odds).T
        lead = wins - losses
        variance = 4 * wins * losses + draws * (wins + losses)
        slope = (2 * wins + draws) * (2 * losses + draws) / 2
        surprise = won - lost - games * lead
        information = design.T * (games * slope**2 / variance) @ design + np.diag(prior)
        step = np.linalg.solve(information, design.T @ (surprise * slope / variance) - prior * parameters)
        draw_surprise = drawn - games * draws + draws * lead / variance * surprise
        draw_step = draw_surprise.sum() / (games * 4 * wins * draws * losses / variance).sum()

        size = max(np.abs(step).max(), abs(draw_step))
        scale = 1 / max(size, 1)
        before = log_posterior(parameters, log_draw_odds)
        while scale * size > 1e-7 and (
            log_posterior(parameters + scale * step, log_draw_odds + scale * draw_step) < before
        ):
            scale /= 2
        if scale * size <= 1e-7:
            break
        parameters, log_draw_odds = parameters + scale * step, log_draw_odds + scale * draw_step
    return _Fit(parameters, np.linalg.inv(information), log_draw_odds)
