"""How each notation spells a move and a whole game."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ...env.board import STANDARD_BOARD, Board, Move
from ...env.game import Game, Side
from ...env.notation import format_position, parse_move, quoted
from ...env.rules import STANDARD
from ...support.errors import InputError, NotationError, errors_at
from .headers import header_lines, one_line
from .record import SCORES, GameRecord, move_number

WHAT_IS_READ = (
    "Games are read as PGN (ours or baghchal's), OBX, libbaghchal, a list of moves, "
    "or a table with a `moves` column. docs/records.md shows how to convert any other file."
)
LINE_WIDTH = 80
_BAGHCHAL = re.compile(r"G([1-5]{2})|(?:G|BX?)([1-5]{2})([1-5]{2})")
_LIBBAGHCHAL = re.compile(r"(?:XX|([A-E][1-5]))([A-E][1-5])")
# Its steps look like ours, so it shows only by a placement. A tiger's step may come first.
_LIBBAGHCHAL_START = re.compile(r"(?:(?:[A-E][1-5]){2}[\s,-]+)?XX[A-E][1-5]", re.IGNORECASE)
_JOINED_STEPS = re.compile(r"(?:[A-E][1-5]){2}-\s*(?:[A-E][1-5]){2}", re.IGNORECASE)
# `p23` places and `m1030c20` jumps: a column and then a row, both from 0.
_DIGITS = re.compile(r"P([0-4]{2})|M([0-4]{2})([0-4]{2})(?:C([0-4]{2}))?")


def spelling_at(move: re.Match[str], board: Board) -> str:
    """How a text spells its moves, judged from its first: "ours", "baghchal" or "libbaghchal"."""
    if board != STANDARD_BOARD:
        return "ours"
    if _JOINED_STEPS.match(move.string, move.start()):
        raise NotationError(
            "These moves may count rows from the top or from the bottom. "
            "Give --from moves (the top) or --from libbaghchal (the bottom)."
        )
    if _LIBBAGHCHAL_START.match(move.string, move.start()):
        return "libbaghchal"
    return "baghchal" if _BAGHCHAL.fullmatch(move[0].upper()) else "ours"


def read_move(word: str, spelling: str, game: Game) -> Move:
    """The move that an upper-case word names. Whatever else it says (side, capture) must be true."""
    board = game.rules.board
    if spelling != "ours" and board != STANDARD_BOARD:
        raise NotationError(f"{spelling} knows only the standard board. Use pgn, obx or moves.")
    if spelling == "baghchal":
        if not (match := _BAGHCHAL.fullmatch(word)):
            raise NotationError(f"{quoted(word)} is not a baghchal move. Write G33, B1112 or Bx1113.")
        move = parse_move("".join("ABCDE"[int(p[1]) - 1] + p[0] for p in match.groups() if p), board)
        if word[0] != "GB"[game.turn] and not game.outcome:
            raise NotationError(f"{word} is illegal: it is the {game.turn}s' turn.")
        if game.turn == Side.TIGER and ("X" in word) != (move.over is not None) and not game.outcome:
            raise NotationError(f"{word} must be written {_baghchal_move(move, game.turn)}: x marks a jump.")
        return move
    if spelling == "libbaghchal":
        if not (match := _LIBBAGHCHAL.fullmatch(word)):
            raise NotationError(f"{quoted(word)} is not a libbaghchal move. Write XXC3 or A5B4.")
        return parse_move("".join(_flipped(point) for point in match.groups() if point), board)
    if (match := _DIGITS.fullmatch(word)) and board == STANDARD_BOARD:
        *ends, over = ("ABCDE"[int(p[0])] + "12345"[int(p[1])] if p else "" for p in match.groups())
        word = "".join(ends) + (f"({over})" if over else "")
    return parse_move(word, board)


def _require_standard_start(game: Game) -> None:
    if game.rules.board != STANDARD_BOARD or game.positions[0] != game.rules.start or not game.ply:
        raise InputError("It needs moves from the start of the standard board. Use pgn, obx or moves.")


def _flipped(point: str) -> str:
    return f"{point[0]}{6 - int(point[1])}"


def _baghchal_move(move: Move, side: int) -> str:
    points = "".join(f"{p // 5 + 1}{p % 5 + 1}" for p in (move.origin, move.target) if p is not None)
    return "GB"[side] + ("" if move.over is None else "x") + points


def _numbered(game: Game, names: Sequence[str]) -> list[str]:
    """Each goat's move with its number and the tiger's reply."""
    first = game.positions[0].turn
    opening = [f"1... {names[0]}"] if names and first == Side.TIGER else []
    plies = range(first, len(names), 2)
    return opening + [f"{move_number(game, ply)}. {' '.join(names[ply : ply + 2])}" for ply in plies]


def baghchal_draw_ply(game: Game) -> int | None:
    """After how many plies PyPI baghchal calls a draw: it counts boards, whichever side is to move."""
    seen: Counter[tuple[int, int]] = Counter()
    for ply, (tigers, goats, in_hand, *_) in enumerate(game.positions):
        seen[tigers, goats] += not in_hand
        if seen[tigers, goats] == 3:
            return ply
    return None


def _write_pgn(record: GameRecord) -> str:
    record.check_result()
    moves = [_annotated(move.name, record, ply) for ply, move in enumerate(record.game.moves, 1)]
    lines = [""]
    for part in (_annotated("", record, 0), *_numbered(record.game, moves), SCORES[record.result]):
        if lines[-1] and len(lines[-1]) + len(part) >= LINE_WIDTH:
            lines.append("")
        lines[-1] = f"{lines[-1]} {part}".lstrip()
    return "\n".join([*header_lines(record), "", *lines])


def _annotated(move: str, record: GameRecord, ply: int) -> str:
    annotations = " ".join(record.annotations.get(ply, ()))
    text = move + annotations if annotations.startswith(("!", "?")) else f"{move} {annotations}"
    return "\n".join(map(one_line, text.strip().split("\n")))


def _write_baghchal(record: GameRecord) -> str:
    game = record.game
    _require_standard_start(game)
    text = " ".join(_numbered(game, [_baghchal_move(move, ply % 2) for ply, move in enumerate(game.moves)]))
    if record.result == "*":
        return text
    # The package's "#" says that the last move ended the game, so other endings go without it.
    over = baghchal_draw_ply(game) == game.ply if record.result == "draw" else game.outcome is not None
    return f"{text}{'#' if over else ''} {SCORES[record.result]}"


def _write_obx(record: GameRecord) -> str:
    game, names = record.game, record.game.rules.board.point_names
    first, *later = game.positions
    lines = [f"{format_position(first, game.rules)} - #"]
    for ply, (move, position) in enumerate(zip(game.moves, later, strict=True)):
        capture = "" if move.over is None else f"({names[move.over]})"
        marker = f"#{'tg'[position.turn]}{move_number(game, ply)}"
        lines.append(f"{format_position(position, game.rules)} m{move}{capture} {marker}")
    return "\n".join(lines)


def _write_libbaghchal(record: GameRecord) -> str:
    _require_standard_start(record.game)
    names = STANDARD_BOARD.point_names
    return "-".join(
        ("XX" if move.origin is None else _flipped(names[move.origin])) + _flipped(names[move.target])
        for move in record.game.moves
    )


def _write_moves(record: GameRecord) -> str:
    game = record.game
    moves = " ".join(move.name for move in game.moves)
    if moves and game.positions[0] == game.rules.start:
        return moves
    return f"{format_position(game.positions[0], game.rules)} {moves or '*'}"


WRITERS: dict[str, Callable[[GameRecord], str]] = {
    "pgn": _write_pgn,
    "baghchal": _write_baghchal,
    "obx": _write_obx,
    "libbaghchal": _write_libbaghchal,
    "moves": _write_moves,
}


def write_games(records: Iterable[tuple[int, GameRecord]], to: str) -> tuple[str, list[str]]:
    """Numbered games as text, and what a reader of that would get wrong, a line for each kind."""
    texts = []
    games_by_loss: dict[str, list[int]] = {}
    for number, record in records:
        with errors_at(f"Game {number} cannot be written as {to}"):
            texts.append(WRITERS[to](record) + "\n")
        for loss in losses(record, to):
            games_by_loss.setdefault(loss, []).append(number)
    warnings = [
        f"Game {first}{f' and {len(others)} more' if others else ''}: {loss}."
        for loss, (first, *others) in games_by_loss.items()
    ]
    return ("\n" if to in ("pgn", "obx") else "").join(texts), warnings


def losses(record: GameRecord, to: str) -> list[str]:
    """What the notation `to` cannot tell of this game."""
    if to == "pgn":
        return []
    game, found = record.game, []
    if headers := [name for name in record.headers if name not in ("Result", "Reason")]:
        found.append(f"{to} does not record the headers: {', '.join(headers)}")
    if record.annotations:
        found.append(f"{to} does not record comments and variations")
    if not game.rules.same_game(STANDARD):
        found.append(f"{to} does not record the rules ({game.rules.name}); read it back with --rules")
    if to != "baghchal" and record.result != "*" and not game.outcome:
        found.append(f"{to} does not record a result that the moves do not show")
    if to == "baghchal" and (baghchal_draw_ply(game) or game.ply) < game.ply:
        found.append("PyPI baghchal calls a draw before the last move, as it ignores whose turn it is")
    return found
