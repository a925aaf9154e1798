"""Games small enough to solve by brute force, and that brute force: no symmetry, ranks or cubes."""

import tempfile
from functools import cache
from itertools import combinations

import numpy as np

from baghzero.env import Board, Position, Rules, kernels
from baghzero.env.game import action_buffer
from baghzero.solver import open_table
from baghzero.solver.build import solve


def grid_rules(height, width, tigers, goats, captures, diagonals=()):
    points = height * width
    rows = [tuple(range(first, first + width)) for first in range(0, points, width)]
    columns = [tuple(range(first, points, width)) for first in range(width)]
    places = tuple((point % width / width, point // width / height) for point in range(points))
    board = Board("small", (width,) * height, (*rows, *columns, *diagonals), tigers, goats, places)
    return Rules(board, captures)


SQUARE = grid_rules(3, 3, tigers=(0, 8), goats=6, captures=2, diagonals=((0, 4, 8), (2, 4, 6)))
OBLONG = grid_rules(3, 4, tigers=(0,), goats=4, captures=2)


_FOLDER = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@cache
def small_table(rules):
    folder = tempfile.mkdtemp(dir=_FOLDER.name)
    solve(folder, rules=rules, threads=2)
    return open_table(folder)


def every_position(rules):
    board = rules.board
    for tigers in combinations(range(board.points), len(board.tiger_starts)):
        free = [1 << point for point in range(board.points) if point not in tigers]
        for standing in range(board.goats + 1):
            for goats in map(sum, combinations(free, standing)):
                for captured in range(min(rules.captures_to_win, board.goats - standing) + 1):
                    for turn in (0, 1):
                        in_hand = board.goats - standing - captured
                        yield Position(sum(1 << point for point in tigers), goats, in_hand, captured, turn)


@cache
def brute_force(rules):
    """Every position, with arrays of its value and its plies to the end (-1 for a draw)."""
    positions = list(every_position(rules))
    number = {position: index for index, position in enumerate(positions)}
    values, plies = np.zeros(len(positions), int), np.full(len(positions), -1)
    history, actions, edges = np.zeros(2, np.int64), action_buffer(), []
    for index, position in enumerate(positions):
        ending, count = kernels.advance(rules.tables, np.array(position), history, 0, -1, actions)
        if ending != kernels.ONGOING:
            values[index], plies[index] = kernels.final_value(ending, position.turn), 0
        for action in actions[:count].tolist():
            row = np.array(position)
            kernels.advance(rules.tables, row, history, 1, action, actions)
            edges.append((index, number[tuple(row.tolist())]))

    parents, children = np.array(edges).T
    for distance in range(1, len(positions)):
        best = np.full(len(positions), -1)
        np.maximum.at(best, parents, -values[children])
        settled = (plies < 0) & (best != 0)
        if not settled.any():
            break
        values[settled], plies[settled] = best[settled], distance
    return positions, values, plies
