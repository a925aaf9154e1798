"""The game being read: its rules and start from the headers, its moves, and the checks at its end."""

from dataclasses import dataclass, field, replace
from typing import Any

from ...env.board import Move
from ...env.game import Game, Termination
from ...env.kernels import Position
from ...env.notation import parse_position
from ...env.rules import MAX_MOVE_LIMIT, STANDARD, Rules
from ...support.errors import InputError, NotationError
from .headers import check_format, kept_headers, rules_of
from .notations import read_move, spelling_of
from .record import GameRecord, move_number


@dataclass
class Draft:
    default_rules: Rules
    spelling: str | None
    """None until the first move chooses."""
    headers: dict[str, str] = field(default_factory=dict)
    annotations: dict[int, list[str]] = field(default_factory=dict)
    started: Game | None = None
    """The game, once its headers have all been seen."""
    number_offset: int | None = None
    """What the text adds to our move numbers; None until it has given one."""
    note: str = ""
    wrapped: int = 0
    """The most line ends in a row that its moves have run on across."""

    @property
    def is_empty(self) -> bool:
        return not self.started and not self.headers

    @property
    def rules(self) -> Rules:
        if self.started:
            return self.started.rules
        if "Format" in self.headers:
            check_format(self.headers)
        return rules_of(self.headers) if "Rules" in self.headers else self.default_rules

    @property
    def game(self) -> Game:
        """Asking for it starts it."""
        if self.started is None:
            self.started = Game(self.headers.get("Position"), rules=self.rules)
        return self.started

    @property
    def over(self) -> bool:
        """Other programs have no move limit, so ours ends a game only if someone asked for it."""
        outcome = self.game.outcome
        if outcome is None or outcome.termination != Termination.MOVE_LIMIT:
            return outcome is not None
        return "Rules" in self.headers or self.rules.move_limit != STANDARD.move_limit

    @property
    def may_pass_repetition(self) -> bool:
        """Whether a third repetition has just ended a game that never said that it would."""
        outcome = self.game.outcome
        return bool(outcome and outcome.termination == Termination.REPETITION and "Rules" not in self.headers)

    @property
    def next_move(self) -> str:
        """The move that is due, in words."""
        return f"move {move_number(self.game, self.game.ply) + (self.number_offset or 0)} ({self.game.turn})"

    def read_move(self, word: str) -> Move:
        self.spelling = self.spelling or spelling_of(word, self.rules.board)
        return read_move(word, self.spelling, self.game)

    def play(self, word: str) -> None:
        if self.game.outcome:
            self._play_on()
        move = self.read_move(word)
        try:
            self.game.play(move)
        except InputError as error:
            if self.spelling == "ours":
                raise
            raise type(error)(f"{word}, in our notation {error}") from error

    def move_to(self, position: Position) -> Move | None:
        """The move that leads to `position`, even if a repetition or the move limit has ended the game."""
        game = Game(self.game.position, rules=self.rules) if self.game.outcome else self.game
        return next((move for move in game.legal_moves() if game.after(move).position == position), None)

    def lift_move_limit(self) -> None:
        if self.game.outcome and not self.over:
            self._replay_under(move_limit=MAX_MOVE_LIMIT)

    def check_number(self, number: int) -> None:
        game = self.game
        ours = move_number(game, game.ply)
        if self.number_offset is None:  # a game set up in the middle may count on from there
            self.number_offset = 0 if game.positions[0] == game.rules.start else number - ours
        if number != ours + self.number_offset:
            raise NotationError(f"The text numbers this move {number}. Is a move missing, or given twice?")

    def finish(self) -> GameRecord:
        game = self.game
        final = self.headers.get("FinalPosition")
        if final is not None and parse_position(final, game.rules) != game.position:
            raise NotationError(
                f"The moves lead to {str(game)!r}, not to the FinalPosition. "
                "Correct the moves, or remove that header or column."
            )
        record = GameRecord(game, kept_headers(self.headers), self.annotations)
        record.check_result()
        record.headers["Result"] = record.result
        if record.reason:
            record.headers["Reason"] = record.reason
        return record

    def _play_on(self) -> None:
        if self.may_pass_repetition:
            self.note = f"plays on past a third repetition at {self.next_move}, so it has repetition=allowed"
            self._replay_under(repetition="allowed")
        self.lift_move_limit()

    def _replay_under(self, **settings: Any) -> None:
        game = self.game
        self.started = Game(game.positions[0], rules=replace(game.rules, **settings), moves=game.moves)
