"""Users' own agents, named as `python:module:callable`.

The callable is a function from one `Game` to a move, or a class with the `Agent` protocol's `decide`,
which is built with no arguments, or with `seed=` if it takes that. An instance of such a class also does.
A move is a `Move`, its name, its action number or a `Decision`.
"""

import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from functools import reduce
from numbers import Integral
from pathlib import Path
from typing import Any

from ..env.board import Move
from ..env.game import Game
from ..support.errors import InputError
from .base import Decision, require_unfinished


class UserAgent:
    """Whatever the user's code gets wrong becomes an `InputError` that gives the reason."""

    def __init__(self, module: str, attribute: str, seed: int = 0) -> None:
        self._name = f"python:{module}:{attribute}"
        _look_in_current_folder()
        with _users_code(f"Cannot load {self._name}:"):
            player: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
            if inspect.isclass(player):
                takes_seed = "seed" in inspect.signature(player).parameters
                player = player(**({"seed": seed} if takes_seed else {}))
        if not (callable(player) or hasattr(player, "decide")):
            raise InputError(f"{self._name} must be a function of a game, or a class with `decide(games)`.")
        self._player = player

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        decisions = []
        for outcome in self.attempt(games):
            if isinstance(outcome, InputError):
                raise outcome
            decisions.append(outcome)
        return decisions

    def attempt(self, games: Sequence[Game]) -> list[Decision | InputError]:
        """For each game, a decision or the reason for none, so that a fault costs only its own game."""
        require_unfinished(games)
        if hasattr(self._player, "decide") and len(games) > 1:
            with suppress(InputError):  # a batch that fails as a whole does not say which game did it
                return self._ask(games)
        outcomes: list[Decision | InputError] = []
        for game in games:
            try:
                outcomes += self._ask([game])
            except InputError as error:
                outcomes.append(error)
        return outcomes

    def _ask(self, games: Sequence[Game]) -> list[Decision | InputError]:
        copies = [game.copy() for game in games]
        with _users_code(f"{self._name} raised"):
            batched = hasattr(self._player, "decide")
            answers = list(self._player.decide(copies)) if batched else [self._player(copies[0])]
        if len(answers) != len(games):
            raise InputError(f"{self._name} must give one move a game, not {len(answers)} for {len(games)}.")
        return [self._checked(game, answer) for game, answer in zip(games, answers, strict=True)]

    def _checked(self, game: Game, answer: Any) -> Decision | InputError:
        decision = answer if isinstance(answer, Decision) else Decision(answer)
        if isinstance(decision.move, bool) or not isinstance(decision.move, Move | str | Integral):
            return InputError(f"{self._name} returned {decision.move!r:.60}, which is not a move.")
        try:
            move = game.copy().play(decision.move)
        except InputError as error:
            return type(error)(f"{self._name}: {error}")
        return replace(decision, move=move, line=decision.line or (move,))


def source_digest(module: str) -> str:
    """A hash of the module's own file, so that an edited agent counts as a new one."""
    _look_in_current_folder()
    with _users_code(f"Cannot find the module {module}:"):
        imported = sys.modules.get(module) or importlib.import_module(module)
    file = Path(getattr(imported, "__file__", None) or "")
    return hashlib.sha256(file.read_bytes() if file.is_file() else b"").hexdigest()


def _look_in_current_folder() -> None:
    """`python` looks there for modules, and an installed command does not."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()


@contextmanager
def _users_code(complaint: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            yield
    except (Exception, SystemExit) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{complaint} {type(error).__name__}: {reason:.300}") from error
