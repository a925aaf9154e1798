"""A board and its rules as one NumPy record, which kernels receive as a single pointer."""

from typing import Any, TypeAlias

import numpy as np

from .board import MAX_ACTIONS, MAX_POINTS, MAX_SYMMETRIES, Board

Tables: TypeAlias = Any
"""A record of `TABLES`. Kernels read `tables.points`; Python reads `tables["points"]`."""

# A set of points is a bitboard: an int64 in which bit n stands for point n.
TABLES = np.dtype(
    [
        ("points", np.int64),
        ("actions", np.int64),
        ("goats", np.int64),
        ("symmetries", np.int64),
        ("captures_to_win", np.int64),
        ("move_limit", np.int64),
        ("repeats_draw", np.int64),
        ("repeats_forbidden", np.int64),
        ("all_points", np.int64),
        # by point
        ("neighbours", np.int64, (MAX_POINTS,)),
        ("step_action", np.int16, (MAX_POINTS, MAX_POINTS)),
        ("first_jump", np.int64, (MAX_POINTS + 1,)),  # jumps from p: first_jump[p] to first_jump[p + 1] - 1
        # by action, as bitboards of one point or none
        ("origin", np.int64, (MAX_ACTIONS,)),
        ("target", np.int64, (MAX_ACTIONS,)),
        ("over", np.int64, (MAX_ACTIONS,)),
        # by symmetry
        ("action_image", np.int16, (MAX_SYMMETRIES, MAX_ACTIONS)),
        ("byte_image", np.uint32, (MAX_SYMMETRIES, 4, 256)),  # the image of each byte of a bitboard
    ],
    align=True,
)


def build_tables(board: Board, captures_to_win: int, repetition: str, move_limit: int) -> Tables:
    tables = np.zeros(1, TABLES)[0]
    tables["points"] = board.points
    tables["actions"] = len(board.moves)
    tables["goats"] = board.goats
    tables["symmetries"] = len(board.symmetries)
    tables["captures_to_win"] = captures_to_win
    tables["move_limit"] = move_limit
    tables["repeats_draw"] = repetition == "threefold"
    tables["repeats_forbidden"] = repetition == "forbidden"
    tables["all_points"] = (1 << board.points) - 1

    tables["first_jump"] = sum(move.over is None for move in board.moves)
    for move in board.moves:
        tables["target"][move.action] = 1 << move.target
        if move.origin is None:
            continue
        tables["origin"][move.action] = 1 << move.origin
        if move.over is None:
            tables["neighbours"][move.origin] |= 1 << move.target
            tables["step_action"][move.origin, move.target] = move.action
        else:
            tables["over"][move.action] = 1 << move.over
            tables["first_jump"][move.origin + 1 :] += 1

    actions = {(move.origin, move.target): move.action for move in board.moves}
    byte_values = np.arange(256, dtype=np.uint32)
    for symmetry, image in enumerate(board.symmetries):
        for move in board.moves:
            origin = None if move.origin is None else image[move.origin]
            tables["action_image"][symmetry, move.action] = actions[origin, image[move.target]]
        for point, target in enumerate(image):
            tables["byte_image"][symmetry, point // 8] |= (byte_values >> point % 8 & 1) << target
    return tables
