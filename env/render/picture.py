"""The drawing behind `render_image`. Points are complex numbers, x + yj, in pixels."""

from itertools import combinations, pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..game import Game

_PAPER, _LINE, _INK, _LAST_MOVE = "#f1e3c4", "#8a6a43", "#33261a", "#e6c34f"
_TIGER, _GOAT, _HORN, _POLICY = "#e8821e", "#fdfcf7", "#6f665c", (24, 92, 190)
_OVERSAMPLING = 2  # Pillow does not smooth edges, so draw large and shrink
_FAINTEST_WEIGHT = 0.02  # of the largest; any less would be clutter


def draw_game(game: Game, size: int, weights: np.ndarray | None, caption: str) -> Image.Image:
    board, position = game.rules.board, game.position
    side = size * _OVERSAMPLING
    image = Image.new("RGB", (side, side), _PAPER)
    pen = ImageDraw.Draw(image, "RGBA")
    places = [side * (0.11 + 0.08j + 0.78 * complex(x, y)) for x, y in board.coordinates]
    radius = max(2, min(0.048 * side, 0.4 * min(abs(a - b) for a, b in combinations(places, 2))))

    if game.moves:
        for point in (game.moves[-1].origin, game.moves[-1].target):
            if point is not None:
                pen.circle(_xy(places[point]), 1.3 * radius, _LAST_MOVE)
    for line in board.lines:
        for a, b in pairwise(line):
            pen.line([_xy(places[a]), _xy(places[b])], _LINE, max(1, side // 240))
    for point, place in enumerate(places):
        if position.tigers >> point & 1:
            _draw_tiger(pen, place, radius)
        elif position.goats >> point & 1:
            _draw_goat(pen, place, radius)
        else:
            pen.circle(_xy(place), 0.2 * radius, _LINE)

    font = ImageFont.load_default(0.024 * side)
    for point, (name, place) in enumerate(zip(board.point_names, places, strict=True)):
        occupied = (position.tigers | position.goats) >> point & 1
        corner = _xy(place + radius * (1.15 + 1j if occupied else 0.8 + 0.45j))
        pen.text(corner, name, _LINE, font, "mm", stroke_width=side // 300, stroke_fill=_PAPER)
    if weights is not None and weights.max() > 0:
        _draw_weights(pen, game, places, radius, weights)
    pen.text((side / 2, 0.96 * side), caption, _INK, ImageFont.load_default(0.031 * side), "mm")
    return image.reduce(_OVERSAMPLING)


def _xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag


def _draw_tiger(pen: ImageDraw.ImageDraw, centre: complex, radius: float) -> None:
    edge = max(1, round(radius / 14))
    for ear in (-0.68 - 0.72j, 0.68 - 0.72j):
        pen.circle(_xy(centre + radius * ear), 0.32 * radius, _TIGER, _INK, edge)
    pen.circle(_xy(centre), radius, _TIGER, _INK, edge)
    for out in (-1, 1):
        for y in (0.05j, 0.38j):
            stripe = (out * 0.93 + y - 0.1j, out * 0.9 + y + 0.08j, out * 0.48 + y)
            pen.polygon([_xy(centre + radius * corner) for corner in stripe], _INK)
        pen.circle(_xy(centre + radius * (out * 0.36 - 0.22j)), 0.11 * radius, _INK)
    for wedge in ((-0.13 - 0.97j, 0.13 - 0.97j, -0.42j), (-0.2 + 0.25j, 0.2 + 0.25j, 0.52j)):
        pen.polygon([_xy(centre + radius * corner) for corner in wedge], _INK)


def _draw_goat(pen: ImageDraw.ImageDraw, centre: complex, radius: float) -> None:
    for out in (-1, 1):
        horn = (out * 0.12 - 0.7j, out * 0.58 - 0.5j, out * 0.72 - 1.22j)
        pen.polygon([_xy(centre + radius * corner) for corner in horn], _HORN)
    pen.polygon([_xy(centre + radius * corner) for corner in (-0.24 + 0.7j, 0.24 + 0.7j, 1.15j)], _HORN)
    pen.circle(_xy(centre), 0.82 * radius, _GOAT, _INK, max(1, round(radius / 14)))
    for spot in (-0.32 - 0.15j, 0.32 - 0.15j, 0.38j):
        pen.circle(_xy(centre + radius * spot), 0.09 * radius, _INK)


def _draw_weights(
    pen: ImageDraw.ImageDraw, game: Game, places: list[complex], radius: float, weights: np.ndarray
) -> None:
    """A disc for a placement and an arrow for a step or jump, sized by weight and labelled in percent."""
    font = ImageFont.load_default(max(1, 0.55 * radius))
    largest = weights.max()
    for action in np.argsort(weights):
        move = game.rules.board.moves[action]
        share = weights[action] / largest
        if share < _FAINTEST_WEIGHT:
            continue
        colour = (*_POLICY, round(110 + 120 * share))
        label_at = places[move.target]
        if move.origin is None:
            pen.circle(_xy(label_at), radius * (0.45 + 0.6 * share), colour)
        else:
            tip, tail = label_at, places[move.origin]
            along = radius * (tip - tail) / (abs(tip - tail) or 1)
            across = along * 1j * (0.07 + 0.18 * share)
            neck = tip - 0.8 * along
            left = [tail + along + across, neck + across, neck + 2.4 * across]
            right = [neck - 2.4 * across, neck - across, tail + along - across]
            pen.polygon([_xy(corner) for corner in (*left, tip, *right)], colour)
            label_at = tip - 1.2 * along
        if percent := round(100 * weights[action]):
            pen.text(_xy(label_at), str(percent), "white", font, "mm", stroke_width=2, stroke_fill=_POLICY)
