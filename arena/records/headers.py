"""The headers of our format: its version, and rules and boards spelled out so that a record needs no file."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ...env.board import Board
from ...env.notation import format_position, quoted
from ...env.rules import RULE_SETS, Rules
from ...env.rules_spec import SETTINGS, parse_settings
from ...support.errors import InputError, NotationError, suggestion
from ...support.versions import Format
from .record import SCORES, GameRecord

FORMAT = Format("record format", 2)
_WRITTEN = f"baghzero {FORMAT.version}"
OPENING = '[Format "baghzero '
HEADER_NAME = r"[A-Za-z][A-Za-z0-9_]*"
BOARD_HEADERS = ("Board", "BoardRows", "BoardLines", "BoardTigers", "BoardGoats", "BoardCoordinates")
# These describe the game itself: they are written from it, and used up in reading it.
GAME_HEADERS = ("Format", "Rules", *BOARD_HEADERS, "Position", "FinalPosition")
# Rating tools know the players by their chess colours. Goats move first, as White does.
_COLOURS = {"White": "Goat", "Black": "Tiger"}
_UNKNOWN_PLAYER = "?"
_KNOWN = (*GAME_HEADERS, *_COLOURS, *_COLOURS.values(), "Seed", "Result", "Reason")
_SPELLINGS = {name.lower(): name for name in _KNOWN} | {"fen": "Position"}


def header_name(name: str) -> str:
    """Our own spelling of a header that we know, in whatever case it came."""
    return _SPELLINGS.get(name.lower(), name)


def header_lines(record: GameRecord) -> list[str]:
    game = record.game
    given = {header_name(name): str(value) for name, value in record.headers.items()}
    derived = (*GAME_HEADERS, *_COLOURS, "Result", "Reason")
    headers = {"Format": _WRITTEN} | {name: given[name] for name in given if name not in derived}
    for colour, side in _COLOURS.items():  # always: Ordo would give a nameless game's result to the next
        headers[colour] = given.get(colour) or given.get(side) or _UNKNOWN_PLAYER
    headers |= _rules_headers(game.rules)
    if game.positions[0] != game.rules.start:
        headers["Position"] = format_position(game.positions[0], game.rules)
    headers["Result"] = SCORES[record.result]
    if record.reason:
        headers["Reason"] = record.reason
    headers["FinalPosition"] = str(game)
    return [_header_line(name, value) for name, value in headers.items()]


def kept_headers(headers: dict[str, str]) -> dict[str, str]:
    """Those that a record keeps once it is read: all but the ones that writing it makes again."""
    kept = {name: value for name, value in headers.items() if name not in GAME_HEADERS}
    for colour, side in _COLOURS.items():
        if kept.get(colour, _UNKNOWN_PLAYER) != _UNKNOWN_PLAYER:
            kept.setdefault(side, kept[colour])
        if "Format" in headers and kept.get(colour) in (kept.get(side), _UNKNOWN_PLAYER):
            kept.pop(colour, None)
    return kept


def _header_line(name: str, value: str) -> str:
    if not re.fullmatch(HEADER_NAME, name):
        raise InputError(f"{quoted(name)} cannot name a header. Use a letter, then letters and digits.")
    escaped = one_line(value).replace("\\", "\\\\").replace('"', '\\"')
    return f'[{name} "{escaped}"]'


def one_line(text: str) -> str:
    """`text` with spaces for line breaks and for the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", text)


def _rules_headers(rules: Rules) -> dict[str, str]:
    named = [name for name, known in RULE_SETS.items() if known.board == rules.board]
    name = rules.name if rules.name in named else next(iter(named), "custom")
    changed = [key for key in SETTINGS if not named or getattr(rules, key) != getattr(RULE_SETS[name], key)]
    spec = ",".join(f"{key}={getattr(rules, key)}" for key in changed)
    board = {} if named else dict(zip(BOARD_HEADERS, _board_values(rules.board), strict=True))
    return {"Rules": f"{name}:{spec}" if spec else name, **board}


def _board_values(board: Board) -> Iterator[str]:
    yield board.name
    yield " ".join(map(str, board.rows))
    yield " ".join("-".join(map(str, line)) for line in board.lines)
    yield " ".join(map(str, board.tiger_starts))
    yield str(board.goats)
    yield " ".join(f"{x},{y}" for x, y in board.coordinates)


def rules_of(headers: dict[str, str]) -> Rules | None:
    """The rules in the headers. Unlike `load_rules` this opens no file, as records come from strangers."""
    if "Format" in headers:
        if not (match := re.fullmatch(r"baghzero\s+([1-9][0-9]{0,5})", headers["Format"].strip().lower())):
            raise NotationError(f"Unknown format {quoted(headers['Format'])}: expected {_WRITTEN!r}.")
        FORMAT.check(int(match[1]), "The game")
        if "Rules" not in headers:
            raise NotationError('The Rules header is missing. Add one, such as [Rules "standard"].')
    if "Rules" not in headers:
        return None
    name, _, spec = "".join(headers["Rules"].lower().split()).partition(":")
    settings = parse_settings(spec)
    if name == "custom":
        return Rules(_board_of(headers), **settings)
    if name not in RULE_SETS:
        raise NotationError(f"Unknown rules {quoted(name)}. {suggestion(name, RULE_SETS)}")
    return replace(RULE_SETS[name], **settings) if settings else RULE_SETS[name]


def _board_of(headers: dict[str, str]) -> Board:
    try:
        rows, tigers = (tuple(map(int, headers[name].split())) for name in ("BoardRows", "BoardTigers"))
        lines = tuple(tuple(map(int, line.split("-"))) for line in headers["BoardLines"].split())
        places = [place.split(",") for place in headers["BoardCoordinates"].split()]
        coordinates = tuple((float(x), float(y)) for x, y in places)
        return Board(headers["Board"], rows, lines, tigers, int(headers["BoardGoats"]), coordinates)
    except KeyError as missing:
        raise NotationError(f"Custom rules need their board. Add the header {missing.args[0]}.") from None
    except ValueError as error:
        raise NotationError(f"The Board headers describe no board: {error}") from None
