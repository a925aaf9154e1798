"""A game as text for terminals, and as a picture."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ...support.errors import InputError, suggestion
from ..board import Board
from ..game import Game, Termination

if TYPE_CHECKING:
    from PIL.Image import Image

RENDER_MODES = ("ansi", "human", "rgb_array")
_ENDINGS = {
    Termination.CAPTURES: "Tigers win by captures",
    Termination.TIGERS_BLOCKED: "Goats win: the tigers cannot move",
    Termination.GOATS_BLOCKED: "Tigers win: the goats cannot move",
    Termination.REPETITION: "Draw by repetition",
    Termination.MOVE_LIMIT: "Stopped at the move limit",
}


def status_line(game: Game) -> str:
    """Who is to move or how the game ended, and the goats in hand and captured."""
    state = _ENDINGS[game.outcome.termination] if game.outcome else f"{game.turn.name.title()}s to move"
    position = game.position
    return f"{state}. {position.in_hand} in hand, {position.captured}/{game.rules.captures_to_win} captured."


def render_text(game: Game) -> str:
    """The board in plain ASCII, with a status line under it."""
    board, position = game.rules.board, game.position
    pieces = [
        "T" if position.tigers >> point & 1 else "G" if position.goats >> point & 1 else "."
        for point in range(board.points)
    ]
    drawing = _draw_grid(board, pieces) if _is_grid(board) else _draw_named_points(board, pieces)
    return "\n".join([*(line.rstrip() for line in drawing), status_line(game)])


def render_image(game: Game, size: int = 480, weights: np.ndarray | None = None) -> "Image":
    """An RGB picture `size` pixels square. `weights`, one for each action, are drawn as discs and arrows."""
    from .picture import draw_game  # Pillow is slow to import

    if not 64 <= size <= 2048:
        raise InputError(f"A picture's size must be from 64 to 2048 pixels, not {size}.")
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        actions = len(game.rules.board.moves)
        if weights.shape != (actions,) or not np.isfinite(weights).all():
            raise InputError(f"The weights must be {actions} finite numbers, one for each action.")
    return draw_game(game, size, weights, status_line(game))


def check_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in RENDER_MODES:
        raise InputError(f"Unknown render mode {mode!r}. {suggestion(str(mode), RENDER_MODES)}")
    return mode


def render_in_mode(game: Game, mode: str | None) -> str | np.ndarray | None:
    """What an environment's `render` returns. "human" prints the text, so it needs no display."""
    if mode == "human":
        print(render_text(game), end="\n\n", flush=True)
    if mode == "rgb_array":
        return np.array(render_image(game))
    return render_text(game) if mode == "ansi" else None


def _is_grid(board: Board) -> bool:
    """Whether the rows are equally long and each link joins neighbouring cells."""
    width = board.rows[0]
    links = (link for line in board.lines for link in pairwise(line))
    return set(board.rows) == {width} and all(
        abs(a % width - b % width) <= 1 and abs(a // width - b // width) <= 1 for a, b in links
    )


def _draw_grid(board: Board, pieces: list[str]) -> list[str]:
    width = board.rows[0]
    cells = [(4 * (point % width), 2 * (point // width)) for point in range(board.points)]
    lines = _draw(board, cells, pieces)
    header = "   " + "   ".join(name[0] for name in board.point_names[:width])
    return [header, *(f"{'' if y % 2 else y // 2 + 1:<3}{line}" for y, line in enumerate(lines))]


def _draw_named_points(board: Board, pieces: list[str]) -> list[str]:
    names = zip(pieces, board.point_names, strict=True)
    labels = [name if piece == "." else f"{piece}:{name}" for piece, name in names]
    top = min(y for _, y in board.coordinates)
    cells = [(2 + round(60 * x), round(16 * (y - top))) for x, y in board.coordinates]
    crowded = any(ay == by and abs(ax - bx) < 6 for i, (ax, ay) in enumerate(cells) for bx, by in cells[:i])
    if not crowded:
        return _draw(board, cells, labels)
    remaining = iter(labels)
    return [" ".join(f"{next(remaining):>5}" for _ in range(size)) for size in board.rows]


def _draw(board: Board, cells: list[tuple[int, int]], labels: list[str]) -> list[str]:
    width, height = max(x for x, _ in cells) + 4, max(y for _, y in cells) + 1
    canvas = [[" "] * width for _ in range(height)]
    for line in board.lines:
        for (x0, y0), (x1, y1) in pairwise(cells[point] for point in line):
            stroke = "-" if y0 == y1 else "|" if x0 == x1 else "\\" if (x1 - x0) * (y1 - y0) > 0 else "/"
            steps = abs(y1 - y0) or abs(x1 - x0)
            for step in range(1, steps):
                row = canvas[y0 + (y1 - y0) * step // steps]
                x = math.floor(x0 + (x1 - x0) * step / steps + 0.5)
                row[x] = "X" if {row[x], stroke} == {"/", "\\"} else stroke
    for (x, y), label in zip(cells, labels, strict=True):
        start = x - len(label) // 2
        canvas[y][start : start + len(label)] = label
    return ["".join(row) for row in canvas]
