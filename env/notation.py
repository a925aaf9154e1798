"""Positions as OBX (also read with runs of empty points, and as FEN) and moves as point names."""

import re

from ..support.errors import NotationError
from .board import Board, Move
from .kernels import GOAT, TIGER, Position
from .rules import STANDARD, Rules

_POINT = r"[A-Z]\d{1,2}"
# OBX's `mA1C1(B1)` names the goat that is taken.
_MOVE = re.compile(
    rf"M?(?P<first>{_POINT})(?:[\s×X-]*?(?P<second>{_POINT}))?(?:\((?P<over>{_POINT})\))?", re.ASCII
)
# Older OBX has no goats in hand; full OBX adds the last move and a turn marker, which change nothing.
# Others write a digit for a run of empty points, and the counts as `g20 c0` or `20 0`.
_OBX = re.compile(
    r"(?P<rows>[TGX1-9/]{1,64}) (?P<turn>[GT]) (?:[@G]?(?P<in_hand>\d{1,3}) C?|C)(?P<captured>\d{1,3})"
    rf"(?: (?:-|M|M?(?:{_POINT}){{1,2}}(?:\({_POINT}\))?))?(?: (?:-|#(?:[GT]\d{{1,5}})?))?",
    re.ASCII,
)
# PyPI baghchal's FEN: B is a tiger, a digit is a run of empty points, and the count is of goat moves made.
_FEN = re.compile(r"(?P<rows>[BG1-9/]{1,64}) (?P<turn>[GB]) (?P<goat_moves>\d{1,5})", re.ASCII)


def quoted(text: str) -> str:
    """A user's text, short enough for an error message."""
    return repr(text if len(text) <= 70 else text[:67] + "...")


def format_position(position: Position, rules: Rules = STANDARD) -> str:
    """OBX: rows from the top, side to move, goats in hand, goats captured."""
    cells = (
        "T" if position.tigers >> point & 1 else "G" if position.goats >> point & 1 else "X"
        for point in range(rules.board.points)
    )
    rows = "/".join("".join(next(cells) for _ in range(size)) for size in rules.board.rows)
    return f"{rows} {'gt'[position.turn]} @{position.in_hand} c{position.captured}"


def parse_position(text: str, rules: Rules = STANDARD) -> Position:
    """Read OBX or FEN in any letter case, and refuse a position whose pieces do not add up."""
    clean = " ".join(text.upper().split())
    match = _OBX.fullmatch(clean) or _FEN.fullmatch(clean)
    rows = re.sub(r"\d", lambda run: "X" * int(run[0]), match["rows"]).replace("B", "T") if match else ""
    if not match or tuple(map(len, rows.split("/"))) != rules.board.rows:
        example = format_position(rules.start, rules)
        raise NotationError(f"{quoted(text)} is not a position. Write it like {example!r}.")
    cells = rows.replace("/", "")
    tigers, goats = (sum(1 << point for point, cell in enumerate(cells) if cell == kind) for kind in "TG")
    if match.re is _FEN:
        placed = min(int(match["goat_moves"]), rules.board.goats)
        in_hand, captured = rules.board.goats - placed, placed - goats.bit_count()
        if captured < 0:
            problem = f"it has {goats.bit_count()} goats, and only {placed} have been placed"
            raise NotationError(f"{quoted(text)} is impossible: {problem}.")
    else:
        captured = int(match["captured"])
        in_hand = int(match["in_hand"] or max(0, rules.board.goats - goats.bit_count() - captured))
    position = Position(tigers, goats, in_hand, captured, GOAT if match["turn"] == "G" else TIGER)
    check_position(position, rules)
    return position


def check_position(position: Position, rules: Rules) -> None:
    """Raise `NotationError` unless the position's pieces and counts fit the rules."""
    board = rules.board
    tigers, goats, in_hand, captured, turn = position
    if min(position) < 0 or turn > TIGER or tigers & goats or (tigers | goats) >> board.points:
        raise NotationError(f"{position} is not a position on the {board.name} board.")
    if tigers.bit_count() != len(board.tiger_starts):
        problem = f"it has {tigers.bit_count()} tigers, not {len(board.tiger_starts)}"
    elif goats.bit_count() + in_hand + captured != board.goats:
        counts = f"{goats.bit_count()} goats on the board, {in_hand} in hand and {captured} captured"
        problem = f"{counts} do not make {board.goats}"
    elif captured > rules.captures_to_win:
        problem = f"the game ends at {rules.captures_to_win} captures"
    else:
        return
    raise NotationError(f"{format_position(position, rules)!r} is impossible: {problem}.")


def parse_move(text: str, board: Board) -> Move:
    """Read `C3` (place) or `A1B1` (step or jump) in any letter case, and `A1-B1`, `A1xC1` or `A1×C1` too."""
    word = text.strip().upper()
    if word in board.moves_by_name:
        return board.moves_by_name[word]
    if match := _MOVE.fullmatch(word):
        first, second, over = match.groups("")
        if move := board.moves_by_name.get(first + second):
            if over and (move.over is None or board.point_names[move.over] != over):
                raise NotationError(f"{move} does not jump over {over}.")
            return move
        if {first, second} <= set(board.point_names):
            raise NotationError(f"{word} is not a move: no step or jump leads from {first} to {second}.")
    raise NotationError(f"{quoted(text)} is not a move. Write a point (C3) or two points (A1B1).")
