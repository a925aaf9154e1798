"""Finding where each game of a text ends."""

from collections.abc import Iterator
from contextlib import suppress

from ...env.game import Game
from ...env.notation import quoted
from ...env.rules import Rules
from ...support.errors import InputError, NotationError
from .draft import Draft
from .notations import WHAT_IS_READ, read_move
from .record import GameRecord
from .tokens import BLANK_LINE, Token, rest_of_line, tokenize

Entry = tuple[GameRecord | None, str]
"""A game, or None if it has to be left out, and any note on it."""
_A_GAME_A_LINE = "If each line is a game, end each with * or give --from moves."


def read_entries(
    text: str, rules: Rules, source: str | None, row: dict[str, str] | None = None, is_book: bool = False
) -> Iterator[Entry]:
    """`source` is the notation, or None to detect it. `row` has the headers of a table's cell."""
    spelling = source if source in (None, "baghchal", "libbaghchal") else "ours"
    draft, number, last = Draft(rules, spelling, dict(row or {})), 1, None
    is_closed = False  # though comments may still follow
    for_next_game: list[str] = []
    try:
        for token in tokenize(text):
            if token.kind == "annotation" and is_closed and token.breaks >= BLANK_LINE:
                for_next_game.append(token.text)
            elif token.kind == "annotation":
                draft.annotate([token.text])
            elif token.kind == "title":  # after a position, the next one shows whether the game goes on
                is_closed |= draft.ply > 0 and draft.previous != "position"
            else:
                last = last if is_closed else token
                if is_closed or _begins_a_game(token, draft, source if row is None else "cell", is_book):
                    if draft.previous == "result" and token.kind == "move" and not token.breaks:
                        raise NotationError(f"{quoted(token.text)} follows a result. Give it a new line.")
                    yield draft.finish(), draft.note
                    spelling = draft.spelling if draft.spelling == "libbaghchal" else spelling
                    draft, number, last = Draft(rules, spelling, {}), number + 1, token
                    draft.annotate(for_next_game)
                    for_next_game = []
                draft.take(token)
                is_closed = token.kind in ("result", "torn")
        if draft.previous or draft.headers:
            draft.annotate(for_next_game)
            yield draft.finish(), draft.note
    except InputError as error:
        place = [draft.next_move] if draft.started else []
        place = [f"Game {number}", *place, f"line {last.line}"] if last and row is None else place
        message = f"{', '.join(place)}: {error}" if place else str(error)
        if draft.wrapped and source is None:
            message += f" {_A_GAME_A_LINE}"
        elif isinstance(error, NotationError) and number == 1 and not draft.headers and not draft.ply:
            message += f" {WHAT_IS_READ}"
        raise type(error)(message) from error


def _begins_a_game(token: Token, draft: Draft, layout: str | None, is_book: bool) -> bool:
    """Whether `token` begins the next game, though the one before has no result."""
    if not draft.started:
        return False
    if token.kind == "number":
        is_first = int(token.match["count"]) == 1 and token.match["dots"] in (".", ")")
        return is_first and draft.ply > 0 and bool(token.breaks or draft.game.outcome)
    is_bare = draft.previous == "move" and not draft.headers and draft.number_offset is None
    is_new_line = token.breaks and token.kind in ("move", "position")
    if is_bare and is_new_line and _line_begins_a_game(token, draft, layout, is_book):
        return True
    return (
        _position_begins_a_game(token, draft)
        if token.kind == "position"
        else token.kind in ("header", "torn")
    )


def _line_begins_a_game(token: Token, draft: Draft, layout: str | None, is_book: bool) -> bool:
    """Whether a new line ends a game that has neither move numbers nor headers."""
    if _is_over(draft):
        with suppress(NotationError):  # a step plays on past a repetition, as no new game begins with one
            if draft.waiver and token.kind == "move":
                return read_move(token.text.upper(), str(draft.spelling), draft.game).origin is None
        return True
    if layout == "cell" or token.breaks <= draft.wrapped:
        return False
    if layout == "moves":
        return True
    if token.kind == "move" and not _is_a_game(rest_of_line(token.match.string, token.match.start()), draft):
        draft.wrapped = token.breaks
        return False
    if token.breaks >= BLANK_LINE or layout == "pgn":
        return token.breaks >= BLANK_LINE
    if is_book or draft.spelling == "libbaghchal":  # whose wrapped lines are joined by a dash
        return True
    position = draft.read_position(token)[0] if token.kind == "position" else draft.game.position
    if position != draft.game.position and not draft.move_to(position):
        return True
    # Whether the line is also legal here decides nothing: a typo would then split a game in two.
    raise NotationError(
        "This line could begin a game, and the one above is unfinished. "
        f"{_A_GAME_A_LINE} If the lines are wrapped, number the moves or give --from pgn."
    )


def _position_begins_a_game(token: Token, draft: Draft) -> bool:
    position, last = draft.read_position(token)
    after_blank_line = token.breaks >= BLANK_LINE
    if last:
        return draft.is_after_first_move(position) and draft.game.position.in_hand < position.in_hand
    if position == draft.game.position and not after_blank_line:
        return False
    says_no_move_yet = token.text.split()[-2:] == ["-", "#"]
    if draft.move_to(position):
        return says_no_move_yet and (after_blank_line or _is_over(draft))
    if says_no_move_yet or after_blank_line or position == draft.rules.start:
        return True
    # A finished position after the end is the same game, played on under other rules.
    return _is_over(draft) and not Game(position, rules=draft.rules).outcome


def _is_over(draft: Draft) -> bool:
    """Other programs have no move limit, so ours ends a game only if someone asked for it."""
    return bool(draft.game.outcome) and "move_limit" not in draft.waiver


def _is_a_game(line: str, draft: Draft) -> bool:
    with suppress(InputError):
        return bool(list(read_entries(line, draft.default_rules, draft.spelling)))
    return False
