"""Runs a `PythonAgent` in a process of its own, its host, so that a crash or a hang costs only a game.

Calls and results cross as plain pickles, since UGI has no batches and no room for a whole `Decision`.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...env.game import Game
from ...support.errors import InputError
from .child_process import ChildProcess
from .python_agent import PythonAgent, source_digest
from .referee import LOADING_SECONDS, Answer, OutsideAgent

MAX_IDLE_HOSTS = 4
_START = f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {__name__} as host; host.serve()"
_GAMES_PER_TIMEOUT = 30  # a batch gets the time again for each so many games
idle_hosts: dict[str, ChildProcess] = {}
"""Kept because agents are loaded for each batch, and imports are slow. Dropping a host ends it."""


class HostedAgent(OutsideAgent):
    """Passes each call on to the `PythonAgent.imported` with these arguments, in its host."""

    _child: ChildProcess | None = None

    def __init__(self, source: str, seed: int, options: dict[str, str], timeout: float) -> None:
        self.name = f"python:{source}"
        self._loader = partial(PythonAgent.imported, source, seed, options)
        self._timeout = timeout
        self._host_key = repr((source, options, source_digest(source), os.getcwd(), sys.path))
        self.takes_batches = self._load()

    def get_ready(self, game: Game) -> None:
        if not (self._child and self._child.is_open):
            self._load()

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        return self._call(list(games), self._timeout * (1 + (len(games) - 1) / _GAMES_PER_TIMEOUT))

    def close(self) -> None:
        if self._child:
            idle_hosts[self._host_key] = self._child
        self._child = None
        for oldest in list(idle_hosts)[:-MAX_IDLE_HOSTS]:
            idle_hosts.pop(oldest, None)

    __del__ = close

    def _load(self) -> bool:
        self._child = idle_hosts.pop(self._host_key, None)
        if not (self._child and self._child.is_running):
            self._child = ChildProcess(self.name, [sys.executable, "-u", "-c", _START, *map(str, sys.path)])
        try:
            return self._call(self._loader, max(self._timeout, LOADING_SECONDS))
        except InputError:
            self._child.close()
            raise

    def _call(self, request: Callable[[], PythonAgent] | list[Game], seconds: float) -> Any:
        assert self._child
        if isinstance(reply := self._child.ask(pickle.dumps(request), pickle.load, seconds), InputError):
            raise reply
        return reply


@contextmanager
def fresh_hosts() -> Iterator[None]:
    """Ends the idle hosts before and after, so that modules are imported anew and no process is left."""
    idle_hosts.clear()
    try:
        yield
    finally:
        idle_hosts.clear()


def serve() -> None:
    """The host's main loop. The user's code finds standard input empty, and prints to standard error."""
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        while requests.peek():
            try:
                if callable(request := pickle.load(requests)):
                    agent = request()
                    reply = agent.takes_batches
                else:
                    reply = agent.ask(request)
            except InputError as error:
                reply = error
            pickle.dump(reply, replies)
            replies.flush()
