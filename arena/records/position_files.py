"""Files of positions: a plain list, or a table whose header has a `position` column."""

import logging
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...env.game import Game
from ...env.notation import quoted
from ...env.rules import Rules
from ...support.errors import InputError, NotationError, errors_at
from ...support.files import read_text
from .game_tables import MOVES_HEADINGS
from .tables import MAX_TITLE_LINES, Line, Table, content_lines, find_table, split_cells
from .tokens import tokenize

MAX_POSITIONS = 200_000  # each row holds a whole game, about 4 kB
_WHAT_IS_READ = (
    "Positions are read as OBX, with or without digits for empty points, or as baghchal's FEN: "
    "one a line, or in a table's `position` column."
)
_POSITION_HEADINGS = ("position", "positions", "obx", "fen")
_BEST_HEADINGS = ("optimal_move", "optimal", "best_moves", "best_move", "bestmoves", "bestmove", "bm")
_OUR_HEADING = dict.fromkeys(_POSITION_HEADINGS, "position") | dict.fromkeys(_BEST_HEADINGS, "optimal_moves")
_FOR_PEOPLE = ("id", "name", "note", "notes", "comment", "comments", "played")
# Loose on purpose: a damaged position has to be refused, and not taken for a title.
_LIKE_A_POSITION = re.compile(r"/[^/\s]*+/[^/\s]*+/|[TGX]{5}|[TGXB]\d?/|/\d?[TGXB]{2}|@\d", re.IGNORECASE)
_MORE_THAN_A_LAST_MOVE = re.compile(r"\s+\d+\.|[ \n]+[A-Z]\d[^\s,;/]* +[A-Z]\d", re.IGNORECASE)
_log = logging.getLogger(__name__)


class PositionRow(NamedTuple):
    game: Game
    line_number: int
    columns: dict[str, str]
    """The row's cells by our name for their heading. A plain list has only `position`."""


def read_position_rows(path: str | Path, rules: Rules) -> list[PositionRow]:
    """Every position in a file. Blank lines, `#` comments and a title are passed over; nothing else is."""
    return parse_position_rows(read_text(path), str(path), rules)


def parse_position_rows(
    text: str, source: str, rules: Rules, used: Collection[str] = ()
) -> list[PositionRow]:
    """A caller whose result depends on other columns names them as `used`. The rest then get a warning."""
    table = position_table(text)
    titles = table.titles if table else _title_of_list(text)
    listed = ((line.number, [line.text]) for line in islice(content_lines(text), len(titles), None))
    rows: list[PositionRow] = []
    for number, cells in table.rows() if table else listed:
        if len(rows) == MAX_POSITIONS:
            raise InputError(f"{source} has more than {MAX_POSITIONS:,} lines. Split it.")
        with errors_at(f"{source}, line {number}", advice="" if rows else _WHAT_IS_READ):
            columns = table.named(cells) if table else _unnamed(cells[0])
            rows.append(PositionRow(Game(columns["position"], rules=rules), number, columns))
    if not rows:
        raise InputError(f"{source} holds no positions. Write one a line, like {str(Game(rules=rules))!r}.")
    for title in titles:
        _log.warning("%s, line %d: took %s for a title.", source, title.number, quoted(title.text.strip()))
    filled = dict.fromkeys(heading for row in rows for heading, cell in row.columns.items() if cell)
    unused = [quoted(heading) for heading in filled if heading not in ("position", *used, *_FOR_PEOPLE)]
    if used and unused:
        ignored, read = ", ".join(unused[:10]), ", ".join(used)
        _log.warning("%s: ignored %s. The columns that are read: position, %s.", source, ignored, read)
    return rows


def holds_positions(text: str) -> bool:
    """Whether `text` is meant as positions, and not as games."""
    if position_table(text):
        return True
    lines = [line.text for line in islice(content_lines(text), MAX_TITLE_LINES + 1)]
    beginning = "\n".join(lines[len(_title_of_list(text)) :])
    first = next((token for token in tokenize(beginning) if token.kind not in ("title", "annotation")), None)
    if first is None:
        return not lines
    if first.kind != "position":  # though it may be a damaged one
        return first.kind == "move" and "/" in first.text and not find_table(text, MOVES_HEADINGS)
    return not _MORE_THAN_A_LAST_MOVE.match(first.match.string, first.match.end())


def require_playable(rows: list[PositionRow], source: str | Path) -> None:
    """Refuse a finished position by its line, for commands that need a move."""
    for row in rows:
        if outcome := row.game.outcome:
            place = f"{source}, line {row.line_number}"
            raise InputError(f"{place}: the game is over ({outcome.termination}). Remove that line.")


def position_table(text: str) -> Table | None:
    table = find_table(text, ["position"]) or find_table(text, _POSITION_HEADINGS)
    if table is None or any(_LIKE_A_POSITION.search(title.text) for title in table.titles):
        return None
    if len(table.headings) == 1 and table.headings != ["position"]:  # a list under a title
        return None
    renamed = {old: new for old, new in _OUR_HEADING.items() if new not in table.headings}
    return table._replace(headings=[renamed.get(heading, heading) for heading in table.headings])


def _title_of_list(text: str) -> list[Line]:
    lines = list(islice(content_lines(text), 2))
    return lines[:1] if len(lines) > 1 and not _LIKE_A_POSITION.search(lines[0].text) else []


def _unnamed(line: str) -> dict[str, str]:
    """A line of a plain list, which may have more cells after its position."""
    if sum(word.count("/") > 1 for word in line.split()) > 1:
        raise NotationError("it holds more than one position. Write one a line.")
    cells = [cell.strip() for cell in split_cells(re.sub("[,;]", "\t", line), "\t") if cell.strip()]
    # A tab may stand between the fields of one position, as well as between the columns of a table.
    if not cells or " " not in cells[0]:
        return {"position": line.strip()}
    return {"position": cells[0]} | {f"column_{place}": cell for place, cell in enumerate(cells[1:], 2)}
