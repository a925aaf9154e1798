"""Users' Python code in a process of its own, its host. Both ends are here; a message is a line of base64."""

import base64
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ...env.game import Game
from ...support.errors import InputError
from ..base import Decision
from .child import Child
from .python_agent import PythonAgent, source_digest
from .referee import LOADING_SECONDS, Answer, OutsideAgent, timeout_for

_START = f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {__name__} as host; host.serve()"
_MARK = "message:"
_GAMES_A_TIMEOUT = 30  # a batch gets the time again for each so many games
_MOST_IDLE = 4
_idle: list[tuple[tuple[str, ...], Child]] = []
"""An agent is loaded anew for each batch, and its module may be slow to import. So its host is kept."""


def load_python(source: str, seed: int, timeout: float | None) -> OutsideAgent:
    """A module that this program has imported is part of it, and may hold what no other process has."""
    module, _, attribute = source.partition(":")
    if module in sys.modules:
        return PythonAgent.imported(module, attribute, seed)
    return HostedAgent(module, attribute, seed, timeout or timeout_for(None))


class HostedAgent(OutsideAgent):
    _child: Child | None = None

    def __init__(self, module: str, attribute: str, seed: int, timeout: float) -> None:
        self.name = f"python:{module}:{attribute}"
        self._player = (module, attribute, seed)
        self._timeout = timeout
        self._code = (module, source_digest(module), os.getcwd(), *map(str, sys.path))
        self.takes_batches = self._load()

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        if not (self._child and self._child.is_open):
            self._load()
        return self._call(list(games), self._timeout * (1 + (len(games) - 1) / _GAMES_A_TIMEOUT))

    def close(self) -> None:
        if self._child and self._child.is_open:
            _idle.append((self._code, self._child))
            end_idle_hosts(keep=_MOST_IDLE)
        self._child = None

    __del__ = close

    def _load(self) -> bool:
        self._child = _take_idle(self._code) or Child(
            [sys.executable, "-u", "-c", _START, *map(str, sys.path)]
        )
        try:
            return self._call(self._player, max(self._timeout, LOADING_SECONDS))
        except InputError:
            self._child.close()
            raise

    def _call(self, request: Any, seconds: float) -> Any:
        assert self._child
        line = self._child.ask(self.name, [_encode(request)], seconds, lambda line: line.startswith(_MARK))
        if isinstance(reply := _decode(line), InputError):
            raise reply
        return reply


def _take_idle(code: tuple[str, ...]) -> Child | None:
    for its_code, child in list(_idle):
        if its_code == code:
            with suppress(ValueError):  # another thread was quicker
                _idle.remove((code, child))
                if child.is_running:
                    return child
    return None


def end_idle_hosts(keep: int = 0) -> None:
    with suppress(IndexError):  # another thread was quicker
        while len(_idle) > keep:
            _idle.pop(0)[1].close()


@contextmanager
def fresh_hosts() -> Iterator[None]:
    """Within it, modules are imported anew. After it, no idle host is left."""
    end_idle_hosts()
    try:
        yield
    finally:
        end_idle_hosts()


def serve() -> None:
    """The host. The user's code finds standard input empty, and standard output joined to standard error."""
    with open(os.dup(0)) as requests, open(os.dup(1), "w") as replies:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        for request in map(_decode, requests):
            reply: Any
            try:
                if isinstance(request, tuple):
                    agent = PythonAgent.imported(*request)
                    reply = agent.takes_batches
                else:
                    reply = [
                        _plain(game, answer) for game, answer in zip(request, agent.ask(request), strict=True)
                    ]
            except InputError as error:
                reply = error
            print(_encode(reply), file=replies, flush=True)


def _plain(game: Game, answer: Answer) -> Answer:
    """Without the user's own types, which the other end could unpickle only by running their code."""
    if isinstance(answer, InputError):
        return answer
    conversions: dict[str, Callable[[Any], Any]] = {
        "policy": _numbers,
        "value": float,
        "visits": _numbers,
        "line": lambda line: tuple(game.rules.board.moves_by_name[str(move).upper()] for move in line),
        "wdl": lambda wdl: tuple(map(float, wdl)),
    }
    known: dict[str, Any] = {"line": (answer.move,)}
    for field, convert in conversions.items():
        if (given := getattr(answer, field)) is not None:
            with suppress(Exception):  # the move stands, whatever comes with it
                known[field] = convert(given)
    return Decision(answer.move, **known)


def _numbers(given: Any) -> np.ndarray | None:
    array = np.asarray(given.tolist() if hasattr(given, "detach") else given)  # a tensor, wherever it is
    return None if array.dtype.hasobject else array


def _encode(message: Any) -> str:
    return _MARK + base64.b64encode(pickle.dumps(message, pickle.HIGHEST_PROTOCOL)).decode()


def _decode(line: str) -> Any:
    return pickle.loads(base64.b64decode(line.removeprefix(_MARK)))
