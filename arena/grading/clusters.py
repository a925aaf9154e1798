"""Guessing which positions of a suite come from one game, so that intervals can allow for their likeness."""

from collections.abc import Sequence

import numpy as np

from ...env.kernels import GOATS, TIGERS, TURN
from .suites import Problem

MAX_DISTANCE = 8
"""Two boards are alike if their tigers and goats differ on this many points at most. A step changes two."""
_ROUNDS = 2  # after one, a game's positions are still in several clusters, and intervals too narrow


def with_games(problems: Sequence[Problem]) -> list[Problem]:
    """The problems, with a cluster of similar positions standing in for each unknown `game`."""
    problems = list(problems)
    next_game = 1 + max((problem.game or 0 for problem in problems), default=0)
    for side in (0, 1):
        unknown = [n for n, each in enumerate(problems) if each.game is None and each.position[TURN] == side]
        if unknown:
            clusters = _cluster(np.array([problems[index].position for index in unknown]))
            for index, cluster in zip(unknown, clusters.tolist(), strict=True):
                problems[index] = problems[index]._replace(game=next_game + cluster)
            next_game += len(unknown)
    return problems


def _cluster(positions: np.ndarray) -> np.ndarray:
    """A label for each position. In each round, every cluster joins its nearest, as in Borůvka's method."""
    boards = (positions[:, TIGERS] | positions[:, GOATS] << 32).view(np.uint64)
    labels = np.arange(len(boards))
    for _ in range(_ROUNDS):
        links = []
        for label in np.unique(labels):
            inside = labels == label
            distances = np.bitwise_count(boards[inside, None] ^ boards).min(axis=0)
            distances[inside] = MAX_DISTANCE + 1
            if distances.min() <= MAX_DISTANCE:
                links.append((inside.argmax(), distances.argmin()))
        for one, other in links:
            labels[labels == labels[one]] = labels[other]
    return labels
