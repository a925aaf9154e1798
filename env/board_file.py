"""Rules files: a rule set, and optionally a board of one's own, in TOML. See docs/rules.md."""

from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..support.errors import InputError, errors_at, suggestion
from ..support.files import read_toml
from ..support.versions import Format
from .board import MAX_MOVES, MAX_POINTS, Board
from .notation import quoted
from .rules import BOARDS, STANDARD, Rules

FORMAT = Format("rules format", 1)

Points = str | list[str]
"""Point names, as "A1 B1 C1" or ["A1", "B1", "C1"]."""
Place = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=2, max_length=2)]


class _BoardTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: str = Field("custom", min_length=1, max_length=60, pattern=r"^\P{Cc}*$")
    rows: list[Annotated[int, Field(ge=1, le=len(ascii_uppercase))]] = Field(
        min_length=1, max_length=MAX_POINTS
    )
    lines: list[Points] = Field(max_length=MAX_MOVES)
    tigers: Points
    goats: int
    coordinates: dict[str, Place] | None = None


class _RulesFile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    format: int = FORMAT.version
    board: Any = STANDARD.board.name
    captures_to_win: int | None = None
    repetition: str = STANDARD.repetition
    move_limit: int = STANDARD.move_limit


def read_rules_file(path: str | Path) -> Rules:
    data = read_toml(path)
    with errors_at(str(path)):
        return _parse(data)


def _parse(data: dict[str, Any]) -> Rules:
    if not data:
        raise InputError("It sets nothing. Give a board, captures_to_win, repetition or move_limit.")
    file = _validate(_RulesFile, FORMAT.upgrade(data, data.get("format", 1), "It"))
    if isinstance(file.board, dict):
        board = _build_board(_validate(_BoardTable, file.board, "board."))
    elif (name := str(file.board).strip().lower()) in BOARDS:
        board = BOARDS[name]
    else:
        raise InputError(f"Unknown board {quoted(name)}. {suggestion(name, BOARDS)}")
    usual_captures = min(STANDARD.captures_to_win, board.goats)
    captures = usual_captures if file.captures_to_win is None else file.captures_to_win
    return Rules(board, captures, file.repetition.strip().lower(), file.move_limit)


def _validate(model: type[BaseModel], data: dict[str, Any], prefix: str = "") -> Any:
    for key in data:
        if key in model.model_fields:
            continue
        misplaced = key in _RulesFile.model_fields  # TOML puts every key after [board] inside it
        hint = "Move it above [board]." if misplaced else suggestion(key, model.model_fields)
        raise InputError(f"Unknown key {quoted(prefix + key)}. {hint}")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{prefix}{first['loc'][0]}: {first['msg']}.") from error


def _build_board(table: _BoardTable) -> Board:
    names = [f"{column}{row}" for row, size in enumerate(table.rows, 1) for column in ascii_uppercase[:size]]

    def numbers(points: Points) -> tuple[int, ...]:
        text = points if isinstance(points, str) else " ".join(points)
        words = text.upper().replace(",", " ").replace("-", " ").split()
        for index, word in enumerate(words):
            if word not in names:
                raise InputError(f"With rows = {table.rows} there is no point {quoted(word)}.")
            if word in words[:index]:
                raise InputError(f"{quoted(text)} names {word} twice.")
        return tuple(map(names.index, words))

    lines = [numbers(line) for line in table.lines]
    if any(len(line) < 2 for line in lines):
        raise InputError('Each of board.lines needs two points or more, like "A1 B1 C1".')

    if table.coordinates is None:
        places = [(x - (size - 1) / 2, float(y)) for y, size in enumerate(table.rows) for x in range(size)]
    else:
        given = {numbers(name): (x, y) for name, (x, y) in table.coordinates.items()}
        if missing := [name for point, name in enumerate(names) if (point,) not in given]:
            raise InputError(f"board.coordinates lacks {', '.join(missing)}. Give every point, or none.")
        places = [given[(point,)] for point in range(len(names))]
        if len(set(places)) < len(places):
            raise InputError("board.coordinates puts two points in one place. Move one.")

    # Sorted, so that reordering the file leaves it the same board for the checkpoints trained on it.
    return Board(
        name=table.name,
        rows=tuple(table.rows),
        lines=tuple(sorted(min(line, line[::-1]) for line in lines)),
        tiger_starts=tuple(sorted(numbers(table.tigers))),
        goats=table.goats,
        coordinates=_fit_unit_square(places),
    )


def _fit_unit_square(places: list[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    xs, ys = zip(*places, strict=True)
    span = max(max(xs) - min(xs), max(ys) - min(ys)) or 1
    centre_x, centre_y = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2
    return tuple((0.5 + (x - centre_x) / span, 0.5 + (y - centre_y) / span) for x, y in places)
