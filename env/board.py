"""A board as data. Its moves, action numbers and symmetries are derived from its straight lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise

from ..support.errors import InputError

MAX_POINTS = 32
MAX_GOATS = 31
MAX_NEIGHBOURS = 12
MAX_SYMMETRIES = 16
MAX_MOVES = 128  # every step or jump uses a link of its own, so this also bounds the links
MAX_ACTIONS = MAX_POINTS + 4 * MAX_MOVES
_COLUMNS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@dataclass(frozen=True, slots=True)
class Move:
    """A placement (no `origin`), a step, or a jump `over` a goat. `action` is its number on its board."""

    action: int
    origin: int | None
    target: int
    over: int | None
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Board:
    """Points are numbered row by row from the top, and named by place in the row and row: A1, B1, ..."""

    name: str = field(compare=False)
    rows: tuple[int, ...]
    """The number of points in each row."""
    lines: tuple[tuple[int, ...], ...]
    """Straight lines, each as its points in order. Pieces step and jump along them."""
    tiger_starts: tuple[int, ...]
    goats: int
    coordinates: tuple[tuple[float, float], ...] = field(compare=False, repr=False)
    """Where each point is drawn: (x, y) from 0 to 1, with y downwards."""

    def __post_init__(self) -> None:
        problem = self._problem()
        if problem:
            raise InputError(f"Board {self.name!r}: {problem}.")

    def _problem(self) -> str | None:
        if not self.rows or not all(1 <= row <= len(_COLUMNS) for row in self.rows):
            return f"each row needs 1 to {len(_COLUMNS)} points"
        if not 3 <= self.points <= MAX_POINTS:
            return f"it has {self.points} points, and 3 to {MAX_POINTS} are allowed"
        if not 1 <= self.goats <= MAX_GOATS:
            return f"it has {self.goats} goats, and 1 to {MAX_GOATS} are allowed"
        for points in (*self.lines, self.tiger_starts):
            if len(set(points)) != len(points) or not all(0 <= point < self.points for point in points):
                return f"{list(points)} repeats a point or names one outside 0 to {self.points - 1}"
        if not 1 <= len(self.tiger_starts) < self.points:
            return "it needs a tiger and an empty point at the start"
        links = [frozenset(link) for line in self.lines for link in pairwise(line)]
        if len(set(links)) != len(links) or len(links) > MAX_MOVES:
            return f"lines may not overlap, or join more than {MAX_MOVES} pairs of points"
        for point in range(self.points):
            if not 1 <= sum(point in link for link in links) <= MAX_NEIGHBOURS:
                return f"point {self.point_names[point]} needs 1 to {MAX_NEIGHBOURS} neighbours"
        if len({move.name for move in self.moves}) != len(self.moves):
            return "two different moves join the same two points"
        if len(self.coordinates) != self.points or not all(
            len(place) == 2 and all(map(math.isfinite, place)) for place in self.coordinates
        ):
            return "each point needs an (x, y) to be drawn at"
        return None

    @cached_property
    def points(self) -> int:
        return sum(self.rows)

    @cached_property
    def point_names(self) -> tuple[str, ...]:
        return tuple(f"{column}{row}" for row, size in enumerate(self.rows, 1) for column in _COLUMNS[:size])

    @cached_property
    def moves(self) -> tuple[Move, ...]:
        """Every move by action number: placements, steps, then jumps, each block sorted by (from, to)."""
        directed = [*self.lines, *(line[::-1] for line in self.lines)]
        steps = sorted(step for line in directed for step in pairwise(line))
        jumps = sorted((line[i], line[i + 2], line[i + 1]) for line in directed for i in range(len(line) - 2))
        names = self.point_names
        moves = [Move(point, None, point, None, name) for point, name in enumerate(names)]
        for origin, target, over in [*((*step, None) for step in steps), *jumps]:
            moves.append(Move(len(moves), origin, target, over, names[origin] + names[target]))
        return tuple(moves)

    @cached_property
    def moves_by_name(self) -> dict[str, Move]:
        return {move.name: move for move in self.moves}

    @cached_property
    def symmetries(self) -> tuple[tuple[int, ...], ...]:
        """The image of each point under each renumbering that keeps the moves. The identity is first."""
        over = {(move.origin, move.target): move.over for move in self.moves}
        kind = {ends: "step" if middle is None else "jump" for ends, middle in over.items()}
        degree = [sum(move.origin == point for move in self.moves) for point in range(self.points)]

        # Visiting neighbours first makes a wrong guess fail at once, however the points are numbered.
        order: list[int] = []
        while unvisited := [point for point in range(self.points) if point not in order]:
            order.append(max(unvisited, key=lambda point: sum((point, seen) in kind for seen in order)))

        def extend(image: dict[int, int]) -> Iterator[tuple[int, ...]]:
            if len(image) == self.points:
                yield tuple(image[point] for point in range(self.points))
                return
            point = order[len(image)]
            for candidate in set(range(self.points)) - set(image.values()):
                if degree[candidate] == degree[point] and all(
                    kind.get((point, seen)) == kind.get((candidate, image[seen])) for seen in image
                ):
                    yield from extend({**image, point: candidate})

        def keeps_jumps(image: tuple[int, ...]) -> bool:
            jumps = ((m.origin, m.target, m.over) for m in self.moves)
            return all(a is None or c is None or over[image[a], image[b]] == image[c] for a, b, c in jumps)

        found = list(islice(extend({}), MAX_SYMMETRIES + 1))
        if len(found) > MAX_SYMMETRIES:  # symmetries only save work, so such a board goes without
            return (tuple(range(self.points)),)
        return tuple(sorted(filter(keeps_jumps, found)))


STANDARD_BOARD = Board(
    name="standard",
    rows=(5, 5, 5, 5, 5),
    lines=(
        *(tuple(range(5 * row, 5 * row + 5)) for row in range(5)),
        *(tuple(range(column, 25, 5)) for column in range(5)),
        (0, 6, 12, 18, 24),
        (4, 8, 12, 16, 20),
        (2, 6, 10),
        (2, 8, 14),
        (10, 16, 22),
        (14, 18, 22),
    ),
    tiger_starts=(0, 4, 20, 24),
    goats=20,
    coordinates=tuple((column / 4, row / 4) for row in range(5) for column in range(5)),
)


def _ray_points(y: float) -> list[tuple[float, float]]:
    return [(0.5 + slope * y, y) for slope in (-0.45, -0.15, 0.15, 0.45)]


AADU_PULI_BOARD = Board(
    name="aadu-puli",
    rows=(1, 6, 6, 6, 4),
    lines=(
        *(tuple(range(first, first + 6)) for first in (1, 7, 13)),
        (19, 20, 21, 22),
        *((0, 2 + ray, 8 + ray, 14 + ray, 19 + ray) for ray in range(4)),
        (1, 7, 13),
        (6, 12, 18),
    ),
    tiger_starts=(0, 3, 4),
    goats=15,
    coordinates=(
        (0.5, 0.0),
        *(place for y in (0.43, 0.62, 0.81) for place in ((0.0, y), *_ray_points(y), (1.0, y))),
        *_ray_points(1.0),
    ),
)
