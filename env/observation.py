"""What the environments show of a position. A network's input features are separate, and versioned."""

import math
from typing import NamedTuple

import numpy as np

from ..support.compiled import inline, kernel, lowest_point
from ..support.errors import InputError, suggestion
from .batches import Positions, position_rows
from .board import Board
from .game import Game
from .kernels import Position, empty_points, load
from .rules import STANDARD, Rules
from .rules_spec import load_rules
from .tables import Tables

KINDS = ("flat", "planes")
PIECE_PLANES, NUMBERS = 3, 4


class Layout(NamedTuple):
    shape: tuple[int, ...]
    offsets: np.ndarray
    """Each point's index within a plane, then the size of a plane, then the cells that each number fills."""


def layout_of(board: Board, kind: str) -> Layout:
    if kind not in KINDS:
        raise InputError(f"Unknown observation {kind!r}. {suggestion(str(kind), KINDS)}")
    if kind == "flat":
        offsets = [*range(board.points), board.points, 1]
        return Layout((PIECE_PLANES * board.points + NUMBERS,), np.array(offsets, np.int64))
    height, width = len(board.rows), max(board.rows)
    cells = [y * width + (width - size) // 2 + x for y, size in enumerate(board.rows) for x in range(size)]
    offsets = [*cells, height * width, height * width]
    return Layout((PIECE_PLANES + NUMBERS, height, width), np.array(offsets, np.int64))


def observe(game: Game | Positions, kind: str = "flat", *, rules: Rules | str = STANDARD) -> np.ndarray:
    """What an environment would show of a game, or of each of a batch of positions under `rules`.

    A position has no history, so it is shown as occurring for the first time.
    """
    if isinstance(game, Game):
        rules = game.rules
        rows = np.array([game.position], np.int64)
        repeats = game.positions.count(game.position) - 1
    else:
        rules = load_rules(rules)
        rows = position_rows(game, rules)
        repeats = 0
    shape, offsets = layout_of(rules.board, kind)
    observations = np.zeros((len(rows), math.prod(shape)), np.float32)
    _write_all(rules.tables, offsets, rows, repeats, observations)
    return observations.reshape(shape if isinstance(game, Game) else (len(rows), *shape))


@kernel
def _write_all(tables: Tables, offsets: np.ndarray, rows: np.ndarray, repeats: int, out: np.ndarray) -> None:
    for index in range(len(rows)):
        write_observation(tables, offsets, load(rows[index]), repeats, out[index])


@inline
def write_observation(
    tables: Tables, offsets: np.ndarray, position: Position, repeats: int, out: np.ndarray
) -> None:
    """Write a position into `out`: one observation, flattened and already zeroed."""
    plane_size, number_size = offsets[tables.points], offsets[tables.points + 1]
    start = 0
    for points in (position.tigers, position.goats, empty_points(tables, position)):
        while points:
            out[start + offsets[lowest_point(points)]] = 1
            points &= points - 1
        start += plane_size
    in_hand, captured = position.in_hand / tables.goats, position.captured / tables.captures_to_win
    for number in (float(position.turn), in_hand, captured, min(repeats, 2) / 2):
        if number:
            out[start : start + number_size] = number
        start += number_size
