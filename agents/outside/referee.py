"""What all outside agents share: their answers are checked, and a fault costs only its own game."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from ...env.board import Move
from ...env.game import Game
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Decision, require_unfinished

TIMEOUT_SECONDS = 30
"""For an answer, when there is no clock."""
LOADING_SECONDS = 120
"""For getting ready, which may take loading weights or compiling."""
_CLOCK_MARGIN_SECONDS = 5
_MOST_HANGS = 3
_log = logging.getLogger(__name__)

Answer = Decision | InputError


class ProcessFault(InputError):
    """An agent's process crashed, hung or flooded its output, and has been ended."""


class Hang(ProcessFault):
    pass


def timeout_for(ms: int | None) -> int:
    """The seconds after which an agent is taken to hang, if a move should take `ms`."""
    return TIMEOUT_SECONDS if ms is None else _CLOCK_MARGIN_SECONDS + ms // 500


class OutsideAgent:
    """Whatever one gets wrong becomes an `InputError` that names it and gives the reason."""

    name: str
    takes_batches = False

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        decisions = []
        for answer in self._answers(games):
            if isinstance(answer, InputError):
                raise answer
            decisions.append(answer)
        return decisions

    def attempt(self, games: Sequence[Game]) -> list[Answer]:
        """For each game, a decision or the reason for none."""
        return list(self._answers(games))

    def close(self) -> None:
        """Let go of its process, if it has one. It starts another if it is asked again."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_child": None}  # a copy starts a process of its own

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        """One call of the agent: for one game, or for several if it `takes_batches`. It may also raise."""
        raise NotImplementedError

    def _answers(self, games: Sequence[Game]) -> Iterator[Answer]:
        require_unfinished(games)
        if self.takes_batches and len(games) > 1 and (answers := self._ask_together(games)):
            yield from answers
            return
        hangs = 0
        for game in games:
            if hangs == _MOST_HANGS:
                yield Hang(f"{self.name} was not asked, having hung in the {hangs} games before.")
                continue
            try:
                [answer] = self.ask([game])
            except InputError as error:
                answer = error
            hangs = hangs + 1 if isinstance(answer, Hang) else 0
            yield answer

    def _ask_together(self, games: Sequence[Game]) -> list[Answer] | None:
        """None if the batch fails as a whole, which does not say which game did it."""
        try:
            return self.ask(games)
        except ProcessFault as fault:
            _log.warning("%s It is started again, and asked one game at a time.", fault)
            self.takes_batches = False
        except InputError:
            pass
        return None

    def _checked(self, game: Game, answer: Any) -> Answer:
        decision = answer if isinstance(answer, Decision) else Decision(answer)
        if isinstance(decision.move, bool) or not isinstance(decision.move, Move | str | Integral):
            return InputError(printable(f"{self.name} returned {decision.move!r:.60}, which is not a move."))
        try:
            move = game.copy().play(decision.move)
        except InputError as error:
            return type(error)(f"{self.name}: {error}")
        return replace(decision, move=move, line=decision.line or (move,))
