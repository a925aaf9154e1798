"""What all outside agents share: their answers are checked, and a fault costs only its own game."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from ...env.board import Move
from ...env.game import Game
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Decision, require_unfinished

TIMEOUT_SECONDS = 30
"""The time for an answer, when there is no clock."""
LOADING_SECONDS = 120
"""The time for getting ready, which may include loading weights or compiling."""
MAX_HANGS = 3
_CLOCK_MARGIN_SECONDS = 5
_log = logging.getLogger(__name__)

Answer = Decision | InputError


class ProcessFault(InputError):
    """An agent's process crashed, hung or flooded its output, and has been ended."""


class Hang(ProcessFault):
    """An agent did not answer in time."""


def timeout_for(ms: int | None) -> int:
    """The seconds after which an agent is taken to hang, if a move should take `ms`."""
    return TIMEOUT_SECONDS if ms is None else _CLOCK_MARGIN_SECONDS + ms // 500


class OutsideAgent:
    """The base of other people's agents. Any fault becomes an `InputError` with the agent and the reason."""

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
        """Release the agent's process, if it has one. Another is started if it is asked again."""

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
            if hangs == MAX_HANGS:
                yield Hang(f"{self.name} was not asked, having hung in the {hangs} games before.")
                continue
            try:
                [answer] = self.ask([game])
            except InputError as error:
                answer = error
            hangs = hangs + 1 if isinstance(answer, Hang) else 0
            yield answer

    def _ask_together(self, games: Sequence[Game]) -> list[Answer] | None:
        """The answers to one call for all the games, or None if it fails, since any game may be the cause."""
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
        return _with_plain_types(decision, move, game.rules.board.moves_by_name)


def _with_plain_types(decision: Decision, move: Move, moves: dict[str, Move]) -> Decision:
    """A copy without the user's own types, which another process could unpickle only by running user code."""
    conversions: dict[str, Callable[[Any], Any]] = {
        "policy": _number_array,
        "value": float,
        "visits": _number_array,
        "move_values": _number_array,
        "line": lambda line: tuple(moves[str(each).upper()] for each in line) or (move,),
        "wdl": lambda wdl: tuple(map(float, wdl)),
    }
    known: dict[str, Any] = {"line": (move,)}
    for field, convert in conversions.items():
        if (given := getattr(decision, field)) is not None:
            with suppress(Exception):  # the move stands, whatever comes with it
                known[field] = convert(given)
    return Decision(move, **known)


def _number_array(given: Any) -> np.ndarray | None:
    array = np.asarray(given.tolist() if hasattr(given, "detach") else given)  # a tensor, on any device
    return None if array.dtype.hasobject else array
