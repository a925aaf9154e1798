"""Files of positions: a plain list, or a table whose header has a `position` column."""

import csv
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from ...env.game import Game
from ...env.notation import quoted
from ...env.rules import Rules
from ...support.errors import InputError, NotationError
from ...support.files import read_text

MAX_POSITIONS = 200_000  # each row holds a whole game, about 4 kB
_DELIMITERS = "\t,;"
# Loose on purpose: a damaged position has to be refused, and not taken for a title.
_LIKE_A_POSITION = re.compile(r"(?:[^/\s]*/){3}|[TGX]{5}|[TGXB]\d?/|/\d?[TGXB]{2}|@\d", re.IGNORECASE)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PositionRow:
    game: Game
    line_number: int
    columns: dict[str, str]
    """The row's cells by lower-case heading. A plain list has only `position`."""


def read_position_rows(path: str | Path, rules: Rules) -> list[PositionRow]:
    """Every position in a file. Blank lines, `#` comments and a title are passed over; nothing else is."""
    return parse_position_rows(read_text(path), str(path), rules)


def parse_position_rows(text: str, source: str, rules: Rules) -> list[PositionRow]:
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip().strip(_DELIMITERS) and not line.lstrip().startswith(("#", "```"))
    ]
    if len(lines) > MAX_POSITIONS:
        raise InputError(f"{source} has more than {MAX_POSITIONS:,} lines. Split it.")
    if len(lines) > 1 and not _header(lines[0][1]) and not _LIKE_A_POSITION.search(lines[0][1]):
        number, title = lines.pop(0)
        _log.warning("%s, line %d: took %s for a title.", source, number, quoted(title.strip()))
    header = _header(lines[0][1]) if lines else None
    rows = []
    for number, line in lines[1:] if header else lines:
        try:
            columns = _columns(line, header)
            rows.append(PositionRow(Game(columns["position"], rules=rules), number, columns))
        except (InputError, csv.Error) as error:
            raise NotationError(f"{source}, line {number}: {error}") from error
    if not rows:
        raise InputError(f"{source} holds no positions. Write one a line, like {str(Game(rules=rules))!r}.")
    return rows


def require_playable(rows: list[PositionRow], source: str | Path) -> None:
    """Refuse a finished position by its line, for commands that need a move."""
    for row in rows:
        if outcome := row.game.outcome:
            raise InputError(
                f"{source}, line {row.line_number}: the game is over ({outcome.termination}), "
                "so there is no move. Remove that line."
            )


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _header(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the headings, if this line is a header."""
    if len(line) < csv.field_size_limit():
        for delimiter in _DELIMITERS:
            headings = [cell.lower() for cell in _cells(line, delimiter)]
            if "position" in headings:
                return delimiter, headings
    return None


def _columns(line: str, header: tuple[str, list[str]] | None) -> dict[str, str]:
    if header:
        delimiter, headings = header
        cells = _cells(line, delimiter)
        if any(cells[len(headings) :]):
            raise InputError(f"it has {len(cells)} cells, and the header has {len(headings)}.")
        return dict(zip(headings, cells + [""] * len(headings), strict=False))
    first = next((cell for cell in _cells(re.sub("[,;]", "\t", line), "\t") if cell), "")
    # A tab may stand between the fields of one position, as well as between the columns of a table.
    position = first if " " in first else line.strip()
    if len(re.findall(r"\S+/\S+/\S+", line)) > 1:
        raise InputError("it holds more than one position. Write one a line.")
    return {"position": position}
