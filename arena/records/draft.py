"""One game as it is read: each token is replayed, and checked against the game so far."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from ...env.board import Move
from ...env.game import Game, Side, Termination
from ...env.kernels import Position
from ...env.notation import parse_move, parse_position, quoted
from ...env.rules import MAX_MOVE_LIMIT, STANDARD, Rules
from ...support.errors import InputError, NotationError
from .headers import header_name, kept_headers, one_line, rules_of
from .notations import baghchal_draw_ply, read_move, spelling_at
from .record import GameRecord, move_number, result_named
from .tokens import Token


@dataclass
class Draft:
    default_rules: Rules
    spelling: str | None
    """"ours", "baghchal" or "libbaghchal"; None until the first move chooses."""
    headers: dict[str, str]
    annotations: dict[int, list[str]] = field(default_factory=dict)
    started: Game | None = None
    """The game, once its headers have all been seen."""
    previous: str = ""
    """The kind of its last token."""
    number_offset: int | None = None
    """What the text adds to our move numbers; None until it has given one."""
    wrapped: int = 0
    """The most line ends in a row that its moves have run on across."""
    note: str = ""
    """What the user must be told, to follow "Game 3 "."""

    @property
    def rules(self) -> Rules:
        return self.started.rules if self.started else rules_of(self.headers) or self.default_rules

    @property
    def game(self) -> Game:
        """Asking for it starts it."""
        self.started = self.started or Game(self.headers.get("Position"), rules=self.rules)
        return self.started

    @property
    def ply(self) -> int:
        return self.started.ply if self.started else 0

    @property
    def next_move(self) -> str:
        return f"move {move_number(self.game, self.ply) + (self.number_offset or 0)} ({self.game.turn})"

    @property
    def waiver(self) -> dict[str, Any]:
        """The setting that lets the game go on, if it has ended by a rule that its record never named."""
        ending = "Rules" not in self.headers and self.game.outcome and self.game.outcome.termination
        if ending == Termination.MOVE_LIMIT and self.rules.move_limit == STANDARD.move_limit:
            return {"move_limit": MAX_MOVE_LIMIT}
        return {"repetition": "allowed"} if ending == Termination.REPETITION else {}

    def annotate(self, annotations: list[str]) -> None:
        if annotations:
            self.annotations.setdefault(self.ply, []).extend(annotations)

    def take(self, token: Token) -> None:
        if token.kind == "torn":
            self.note = f"is cut short (it begins on line {token.line})"
        elif token.kind == "header":
            self._header(header_name(token.match["name"]), token.match["value"] or token.match["curly"] or "")
        elif token.kind == "number":
            self._check_number(int(token.match["count"]))
        elif token.kind == "move" and token.text[0] == "[":
            raise NotationError(f'Cannot read the header at {quoted(token.text)}. Write [Name "value"].')
        elif token.kind == "move":
            self.spelling = self.spelling or spelling_at(token.match, self.rules.board)
            self._play(token.text.upper())
        elif token.kind == "position":
            self._position(token)
        elif token.kind == "result":
            self._result(token.match["score"], is_final=bool(token.match["final"]))
        else:
            raise NotationError(f"Cannot read {quoted(token.text)}. Remove it, or close it in {{braces}}.")
        self.previous = token.kind

    def finish(self) -> GameRecord | None:
        """The whole game, or None if it was cut short by a crash."""
        if self.previous == "torn":
            return None
        self._require_move_after_number()
        if "Format" in self.headers and self.previous != "result":
            raise NotationError("The moves stop without 1-0, 0-1, 1/2-1/2 or *. Was the record cut short?")
        final = self.headers.get("FinalPosition")
        if final is not None and parse_position(final, self.rules) != self.game.position:
            raise NotationError(
                f"The moves lead to {str(self.game)!r}, not to the FinalPosition. "
                "Correct the moves, or remove that header or column."
            )
        record = GameRecord(self.game, kept_headers(self.headers), self.annotations)
        record.check_result()
        record.headers |= {"Result": record.result} | ({"Reason": record.reason} if record.reason else {})
        return record

    def move_to(self, position: Position) -> Move | None:
        """The move that leads to `position`, even if a repetition or the move limit has ended the game."""
        game = Game(self.game.position, rules=self.rules) if self.game.outcome else self.game
        return next((move for move in game.legal_moves() if game.after(move).position == position), None)

    def read_position(self, token: Token) -> tuple[Position, str | None]:
        """An OBX line's position, and the move after it if that is the one that led there."""
        position, word = parse_position(token.match["board"], self.rules), token.match["last"]
        is_last = word and (token.match["marker"] or self._could_be_last(word, position))
        return position, word.upper() if is_last else None

    def is_after_first_move(self, position: Position) -> bool:
        return position.in_hand == self.rules.board.goats - 1 and position.turn == Side.TIGER

    def _header(self, name: str, value: str) -> None:
        if name in self.headers:
            raise NotationError(f"The header {name} is given twice. Remove one.")
        self.headers[name] = one_line(re.sub(r'\\(["\\])', r"\1", value))

    def _check_number(self, number: int) -> None:
        ours = move_number(self.game, self.ply)
        if self.number_offset is None:  # a game set up in the middle may count on from there
            self.number_offset = 0 if self.game.positions[0] == self.rules.start else number - ours
        if number != ours + self.number_offset:
            raise NotationError(f"The text numbers this move {number}. Is a move missing, or given twice?")

    def _require_move_after_number(self) -> None:
        if self.previous == "number":
            raise NotationError("The move is missing after its number. Add it, or remove the number.")

    def _play(self, word: str) -> None:
        while waiver := self.waiver:
            if "repetition" in waiver:
                self.note = (
                    f"plays on past a third repetition at {self.next_move}, so it has repetition=allowed"
                )
            self._replay_under(waiver)
        self.spelling = self.spelling or "ours"
        move = read_move(word, self.spelling, self.game)
        try:
            self.game.play(move)
        except InputError as error:
            spelled = "" if self.spelling == "ours" else f"{word}, in our notation "
            raise type(error)(f"{spelled}{error}") from error

    def _replay_under(self, settings: dict[str, Any]) -> None:
        game = self.game
        self.started = Game(game.positions[0], rules=replace(game.rules, **settings), moves=game.moves)

    def _result(self, score: str, is_final: bool) -> None:
        self._require_move_after_number()
        if not self.started and not self.headers:
            raise NotationError(f"The result {quoted(score)} follows no game. Remove it.")
        if (result := result_named(score)) != "*":
            if result_named(self.headers.get("Result", "*")) not in ("*", result):
                raise NotationError(f"The Result header and {score} disagree. Correct one.")
            self.headers["Result"] = result
        if "move_limit" in self.waiver and result in ("goat", "tiger"):
            self._replay_under(self.waiver)
        if is_final and not self.game.outcome and "Reason" not in self.headers:
            if result != "draw" or baghchal_draw_ply(self.game) is None:
                raise NotationError("'#' says that the game is over, but it is not. Add moves, or remove it.")
            self.headers["Reason"] = "board-repetition"

    def _position(self, token: Token) -> None:
        """OBX gives a position for each move, so a position may start a game or continue one."""
        position, last = self.read_position(token)
        written = token.match["last"] and token.match["last"].upper()
        if self.started or "Position" in self.headers or (last and self.is_after_first_move(position)):
            self._continue_to(position, written, (token.match["marker"] or "#").lower())
            return
        self.started = Game(position, rules=self.rules)
        if last and not self._could_be_last(last, position):
            raise NotationError(f"{last} cannot have led to this position. Correct it, or write '-'.")
        if written and not last:  # the first of a list of moves
            self._play(written)

    def _continue_to(self, position: Position, last: str | None, marker: str) -> None:
        if position == self.game.position:
            if last and self.game.moves[-1:] != (parse_move(last, self.rules.board),):
                raise NotationError(f"{last} cannot leave the position as it was. Correct the line.")
            return
        if marker != "#":
            if marker[1] != "gt"[self.game.turn]:
                raise NotationError(f"{marker} is the wrong side's move. Is a line missing?")
            self._check_number(int(marker[2:]))
        if not (move := last or self.move_to(position)):
            outcome = self.game.outcome
            why = f", as the game is over ({outcome.termination}) under these --rules" if outcome else ""
            raise NotationError(f"No legal move leads to this position{why}. Put a blank line between games.")
        self._play(str(move))
        if self.game.position != position:
            reached = str(self.game)
            self.game.undo()  # so that the error is placed at this move
            raise NotationError(f"{last} leads to {reached!r}, not to the position given. Correct one.")

    def _could_be_last(self, word: str, position: Position) -> bool:
        """A move written after a position led to it if it ends on a piece of the side that has just moved."""
        move = parse_move(word, self.rules.board)
        movers = position.goats if position.turn == Side.TIGER else position.tigers
        return bool(movers >> move.target & 1) and (move.origin is not None or position.turn == Side.TIGER)
