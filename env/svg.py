"""Games as SVG, for notebooks and the browser board.

A design is a file in art/ that defines `surface`, `tiger` and `goat`. It draws the board by styling `lines`,
`points` and `labels`, which are made here, so that every design fits every board.
"""

import math
import re
import zlib
from functools import cache, lru_cache
from importlib.resources import files
from itertools import combinations, count, pairwise
from typing import Any, NamedTuple, Protocol

from ..support.errors import InputError, suggestion
from .board import Board, Move
from .kernels import TIGER, Position
from .rules import Rules

DESIGNS = ("brass", "wood", "slate")
SIZE = 1000
_MARGIN = 166
_LARGEST_PIECE = 64
_SMALLEST_LABEL = 21
_LARGEST_LABEL = 36  # about 10 pixels on a small phone
_RIM = 60
_DRAWN_RADIUS = 50  # of a piece in art/


class Shown(Protocol):
    """What a picture shows of a `Game`, which imports this module to draw itself in notebooks."""

    rules: Rules

    @property
    def position(self) -> Position: ...
    @property
    def moves(self) -> tuple[Move, ...]: ...
    @property
    def outcome(self) -> Any: ...


class Layout(NamedTuple):
    """Where the points lie in a picture `SIZE` wide, and the radius of a piece."""

    places: list[tuple[float, float]]
    radius: float


def lay_out(board: Board) -> Layout:
    margin = _MARGIN if _is_grid(board) else _MARGIN - 22  # a grid leaves room for labels along its edges
    xs, ys = zip(*board.coordinates, strict=True)
    scale = (SIZE - 2 * margin) / (max(max(xs) - min(xs), max(ys) - min(ys)) or 1)
    middle_x, middle_y = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
    places = [
        (round(SIZE / 2 + (x - middle_x) * scale, 1), round(SIZE / 2 + (y - middle_y) * scale, 1))
        for x, y in board.coordinates
    ]
    nearest = min(math.dist(a, b) for a, b in combinations(places, 2))
    return Layout(places, round(max(12, min(_LARGEST_PIECE, 0.49 * nearest)), 1))


def render_svg(game: Shown, design: str = "brass", size: int = 400) -> str:
    """The current position and last move, as one self-contained picture `size` pixels wide."""
    board, position = game.rules.board, game.position
    places, radius = lay_out(board)
    body = ['<use href="#surface"/>']
    for move in game.moves[-1:]:
        for point, reach in ((move.origin, 0.5), (move.target, 1.1)):
            if point is not None:
                ring = f'<circle cx="{places[point][0]}" cy="{places[point][1]}" r="{radius * reach:.1f}"'
                body.append(f'{ring} fill="none" stroke="#10222e" stroke-width="10"/>')
                body.append(f'{ring} fill="none" stroke="#fff" stroke-width="5"/>')
    for side, points in (("goat", position.goats), ("tiger", position.tigers)):
        body += [
            f'<use href="#{side}" transform="translate({x} {y}) scale({radius / _DRAWN_RADIUS:.2f})"/>'
            for point, (x, y) in enumerate(places)
            if points >> point & 1
        ]
    caption = _caption(game)
    body.append(f'<rect y="{SIZE + 12}" width="{SIZE}" height="68" rx="14" fill="#2a211b"/>')
    body.append(
        f'<text x="{SIZE / 2}" y="{SIZE + 58}" font-family="sans-serif" font-size="34" fill="#f6ecd9" '
        f'text-anchor="middle">{caption}</text>'
    )
    attributes = f'viewBox="0 0 {SIZE} {SIZE + 80}" width="{size:d}" role="img" aria-label="{game}"'
    return _document(attributes, _art(design) + _geometry(board), "".join(body))


def board_svg(board: Board, design: str) -> str:
    """The empty board."""
    return _document(
        f'viewBox="0 0 {SIZE} {SIZE}"', _art(design) + _geometry(board), '<use href="#surface"/>'
    )


def piece_svg(side: str, design: str) -> str:
    """One piece, centred in a picture 2.4 radii wide, which leaves room for its shadow."""
    return _document('viewBox="-60 -60 120 120"', _art(design), f'<use href="#{side}"/>')


def _caption(game: Shown) -> str:
    if game.outcome is None:
        state = "Tigers to move" if game.position.turn == TIGER else "Goats to move"
    else:
        state = "Draw" if game.outcome.winner is None else f"{str(game.outcome.winner).title()}s win"
    return f"{state} · {game.position.in_hand} in hand · {game.position.captured} captured"


