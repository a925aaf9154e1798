"""Value targets, from the search's values and the games' results."""

import numpy as np

from ...env.kernels import MOVE_LIMIT, ONGOING
from ..config import SelfPlaySettings
from .games import Ply
from .samples import UNKNOWN_DELAY

_OTHER_SIDE = np.array([-1, 1], np.float32)  # turns (value, draw probability) round


def value_targets(plies: list[Ply], settings: SelfPlaySettings, discount: float) -> list[np.ndarray]:
    """For each ply, (value, draw probability): TD(lambda) between the search's values and the result.

    With `weigh_by_policy`, what followed a move counts only as far as the search believed in that move. An
    opponent's move always counts in full: its mistakes are there to be learned.
    """
    later = np.zeros((len(plies[0].games), 2), np.float32)  # each game's next target, for this ply's mover
    targets = []
    for ply in reversed(plies):
        ended = ply.endings != ONGOING
        later[ply.games[ended]] = np.stack([ply.results[ended], ply.results[ended] == 0], axis=1)
        following = later[ply.games] * discount + np.array([0, 1 - discount], np.float32)
        policy = ply.search.policy
        belief = policy[np.arange(len(policy)), ply.played] / policy.max(axis=1)
        belief[ply.by_opponent | (not settings.weigh_by_policy)] = 1
        bootstrapped = (ply.endings == MOVE_LIMIT) & settings.bootstrap
        weight = (settings.td_lambda * belief * ~bootstrapped)[:, None]
        targets.append((1 - weight) * ply.search.outcome + weight * following)
        later[ply.games] = targets[-1] * _OTHER_SIDE
    return targets[::-1]


def delay_targets(plies: list[Ply], discount: float) -> list[np.ndarray]:
    """For each ply, the share of its game's result that the discount takes. Only a won game shows that."""
    length = np.full(len(plies[0].games), np.nan)
    for number, ply in enumerate(plies, 1):
        length[ply.games[ply.results != 0]] = number
    delays = (1 - discount ** (length[ply.games] - number) for number, ply in enumerate(plies))
    return [np.nan_to_num(delay, nan=UNKNOWN_DELAY) for delay in delays]
