"""Value targets, from the search's values and the games' results."""

import numpy as np

from ...agents.search.memory import DRAW, VALUE
from ...env.kernels import MOVE_LIMIT, ONGOING
from ..config import SelfPlaySettings
from .games import Ply
from .samples import UNKNOWN_DELAY

_OTHER_SIDE = np.array([-1, 1], np.float32)  # turns (value, draw probability) round


def value_targets(plies: list[Ply], settings: SelfPlaySettings, discount: float) -> list[np.ndarray]:
    """For each ply, (value, draw probability): TD(lambda) between the search's values and the result.

    `weighting` applies to the search's own moves. An opponent's always count in full, since its mistakes are
    there to be learned.
    """
    later = np.zeros((len(plies[0].games), 2), np.float32)  # each game's next target, for this ply's mover
    targets = []
    for ply in reversed(plies):
        ended = ply.endings != ONGOING
        later[ply.games[ended]] = np.stack([ply.results[ended], ply.results[ended] == 0], axis=1)
        following = later[ply.games] * discount + np.array([0, 1 - discount], np.float32)
        if settings.weighting == "hindsight":
            following = _no_worse_than_another_move(ply, following, settings.hindsight_margin)
        belief = _belief_in_move(ply) if settings.weighting == "policy" else 1
        bootstrapped = (ply.endings == MOVE_LIMIT) & settings.bootstrap
        weight = (settings.td_lambda * belief * ~bootstrapped)[:, None].astype(np.float32)
        targets.append((1 - weight) * ply.search.outcome + weight * following)
        later[ply.games] = targets[-1] * _OTHER_SIDE
    return targets[::-1]


def _belief_in_move(ply: Ply) -> np.ndarray:
    policy = ply.search.policy
    belief = policy[np.arange(len(policy)), ply.played] / policy.max(axis=1)
    return np.where(ply.by_opponent, 1, belief)


def _no_worse_than_another_move(ply: Ply, following: np.ndarray, margin: float) -> np.ndarray:
    """A minimax back-up. The other moves were only searched, never played out, so they pay a `margin`."""
    rows, visits = np.arange(len(following)), ply.search.visits
    well_searched = 2 * visits >= visits.max(axis=1, keepdims=True).clip(1)
    well_searched[rows, ply.played] = False
    well_searched[ply.by_opponent] = False
    values = np.where(well_searched, ply.search.move_outcomes[..., VALUE] - margin, -np.inf)
    best = values.argmax(axis=1)
    value, draw = values[rows, best], ply.search.move_outcomes[rows, best, DRAW]
    other = np.stack([value, np.minimum(draw, 1 - np.abs(value))], axis=1)
    return np.where((value > following[:, VALUE])[:, None], other, following)


def delay_targets(plies: list[Ply], discount: float) -> list[np.ndarray]:
    """For each ply, the share of its game's result that the discount takes. Only a won game shows that."""
    length = np.full(len(plies[0].games), np.nan)
    for number, ply in enumerate(plies, 1):
        length[ply.games[ply.results != 0]] = number
    delays = (1 - discount ** (length[ply.games] - number) for number, ply in enumerate(plies))
    return [np.nan_to_num(delay, nan=UNKNOWN_DELAY) for delay in delays]
