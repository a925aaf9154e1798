"""Tables with a game on each row: its moves in one column, and what else is known in the others."""

import re
from collections.abc import Iterator
from itertools import islice

from ...env.notation import quoted
from ...env.rules import Rules
from ...support.errors import NotationError, errors_at
from .headers import GAME_HEADERS, HEADER_NAME, header_name, kept_headers, one_line
from .reader import Entry, read_entries
from .record import RESULTS, GameRecord
from .tables import Table, find_table
from .tokens import is_title

MOVES_HEADINGS = ("move_history", "move_list", "move_sequence", "movetext", "moves", "history", "pgn")
# The columns that the moves are read under, or checked against.
_GAME_COLUMNS = {"rules": "Rules", "start": "Position", "start_position": "Position"}
_GAME_COLUMNS |= {"position": "FinalPosition", "final_position": "FinalPosition"}
_PLAYER = re.compile(r"(goat|tiger)s?(?:_(?:player|name|agent|engine|algorithm))?")
_QUOTED_LIST = re.compile(r"""\[\s*(?:['"].*)?\]""", re.DOTALL)


def find_game_table(text: str) -> Table | None:
    """None for a title that happens to read "Moves", or for one column, which reads as plain text."""
    table = find_table(text, MOVES_HEADINGS)
    if table is None or len(table.headings) < 2 or not all(is_title(line.text) for line in table.titles):
        return None
    return table if any(len(cells) > 1 for _, cells in islice(table.rows(), 1)) else None


def read_game_table(table: Table, source: str | None, rules: Rules) -> Iterator[Entry]:
    for number, (line, cells) in enumerate(table.rows(), 1):
        with errors_at(f"Game {number}, line {line}"):
            columns = table.named(cells)
            # Beside `move_history`, a column called `moves` may only count them.
            headings = [name for name in MOVES_HEADINGS if re.search(r"[^\d.\[\]]", columns.get(name, ""))]
            if not headings:
                yield None, "has no moves"
                continue
            given = {name: columns.pop(key) for key, name in _GAME_COLUMNS.items() if columns.get(key)}
            record, note = read_moves_cell(columns.pop(headings[0]), source, rules, given)
            _add_columns(record, columns)
            yield record, note


def read_moves_cell(
    cell: str, source: str | None, rules: Rules, row: dict[str, str]
) -> tuple[GameRecord, str]:
    """The game in a cell, in any notation or as a list that a script printed, and any note on it."""
    text = cell[1:-1].replace("'", '"') if _QUOTED_LIST.fullmatch(cell) else cell
    (record, note), *others = list(read_entries(text, rules, source, row)) or [(None, "")]
    if others:
        raise NotationError("it holds more than one game. Write one a row.")
    if not record or (not record.game.ply and is_title(cell)):
        raise NotationError(f"{quoted(cell)} is not a game. Write its moves, or leave the cell empty.")
    return record, note


def _add_columns(record: GameRecord, columns: dict[str, str]) -> None:
    """Every cell becomes a header, so that nothing is lost. A result must agree with the moves."""
    headers = record.headers
    for place, (heading, cell) in enumerate(columns.items(), 1):
        name, result = _header_for(heading, headers), RESULTS.get(cell.lower(), "*")
        if heading in ("winner", "result", "outcome") and result != "*":  # it may name a player instead
            if record.result not in ("*", result):
                raise NotationError(f"The {heading} is {cell}, but the game ends in {record.result!r}.")
            headers["Result"] = result
        elif cell and re.fullmatch(HEADER_NAME, name) and name not in headers:
            headers[name] = one_line(cell)
        elif cell:
            headers[f"Column{place}"] = one_line(f"{heading}: {cell}")
    record.headers = kept_headers(headers)
    record.check_result()


def _header_for(heading: str, taken: dict[str, str]) -> str:
    if (player := _PLAYER.fullmatch(heading)) and player[1].title() not in taken:
        return player[1].title()
    name = header_name(re.sub(r"[\W_]", "", heading.title(), flags=re.ASCII))
    return f"{name}Column" if name in (*GAME_HEADERS, *taken) else name
