"""A game with what is known about it, and how its moves and results are counted."""

from dataclasses import dataclass, field

from ...env.game import Game, Termination
from ...env.notation import quoted
from ...support.errors import NotationError

SCORES = {"goat": "1-0", "tiger": "0-1", "draw": "1/2-1/2", "*": "*"}
RESULTS = {name: result for result, score in SCORES.items() for name in (result, score)}
RESULTS |= {"½-½": "draw", "goats": "goat", "tigers": "tiger"}


@dataclass
class GameRecord:
    """A game and its headers, such as Goat, Tiger, Seed, Result and Reason.

    The rules and the start position belong to the game, so they are never among the headers. Result and
    Reason are needed only where the moves do not tell them, as after a resignation or a forfeit.
    """

    game: Game
    headers: dict[str, str] = field(default_factory=dict)
    annotations: dict[int, list[str]] = field(default_factory=dict)
    """PGN's `{comments}`, `(variations)`, `$1` and `!?` as written, by the number of plies before them."""

    @property
    def result(self) -> str:
        """One of "goat", "tiger", "draw" and "*" (unfinished)."""
        outcome = self.game.outcome
        if outcome is None:
            return result_named(self.headers.get("Result", "*"))
        return "draw" if outcome.winner is None else str(outcome.winner)

    @property
    def reason(self) -> str:
        """Why the game ended, or "" if it has not, or nobody said."""
        outcome = self.game.outcome
        return self.headers.get("Reason") or (str(outcome.termination) if outcome else "")

    def check_result(self) -> None:
        """Raise `NotationError` if the headers claim an ending that the moves contradict."""
        claimed = result_named(self.headers.get("Result", "*"))
        outcome = self.game.outcome
        actual = f"end in {self.result!r} ({outcome.termination})" if outcome else "leave the game unfinished"
        if claimed not in ("*", self.result):
            raise NotationError(f"The result is given as {claimed!r}, but the moves {actual}. Correct one.")
        reason = self.reason.lower()
        if reason in tuple(Termination) and (outcome is None or outcome.termination != reason):
            raise NotationError(f"The reason is given as {reason!r}, but the moves {actual}. Correct one.")


def result_named(text: str) -> str:
    """The result that a word or a score stands for."""
    result = RESULTS.get(str(text).strip().lower())
    if result is None:
        raise NotationError(f"{quoted(str(text))} is not a result. Write goat, tiger, draw or *.")
    return result


def move_number(game: Game, ply: int) -> int:
    """The number of the move made after `ply` plies. A goat's move and the tiger's reply share one."""
    return (ply + game.positions[0].turn) // 2 + 1