def _is_grid(board: Board) -> bool:
    """Whether points with one letter share a column, and points with one number a row."""
    names = board.point_names
    columns = {(name[0], x) for name, (x, _) in zip(names, board.coordinates, strict=True)}
    rows = {(name[1:], y) for name, (_, y) in zip(names, board.coordinates, strict=True)}
    return len(columns) == max(board.rows) and len(rows) == len(board.rows)


def _label_place(board: Board, point: int) -> tuple[float, float]:
    """A place to the upper left of a point's piece, as clear as can be of other pieces, lines and the rim."""
    places, radius = lay_out(board)
    steps = {pair for line in board.lines for pair in pairwise(line)}
    on_lines = [_between(places[a], places[b], part / 12) for a, b in steps for part in range(13)]
    half_width = 0.62 * _label_size(board)
    half_height = 0.38 * _label_size(board)
    near_lines = [
        place for place in on_lines if math.dist(place, places[point]) < 2 * radius + 3 * half_width
    ]

    def gap(label: tuple[float, float], other: tuple[float, float]) -> float:
        across = max(0, abs(label[0] - other[0]) - half_width)
        down = max(0, abs(label[1] - other[1]) - half_height)
        return math.hypot(across, down)

    def beside(angle: float) -> tuple[float, float]:
        x, y = places[point]
        ray = ((x + reach * math.cos(angle), y + reach * math.sin(angle)) for reach in count(radius, 2))
        return next(label for label in ray if gap(label, (x, y)) > 1.1 * radius)

    def crowding(label: tuple[float, float]) -> float:
        under_pieces = sum(max(0, radius - gap(label, place)) for place in places)
        over_lines = max(0, 8 - min((gap(label, place) for place in near_lines), default=8))
        over_rim = max(0, max(abs(each - SIZE / 2) for each in label) + half_width - (SIZE / 2 - _RIM))
        return under_pieces + over_lines + over_rim

    degrees = sorted(range(180, 271, 3), key=lambda each: abs(each - 230))  # of equals, the most diagonal
    return min((beside(math.radians(each)) for each in degrees), key=crowding)


def _between(start: tuple[float, float], end: tuple[float, float], share: float) -> tuple[float, float]:
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])


def _label_size(board: Board) -> int:
    return max(_SMALLEST_LABEL, min(_LARGEST_LABEL, round(0.8 * lay_out(board).radius)))


@lru_cache(maxsize=32)
def _geometry(board: Board) -> str:
    places = lay_out(board).places
    lines = "".join("M" + "L".join("{} {}".format(*places[point]) for point in line) for line in board.lines)
    dots = "".join(f"M{x} {y}h.01" for x, y in places)
    named = list(zip(board.point_names, places, strict=True))
    if _is_grid(board):
        edge = (_RIM + _MARGIN - _LARGEST_PIECE) / 2 + 2
        labels = {(name[0], x, edge) for name, (x, _) in named}
        labels |= {(name[1:], edge, y) for name, (_, y) in named}
    else:
        labels = {(name, *_label_place(board, point)) for point, name in enumerate(board.point_names)}
    size = _label_size(board)
    texts = "".join(
        f'<text x="{x:.0f}" y="{y + 0.36 * size:.0f}">{text}</text>' for text, x, y in sorted(labels)
    )
    return (
        f'<path id="lines" d="{lines}"/><path id="points" d="{dots}"/>'
        f'<g id="labels" font-family="Helvetica,Arial,sans-serif" font-size="{size}" '
        f'font-weight="bold" text-anchor="middle">{texts}</g>'
    )


@cache
def _art(design: str) -> str:
    if design not in DESIGNS:
        raise InputError(f"Unknown design {design!r}. {suggestion(design, DESIGNS)}")
    texts = ((files(__package__) / "art" / f"{name}.svg").read_text("utf-8") for name in ("heads", design))
    return "".join(text.partition("<defs>")[2].partition("</defs>")[0] for text in texts)


def _document(attributes: str, definitions: str, body: str) -> str:
    # A notebook puts all its pictures in one page, where equal ids must mean equal things.
    prefix = f"b{zlib.crc32(definitions.encode()):x}-"
    content = re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}", f"<defs>{definitions}</defs>{body}")
    return f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>{content}</svg>'
