"""Right answers for the smallest game, by brute force."""

import random
from functools import cache

from small_games import SQUARE, brute_force

from baghzero.env import Game


@cache
def truth():
    """(value, plies to the end) by position."""
    positions, values, plies = brute_force(SQUARE)
    return dict(zip(positions, zip(values.tolist(), plies.tolist(), strict=True), strict=True))


def games_where(condition, count):
    """Unfinished games whose position and value meet a condition, the same ones every time."""
    found = [position for position, (value, plies) in truth().items() if plies and condition(position, value)]
    return [Game(position, rules=SQUARE) for position in random.Random(0).sample(found, count)]
