"""Minimax's evaluation function. Ratings are measured against minimax, so these weights must not change."""

from ...env.kernels import TIGER, Position, can_jump, empty_points
from ...env.tables import Tables
from ...support.compiled import inline, lowest_point, popcount

CAPTURED_GOAT = 100
THREATENED_GOAT = 20
TIGER_STEP = 2
BLOCKED_TIGER = -10
SHELTERED_POINT = -20


@inline
def evaluate(tables: Tables, position: Position) -> int:
    """The score for the side to move, in hundredths of a goat. The weights are from the tigers' view."""
    empty = empty_points(tables, position)
    score = CAPTURED_GOAT * position.captured
    threatened = reached = 0  # bitboards
    tigers = position.tigers
    while tigers:
        origin = lowest_point(tigers)
        tigers &= tigers - 1
        targets = tables.neighbours[origin] & empty
        score += TIGER_STEP * popcount(targets)
        for jump in range(tables.first_jump[origin], tables.first_jump[origin + 1]):
            if can_jump(tables, jump, position.goats, empty):
                threatened |= tables.over[jump]
                targets |= tables.target[jump]
        score += BLOCKED_TIGER * (targets == 0)
        reached |= targets
    score += THREATENED_GOAT * popcount(threatened)

    # Goats need an empty point that is ringed by goats and out of reach, or they must give way.
    unreached = empty & ~reached
    while unreached:
        score += SHELTERED_POINT * (tables.neighbours[lowest_point(unreached)] & ~position.goats == 0)
        unreached &= unreached - 1
    return score if position.turn == TIGER else -score
