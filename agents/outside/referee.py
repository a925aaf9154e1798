"""What all outside agents share: their answers are checked and timed, and a fault costs only its own game."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...env.board import Move
from ...env.game import Game
from ...env.notation import parse_move
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Decision, require_unfinished

LOADING_SECONDS = 120
"""The time for getting ready, which may include loading weights or compiling."""
MAX_HANGS = 3
_log = logging.getLogger(__name__)

Answer = Decision | InputError


class Attempt(NamedTuple):
    """An agent's decision or the reason for none, and the time that it took, if it answered."""

    answer: Answer
    ms: float | None = None


class ProcessFault(InputError):
    """An agent's process crashed, hung or flooded its output, and has been ended."""


class Hang(ProcessFault):
    """An agent did not answer in time."""


def timeout_for(ms: int | None) -> int:
    """The seconds after which an agent is taken to hang, if a move should take `ms` or has no clock."""
    return 30 if ms is None else 5 + 2 * ms // 1000


def timed(ask: Callable[[Sequence[Game]], Sequence[Answer]], games: Sequence[Game]) -> list[Attempt]:
    """The answers to one call, which share its time equally."""
    began = time.perf_counter()
    answers = ask(games)
    ms = 1000 * (time.perf_counter() - began)
    return [Attempt(answer, ms / len(games)) for answer in answers]


class OutsideAgent:
    """The base of other people's agents. Any fault becomes an `InputError` with the agent and the reason."""

    name: str
    takes_batches = False
    max_ms = math.inf
    """In a match, a move that takes longer loses the game."""

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        decisions = []
        for answer, _ in self.attempt(games):
            if isinstance(answer, InputError):
                raise answer
            decisions.append(answer)
        return decisions

    def attempt(self, games: Sequence[Game], max_ms: float = math.inf) -> Iterator[Attempt]:
        """Ask for a move in each game. If a batch fails, each of its games is asked for alone."""
        require_unfinished(games)
        if self.takes_batches and len(games) > 1:
            try:
                self.get_ready(games[0])
                yield from timed(self.ask, games)
                return
            except ProcessFault as fault:
                _log.warning("%s It is started again, and asked one game at a time.", fault)
                self.takes_batches = False
            except InputError:
                pass
        hangs = 0
        for game in games:
            try:
                if hangs >= MAX_HANGS:
                    raise Hang(f"{self.name} was not asked, having hung in {MAX_HANGS} games in a row.")
                self.get_ready(game)
                [(answer, ms)] = timed(self.ask, [game])
            except InputError as error:
                answer, ms = error, None
            if ms and ms > max_ms:
                answer = InputError(
                    f"{self.name} took over {max_ms} ms. If it is only slow, give it a timeout."
                )
            hangs = hangs + 1 if isinstance(answer, Hang) else 0
            yield Attempt(answer, ms)

    def get_ready(self, game: Game) -> None:
        """Do what is no part of thinking, such as starting a process, before the clock runs."""

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        """One call of the agent: for one game, or for several if it `takes_batches`. It may also raise."""
        raise NotImplementedError

    def close(self) -> None:
        """Release the agent's process, if it has one. Another is started if it is asked again."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_child": None}  # a copy starts a process of its own

    def _checked(self, game: Game, answer: Any) -> Answer:
        decision = answer if isinstance(answer, Decision) else Decision(answer)
        if isinstance(decision.move, bool) or not isinstance(decision.move, Move | str | Integral):
            return InputError(printable(f"{self.name} returned {decision.move!r:.60}, which is not a move."))
        try:
            move = game.copy().play(decision.move)
        except InputError as error:
            return type(error)(f"{self.name}: {error}")
        # The user's own types are left behind, since another process would need their code to unpickle them.
        conversions: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("policy", "visits", "move_values"), _number_array),
            "value": float,
            "line": lambda line: tuple(parse_move(str(each), game.rules.board) for each in line) or (move,),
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
