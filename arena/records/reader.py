"""Replaying a text's tokens as games, and finding where each game ends."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ...env.board import STANDARD_BOARD
from ...env.game import Game, Side
from ...env.kernels import Position
from ...env.notation import format_position, parse_move, parse_position, quoted
from ...env.rules import Rules
from ...support.errors import InputError, NotationError
from .draft import Draft
from .headers import header_name, one_line
from .notations import WHAT_IS_READ, baghchal_draw_ply, is_libbaghchal
from .record import Entry, GameRecord, result_named
from .tokens import Token, tokenize

_REST_OF_LINE = re.compile(r".*")
_BLANK_LINE = 2  # line ends in a row
_A_GAME_A_LINE = "If each line is a game, end each with * or give --from moves."


class Reader:
    """Reads games from a text, with a method for each kind of token.

    `source` is the notation, or None to detect it. `headers` come with a table's cell, from its row.
    """

    def __init__(
        self, rules: Rules, source: str | None, headers: dict[str, str] | None = None, is_book: bool = False
    ) -> None:
        self._rules = rules
        self._source = source
        self._spelling = source if source in (None, "baghchal", "libbaghchal") else "ours"
        self._in_cell = headers is not None
        self._is_book = is_book
        self._draft = Draft(rules, self._spelling, dict(headers or {}))
        self._previous = ""  # the kind of the game's last token
        self._line = 1
        self._closed = 0
        self._ready: list[Entry] = []  # held back, as a comment may follow a result

    def read(self, text: str) -> Iterator[Entry]:
        try:
            for token in tokenize(text):
                if token.kind == "annotation":
                    self._annotation(token)
                    continue
                if token.kind == "title" and self._previous == "position":
                    continue  # the next position shows whether the game goes on
                while self._ready and token.kind != "title":
                    yield self._ready.pop(0)
                self._line = token.line
                if self._ends_at_line_break(token):
                    self._close()
                getattr(self, f"_{token.kind}")(token)
                self._previous = token.kind
            self._close()
        except InputError as error:
            raise type(error)(self._with_place(error)) from error
        self._annotate_last_game(self._draft.annotations.get(0, []))
        yield from self._ready

    def _with_place(self, error: InputError) -> str:
        draft = self._draft
        move = [draft.next_move] if draft.started else []
        place = move if self._in_cell else [f"Game {self._closed + 1}", *move, f"line {self._line}"]
        message = f"{', '.join(place)}: {error}" if place else str(error)
        if draft.wrapped and self._source is None:
            return f"{message} {_A_GAME_A_LINE}"
        understood = self._closed or draft.headers or (draft.started and draft.started.ply)
        return f"{message} {WHAT_IS_READ}" if isinstance(error, NotationError) and not understood else message

    def _ends_at_line_break(self, token: Token) -> bool:
        """Whether the line end before `token` closes a game that has neither move numbers nor headers."""
        draft = self._draft
        if token.breaks < 1 or token.kind not in ("move", "position"):
            return False
        if not draft.started or self._previous != "move" or draft.headers or draft.number_offset is not None:
            return False
        if draft.over:
            return not (token.kind == "move" and self._steps_past_repetition(token))
        if self._in_cell or token.breaks <= draft.wrapped:
            return False
        if self._source == "moves":
            return True
        if not self._is_a_game_by_itself(token):
            draft.wrapped = token.breaks
            return False
        if token.breaks >= _BLANK_LINE:
            return True
        if self._source == "pgn":
            return False
        # A dash would have joined libbaghchal's lines.
        if self._is_book or draft.spelling == "libbaghchal":
            return True
        if token.kind == "position":
            position = parse_position(token.match["board"], draft.rules)
            if position != draft.game.position and not draft.move_to(position):
                return True
        # Whether the line is also legal here decides nothing: a typo would then split a game in two.
        raise NotationError(
            "This line could begin a game, and the one above is unfinished. "
            f"{_A_GAME_A_LINE} If the lines are wrapped, number the moves or give --from pgn."
        )

    def _is_a_game_by_itself(self, token: Token) -> bool:
        """Whether the line that `token` begins would be a legal game if it stood alone."""
        if token.kind == "position":
            return True
        line = _REST_OF_LINE.match(token.match.string, token.match.start())
        with suppress(InputError):
            return bool(line and list(Reader(self._rules, self._draft.spelling).read(line[0])))
        return False

    def _steps_past_repetition(self, token: Token) -> bool:
        """A new game would begin with a placement."""
        with suppress(NotationError):
            word = token.match["word"].upper()
            return self._draft.may_pass_repetition and self._draft.read_move(word).origin is not None
        return False

    def _annotation(self, token: Token) -> None:
        draft = self._draft
        if draft.is_empty and self._ready and token.breaks < _BLANK_LINE:
            self._annotate_last_game([token.annotation])
        else:
            ply = draft.started.ply if draft.started else 0
            draft.annotations.setdefault(ply, []).append(token.annotation)

    def _annotate_last_game(self, annotations: list[str]) -> None:
        if annotations and self._ready and (record := self._ready[-1].record):
            record.annotations.setdefault(record.game.ply, []).extend(annotations)

    def _title(self, token: Token) -> None:
        if self._draft.started and self._draft.game.ply:
            self._close()

    def _torn(self, token: Token) -> None:
        if self._draft.started:
            self._close()
        self._begin_next(None, f"is cut short (it begins on line {token.line})")

    def _unknown(self, token: Token) -> None:
        advice = {
            "{": "A comment ends at the next brace.",
            "(": "A variation follows a move, and ends with ')'.",
        }
        fix = advice.get(token.match[0][0], "Remove it, or put it in {braces}.")
        raise NotationError(f"Cannot read {quoted(token.match[0])}. {fix}")

    def _header(self, token: Token) -> None:
        if self._draft.started:
            self._close()
        name = header_name(token.match["name"])
        value = token.match["value"] or token.match["curly"] or ""
        if name in self._draft.headers:
            raise NotationError(f"The header {name} is given twice. Remove one.")
        self._draft.headers[name] = one_line(re.sub(r'\\(["\\])', r"\1", value))

    def _number(self, token: Token) -> None:
        number = int(token.match["count"])
        game = self._draft.started
        for_tiger = token.match["dots"] not in (".", ")")
        if game and game.ply and number == 1 and not for_tiger and (token.breaks or game.outcome):
            self._close()
        self._draft.check_number(number)

    def _move(self, token: Token) -> None:
        if self._previous == "result" and not token.breaks:
            raise NotationError(f"{quoted(token.match[0])} follows a result. Start each game on a new line.")
        word = token.match["word"].upper()
        if word[0] == "[":
            raise NotationError(f'Cannot read the header at {quoted(token.match[0])}. Write [Name "value"].')
        draft = self._draft
        is_undecided = draft.spelling is None and draft.rules.board == STANDARD_BOARD
        if is_undecided and is_libbaghchal(token.match.string, token.match.start()):
            self._spelling = draft.spelling = "libbaghchal"
        draft.play(word)

    def _result(self, token: Token) -> None:
        draft = self._draft
        headers = draft.headers
        if draft.is_empty:
            raise NotationError(f"The result {quoted(token.match[0])} follows no game. Remove it.")
        result = result_named(token.match["score"])
        if result != "*" and result_named(headers.get("Result", "*")) not in ("*", result):
            raise NotationError(f"The Result header and {token.match['score']} disagree. Correct one.")
        if result != "*":
            headers["Result"] = result
        if result in ("goat", "tiger"):
            draft.lift_move_limit()
        if token.match["final"] and not draft.game.outcome and "Reason" not in headers:
            if result != "draw" or baghchal_draw_ply(draft.game) is None:
                raise NotationError(
                    "'#' says that the game is over, but it is not. Add the missing moves, "
                    "or remove the '#' if a player resigned."
                )
            headers["Reason"] = "board-repetition"
        self._close(has_result=True)

    def _position(self, token: Token) -> None:
        """OBX gives a position for each move, so a position may start a game or continue one."""
        written, marker = (token.match[name] and token.match[name].upper() for name in ("last", "marker"))
        position = parse_position(token.match["board"], self._draft.rules)
        last = written if written and (marker or self._could_be_last(written, position)) else None
        if self._draft.started and self._starts_a_game(token, position, last):
            self._close()
        draft = self._draft
        under_way = draft.started or "Position" in draft.headers
        if under_way or (last and _after_first_move(position, draft.rules)):
            self._continue_to(position, written, marker)
            return
        draft.started = Game(position, rules=draft.rules)
        if last and not self._could_be_last(last, position):
            raise NotationError(f"{last} cannot have led to this position. Correct it, or write '-'.")
        if written and not last:  # the first of a list of moves
            draft.play(written)

    def _continue_to(self, position: Position, last: str | None, marker: str | None) -> None:
        draft = self._draft
        if position == draft.game.position:
            if last and draft.game.moves[-1:] != (parse_move(last, draft.rules.board),):
                raise NotationError(f"{last} cannot leave the position as it was. Correct the line.")
            return
        if marker and marker != "#":
            if marker[1] != "GT"[draft.game.turn]:
                raise NotationError(f"{marker.lower()} is the wrong side's move. Is a line missing?")
            draft.check_number(int(marker[2:]))
        draft.play(last or self._move_to(position))
        if draft.game.position != position:
            reached = str(draft.game)
            draft.game.undo()  # so that the error is placed at this move
            raise NotationError(f"{last} leads to {reached!r}, not to the position given. Correct one.")

    def _starts_a_game(self, token: Token, position: Position, last: str | None) -> bool:
        draft = self._draft
        after_blank_line = token.breaks > 1
        if last:
            return _after_first_move(position, draft.rules) and draft.game.position.in_hand < position.in_hand
        if position == draft.game.position and not after_blank_line:
            return False
        says_no_move_yet = token.match[0].split()[-2:] == ["-", "#"]
        if draft.move_to(position):
            return says_no_move_yet and (after_blank_line or draft.over)
        if says_no_move_yet or after_blank_line or position == draft.rules.start:
            return True
        # A finished position after the end is the same game, played on under other rules.
        return draft.over and not Game(position, rules=draft.rules).outcome

    def _could_be_last(self, word: str, position: Position) -> bool:
        """A move written after a position led to it if it ends on a piece of the side that has just moved."""
        move = parse_move(word, self._draft.rules.board)
        movers = position.goats if position.turn == Side.TIGER else position.tigers
        return bool(movers >> move.target & 1) and (move.origin is not None or position.turn == Side.TIGER)

    def _move_to(self, position: Position) -> str:
        if move := self._draft.move_to(position):
            return move.name
        text = format_position(position, self._draft.rules)
        outcome = self._draft.game.outcome
        why = f": the game is over ({outcome.termination}). Give its --rules, or put" if outcome else ". Put"
        raise NotationError(f"No legal move leads to {text!r}{why} a blank line before a new game.")

    def _close(self, has_result: bool = False) -> None:
        draft = self._draft
        if draft.is_empty:
            return
        if self._previous == "number":
            raise NotationError("The move is missing after its number. Add it, or remove the number.")
        if "Format" in draft.headers and not has_result:
            raise NotationError("The moves stop without 1-0, 0-1, 1/2-1/2 or *. Was the record cut short?")
        self._begin_next(draft.finish(), draft.note)

    def _begin_next(self, record: GameRecord | None, note: str) -> None:
        self._closed += 1
        self._ready.append(Entry(self._closed, record, note))
        self._draft = Draft(self._rules, self._spelling)
        self._previous = ""


def _after_first_move(position: Position, rules: Rules) -> bool:
    return position.in_hand == rules.board.goats - 1 and position.turn == Side.TIGER
