"""Replaying tokens as games, and choosing between the ways in which a text can be read."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum

from ...env.board import Move
from ...env.game import Game, Side, Termination
from ...env.kernels import Position
from ...env.notation import format_position, parse_position, quoted
from ...env.rules import MAX_MOVE_LIMIT, STANDARD, Rules
from ...support.errors import InputError, NotationError
from .headers import GAME_HEADERS, check_format, header_name, one_line, rules_of
from .notations import baghchal_draw_ply, read_move, spelling_of
from .record import GameRecord, move_number, result_named
from .tokens import Token, tokenize


class _Layout(Enum):
    """How many line ends close an unfinished game that has neither move numbers nor headers."""

    LINES = 1
    PARAGRAPHS = 2
    RUNNING = float("inf")


def read_records(text: str, source: str | None, rules: Rules) -> list[GameRecord]:
    """The one legal reading of `text`. If none is legal, the error is from the reading that got furthest."""
    readings: dict[str | None, list[GameRecord]] = {}
    failures: dict[int, InputError] = {}  # by how far the reading got
    for spelling in _spellings(text, source):
        for layout in {"moves": [_Layout.LINES], "pgn": list(_Layout)[1:]}.get(source or "", list(_Layout)):
            reader = _Reader(rules, spelling, layout)
            try:
                records = reader.read(text)
            except InputError as error:
                failures.setdefault(reader.progress, error)
            else:
                if spelling not in readings:
                    readings[spelling] = records
                elif _plays(records) != _plays(readings[spelling]):
                    raise NotationError(
                        f"The text can be read as {len(readings[spelling])} games or as {len(records)}. "
                        "Give --from moves for a game on each line, or --from pgn for wrapped lines."
                    )
                if source or spelling == "libbaghchal":  # whose dashes say where a game goes on
                    break
            if not reader.relied_on_layout:
                break
    if not readings:
        raise failures[max(failures)]
    first, *others = readings.values()
    if any(_plays(other) != _plays(first) for other in others):
        raise NotationError(
            "The moves are legal with rows counted from the top and from the bottom. "
            "Give --from moves (the top) or --from libbaghchal (the bottom)."
        )
    return first


def _spellings(text: str, source: str | None) -> list[str | None]:
    """The spellings of moves to try. None lets each game's first move choose between ours and baghchal's."""
    if source:
        return [source if source in ("baghchal", "libbaghchal") else "ours"]
    steps_are_joined = False
    if re.search(r"XX[A-E][1-5]|[A-E][1-5][A-E][1-5]-", text, re.IGNORECASE):
        for token in tokenize(text):  # headers and comments have no say
            if token.kind == "move":
                if re.fullmatch("XX[A-E][1-5]", token.match["word"].upper()):
                    return ["libbaghchal"]
                steps_are_joined |= token.match.string.startswith("-", token.match.end())
    return [None, "libbaghchal"] if steps_are_joined else [None]


def _plays(records: list[GameRecord]) -> list[tuple[Position, tuple[Move, ...]]]:
    return [(record.game.positions[0], record.game.moves) for record in records]


def _after_first_move(position: Position, rules: Rules) -> bool:
    return position.in_hand == rules.board.goats - 1 and position.turn == Side.TIGER


@dataclass
class _Draft:
    """What is known of the game being read. `game` is made once its headers have all been seen."""

    headers: dict[str, str] = field(default_factory=dict)
    game: Game | None = None
    spelling: str | None = None
    number_offset: int | None = None
    """What the text adds to our move numbers; None until it has given one."""
    previous: str = ""
    """The kind of the last token."""


@dataclass
class _Reader:
    """One reading of a text. There is a method for each kind of token."""

    rules: Rules
    spelling: str | None
    layout: _Layout
    records: list[GameRecord] = field(default_factory=list)
    draft: _Draft = field(default_factory=_Draft)
    progress: int = 0
    relied_on_layout: bool = False

    def read(self, text: str) -> list[GameRecord]:
        line = 1
        try:
            for token in tokenize(text):
                self.progress += 1
                line = token.line
                if token.kind == "title" and self.draft.previous == "position":
                    continue  # the next position shows whether the game goes on
                if self._ends_at_line_break(token):
                    self._close()
                getattr(self, f"_{token.kind}")(token)
                self.draft.previous = token.kind
            self.progress += 1
            self._close()
        except InputError as error:
            game = self.draft.game
            offset = self.draft.number_offset or 0
            move = f", move {move_number(game, game.ply) + offset} ({game.turn})" if game else ""
            raise type(error)(f"Game {len(self.records) + 1}{move}, line {line}: {error}") from error
        return self.records

    def _ends_at_line_break(self, token: Token) -> bool:
        draft = self.draft
        if not draft.game or draft.previous != "move" or draft.headers or draft.number_offset is not None:
            return False
        if token.breaks < 1 or token.kind not in ("move", "position"):
            return False
        if self._over(draft.game):
            return True
        self.relied_on_layout |= token.breaks >= self.layout.value
        return token.breaks >= self.layout.value

    def _title(self, token: Token) -> None:
        if self.draft.game and self.draft.game.ply:
            self._close()

    def _unknown(self, token: Token) -> None:
        raise NotationError(f"Cannot read {quoted(token.match[0])}. Remove it, or put it in {{braces}}.")

    def _header(self, token: Token) -> None:
        if self.draft.game:
            self._close()
        name, value = header_name(token.match["name"]), token.match["value"] or token.match["curly"] or ""
        if name in self.draft.headers:
            raise NotationError(f"The header {name} is given twice. Remove one.")
        self.draft.headers[name] = one_line(re.sub(r'\\(["\\])', r"\1", value))

    def _number(self, token: Token) -> None:
        number = int(token.match["count"])
        game = self.draft.game
        for_tiger = token.match["dots"] not in (".", ")")
        if game and game.ply and number == 1 and not for_tiger and (token.breaks or game.outcome):
            self._close()
        self._check_number(number)

    def _move(self, token: Token) -> None:
        if self.draft.previous == "result" and not token.breaks:
            raise NotationError(f"{quoted(token.match[0])} follows a result. Start each game on a new line.")
        word = token.match["word"].upper()
        if word[0] == "[":
            raise NotationError(f'Cannot read the header at {quoted(token.match[0])}. Write [Name "value"].')
        self._play(word)

    def _result(self, token: Token) -> None:
        if not self.draft.game and not self.draft.headers:
            raise NotationError(f"The result {quoted(token.match[0])} follows no game. Remove it.")
        game, headers = self._game(), self.draft.headers
        result = result_named(token.match["score"])
        if result != "*" and result_named(headers.get("Result", "*")) not in ("*", result):
            raise NotationError(f"The Result header and {token.match['score']} disagree. Correct one.")
        if result != "*":
            headers["Result"] = result
        if result in ("goat", "tiger") and not self._over(game):
            self._lift_move_limit()
        if token.match["final"] and not game.outcome and "Reason" not in headers:
            if result != "draw" or baghchal_draw_ply(game) is None:
                raise NotationError(
                    "'#' says that the game is over, but it is not. Add the missing moves, "
                    "or remove the '#' if a player resigned."
                )
            headers["Reason"] = "board-repetition"
        self._close(has_result=True)

    def _position(self, token: Token) -> None:
        """OBX gives a position for each move, so a position may start a game or continue one."""
        written, marker = (token.match[name] and token.match[name].upper() for name in ("last", "marker"))
        position = parse_position(token.match["board"], self._rules())
        last = written if written and (marker or self._could_be_last(written, position)) else None
        if self.draft.game and self._starts_a_game(token, position, last):
            self._close()
        rules = self._rules()
        under_way = self.draft.game or "Position" in self.draft.headers
        if under_way or (last and _after_first_move(position, rules)):
            self._continue_to(position, written, marker)
            return
        self.draft.game = Game(position, rules=rules)
        if last and not self._could_be_last(last, position):
            raise NotationError(f"{last} cannot have led to this position. Correct it, or write '-'.")
        if written and not last:  # the first of a list of moves
            self._play(written)

    def _continue_to(self, position: Position, last: str | None, marker: str | None) -> None:
        game = self._game()
        if position == game.position:
            if last and game.moves[-1:] != (read_move(last, "ours", game),):
                raise NotationError(f"{last} cannot leave the position as it was. Correct the line.")
            return
        if marker and marker != "#":
            if marker[1] != "GT"[game.turn]:
                raise NotationError(f"{marker.lower()} is the wrong side's move. Is a line missing?")
            self._check_number(int(marker[2:]))
        self._play(last or self._move_to(position))
        game = self._game()
        if game.position != position:
            reached = str(game)
            game.undo()  # so that the error is placed at this move
            raise NotationError(f"{last} leads to {reached!r}, not to the position given. Correct one.")

    def _starts_a_game(self, token: Token, position: Position, last: str | None) -> bool:
        game = self._game()
        after_blank_line = token.breaks > 1
        if last:
            return _after_first_move(position, game.rules) and game.position.in_hand < position.in_hand
        if position == game.position and not after_blank_line:
            return False
        says_no_move_yet = token.match[0].split()[-2:] == ["-", "#"]
        if self._follows(position):
            return says_no_move_yet and after_blank_line
        return says_no_move_yet or after_blank_line or self._over(game) or position == game.rules.start

    def _could_be_last(self, word: str, position: Position) -> bool:
        """A move written after a position led to it if it ends on a piece of the side that has just moved."""
        move = read_move(word, "ours", Game(position, rules=self._rules()))
        movers = position.goats if position.turn == Side.TIGER else position.tigers
        return bool(movers >> move.target & 1) and (move.origin is not None or position.turn == Side.TIGER)

    def _follows(self, position: Position) -> Move | None:
        game = self._game()
        return next((move for move in game.legal_moves() if game.after(move).position == position), None)

    def _move_to(self, position: Position) -> str:
        if move := self._follows(position):
            return move.name
        text = format_position(position, self._rules())
        raise NotationError(f"No legal move leads to {text!r}. Put a blank line before a new game.")

    def _rules(self) -> Rules:
        headers = self.draft.headers
        if self.draft.game:
            return self.draft.game.rules
        if "Format" in headers:
            check_format(headers)
        return rules_of(headers) if "Rules" in headers else self.rules

    def _game(self) -> Game:
        if self.draft.game is None:
            self.draft.game = Game(self.draft.headers.get("Position"), rules=self._rules())
        return self.draft.game

    def _over(self, game: Game) -> bool:
        """Other programs have no move limit, so ours ends a game only if someone asked for it."""
        if game.outcome is None or game.outcome.termination != Termination.MOVE_LIMIT:
            return game.outcome is not None
        return "Rules" in self.draft.headers or game.rules.move_limit != STANDARD.move_limit

    def _lift_move_limit(self) -> None:
        game = self._game()
        if game.outcome and not self._over(game):
            rules = replace(game.rules, move_limit=MAX_MOVE_LIMIT)
            self.draft.game = Game(game.positions[0], rules=rules, moves=game.moves)

    def _play(self, word: str) -> None:
        self._lift_move_limit()
        game, draft = self._game(), self.draft
        draft.spelling = draft.spelling or self.spelling or spelling_of(word, game.rules.board)
        move = read_move(word, draft.spelling, game)
        try:
            game.play(move)
        except InputError as error:
            if draft.spelling == "ours":
                raise
            raise type(error)(f"{word}, in our notation {error}") from error

    def _check_number(self, number: int) -> None:
        game, draft = self._game(), self.draft
        ours = move_number(game, game.ply)
        if draft.number_offset is None:  # a game set up in the middle may count on from there
            draft.number_offset = 0 if game.positions[0] == game.rules.start else number - ours
        if number != ours + draft.number_offset:
            raise NotationError(f"The text numbers this move {number}. Is a move missing, or given twice?")

    def _close(self, has_result: bool = False) -> None:
        draft = self.draft
        if not draft.game and not draft.headers:
            return
        game, headers = self._game(), draft.headers
        if draft.previous == "number":
            raise NotationError("The move is missing after its number. Add it, or remove the number.")
        if "Format" in headers and not has_result:
            raise NotationError("The moves stop without 1-0, 0-1, 1/2-1/2 or *. Was the record cut short?")
        final = headers.get("FinalPosition")
        if final is not None and parse_position(final, game.rules) != game.position:
            raise NotationError(
                f"The moves lead to {str(game)!r}, not to the FinalPosition header. "
                "Correct the moves, or remove that header."
            )
        record = GameRecord(game, {name: headers[name] for name in headers if name not in GAME_HEADERS})
        record.check_result()
        record.headers["Result"] = record.result
        if record.reason:
            record.headers["Reason"] = record.reason
        self.records.append(record)
        self.draft = _Draft()
