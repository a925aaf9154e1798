"""Suites: positions with their right answers. Some are shipped; others are tables like the shipped files."""

import lzma
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ...env.board import Move
from ...env.game import Side
from ...env.kernels import Position
from ...env.notation import format_position, parse_move, quoted
from ...env.rules import RULE_SETS, STANDARD, Rules
from ...solver.folders import table_name, values_hold
from ...solver.table import VALUE_NAMES, Table, open_table
from ...support.errors import InputError, errors_at, suggestion
from ...support.files import read_text
from ...support.versions import Format
from ..records.game_tables import find_game_table
from ..records.position_files import PositionRow, parse_position_rows, position_table

FORMAT = Format("suite", 1)
GROUPS = ("goat_placement", "goat_sliding", "tiger_placement", "tiger_sliding")
DATA = Path(__file__).parent / "data"
FINAL_FILE = DATA / "final-positions.tsv.xz"
SHIPPED_FILES = {
    "standard": ("critical-positions.tsv", "solved-positions.tsv"),
    "aadu-puli": ("aadu-puli-positions.tsv.xz",),
}
_VALUES = {name: value for value, name in VALUE_NAMES.items()}
_VERSION_LINE = re.compile(
    r"^[ \t]*#[ \t]*baghzero suite (\d{1,9})(?: for (\S+-captures))?", re.IGNORECASE | re.MULTILINE
)


class Problem(NamedTuple):
    position: Position
    value: int | None
    """For the side to move."""
    optimal: tuple[Move, ...]
    """The moves that keep the value. Empty if the position only tests a value head."""
    game: int | None = None
    """The game that it was drawn from, if known. Positions of one game are not independent evidence."""
    played: str = ""
    """In a file of mistakes, the move that the agent made."""

    @property
    def group(self) -> str:
        return f"{Side(self.position.turn)}_{'placement' if self.position.in_hand else 'sliding'}"


def label(table: Table, positions: Sequence[Position]) -> list[Problem]:
    """Optimal moves are listed only if some move is not, because otherwise no agent could go wrong."""
    problems = []
    for position, solutions in zip(positions, table.solve_moves(positions), strict=True):
        value = max(solution.value for solution in solutions.values())
        optimal = tuple(move for move, solution in solutions.items() if solution.value == value)
        problems.append(Problem(position, value, optimal if len(optimal) < len(solutions) else ()))
    return problems


@cache
def shipped_suite(rules: Rules = STANDARD) -> tuple[Problem, ...]:
    """Critical positions, and others that add losses for the value head. Empty if none ships."""
    files = next((files for name, files in SHIPPED_FILES.items() if values_hold(rules, RULE_SETS[name])), ())
    return tuple(problem for name in files for problem in _read_shipped(name, rules))


@cache
def final_suite() -> tuple[Problem, ...]:
    """For final grades. No setting may ever be tuned on it."""
    return tuple(_read_shipped(FINAL_FILE.name, STANDARD))


def _read_shipped(name: str, rules: Rules) -> list[Problem]:
    data = (DATA / name).read_bytes()
    return parse_suite((lzma.decompress(data) if name.endswith(".xz") else data).decode(), name, rules)


def holds_suite(text: str) -> bool:
    """Whether `text` is a table of positions with answers, and not of games."""
    table = position_table(text)
    return bool(table and {"value", "optimal_moves", "played"} & {*table.headings}) and not find_game_table(
        text
    )


def read_suite(path: str | Path, rules: Rules) -> list[Problem]:
    return parse_suite(read_text(path), path, rules)


def parse_suite(text: str, path: str | Path, rules: Rules) -> list[Problem]:
    """Positions that come with no `value` or `optimal_moves` column are labelled from the solver's table."""
    if version := _VERSION_LINE.search(text):
        FORMAT.check(int(version[1]), path)
        if version[2] and version[2].lower() != table_name(rules):
            raise InputError(
                f"{path} has the answers for {quoted(version[2])}, not {table_name(rules)}. Give its --rules."
            )
    rows = parse_position_rows(text, str(path), rules, used=["value", "optimal_moves", "game"])
    has_answers = any(row.columns.get("value") or row.columns.get("optimal_moves") for row in rows)
    rows = [row for row in rows if not row.game.outcome]  # nobody is ever asked about a finished game
    if has_answers:
        problems = [_parse_problem(row, path) for row in rows]
    else:
        problems = label(open_table(rules=rules), [row.game.position for row in rows])
    return [
        problem._replace(
            game=_game_named(row.columns.get("game", "")), played=row.columns.get("played", "").upper()
        )
        for problem, row in zip(problems, rows, strict=True)
    ]


def _game_named(name: str) -> int | None:
    """Any text can name a game."""
    return int(name) if re.fullmatch("[0-9]{1,9}", name) else zlib.crc32(name.encode()) or None


def _parse_problem(row: PositionRow, path: str | Path) -> Problem:
    value = row.columns.get("value", "").lower()
    names = re.findall(r"[^\s,;]+", row.columns.get("optimal_moves", ""))
    with errors_at(f"{path}, line {row.line_number}"):
        if not value and not names:
            raise InputError("it has neither a value nor optimal moves. Fill one in, or remove the line.")
        if value and value not in _VALUES:
            raise InputError(f"{quoted(value)} is not a value. {suggestion(value, _VALUES)}")
        optimal = tuple(parse_move(name, row.game.rules.board) for name in names)
        if illegal := set(optimal) - set(row.game.legal_moves()):
            raise InputError(f"{illegal.pop()} is listed as optimal, but is not legal in that position.")
    return Problem(row.game.position, _VALUES.get(value), optimal)


def format_suite(problems: Sequence[Problem], rules: Rules) -> str:
    columns = {
        "position": [format_position(each.position, rules) for each in problems],
        "value": ["" if each.value is None else VALUE_NAMES[each.value] for each in problems],
        "optimal_moves": [" ".join(map(str, each.optimal)) for each in problems],
    }
    games = ["" if each.game is None else str(each.game) for each in problems]
    optional = {"played": [each.played for each in problems], "game": games}
    columns |= {heading: cells for heading, cells in optional.items() if any(cells)}
    rows = ["\t".join(row) for row in (columns, *zip(*columns.values(), strict=True))]
    game = "" if values_hold(rules) else f" for {table_name(rules)}"
    return "\n".join([f"# baghzero suite {FORMAT.version}{game}", *rows, ""])


def sample_suite(problems: Sequence[Problem], size: int) -> list[Problem]:
    """`size` problems with moves, even over the groups, and half as many without, even over the values.

    The choice depends on the positions alone, so every checkpoint of every run gets the same sample.
    """
    if size < 1:
        raise InputError(f"A sample needs at least 1 position, not {size}.")
    with_moves = _in_turns([each for each in problems if each.optimal], lambda each: each.group)
    without = _in_turns([each for each in problems if not each.optimal], lambda each: each.value)
    return with_moves[:size] + without[: size // 2]


def _in_turns(problems: list[Problem], kind: Callable[[Problem], Hashable]) -> list[Problem]:
    kinds = defaultdict(list)
    for problem in sorted(problems, key=lambda each: zlib.crc32(str(tuple(each.position)).encode())):
        kinds[kind(problem)].append(problem)
    return [problem for turn in zip_longest(*kinds.values()) for problem in turn if problem]
