"""Users' Python code as an agent, called in this process.

A player is a function from one `Game` to a move, or a class with the `Agent` protocol's `decide`,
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
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ...env.game import Game
from ...support.errors import InputError
from ...support.reporting import printable
from .referee import Answer, OutsideAgent


class PythonAgent(OutsideAgent):
    def __init__(self, name: str, player: Any, seed: int = 0) -> None:
        self.name = name
        if inspect.isclass(player):
            with _users_code(f"Cannot load {name}:"):
                takes_seed = "seed" in inspect.signature(player).parameters
                player = player(**({"seed": seed} if takes_seed else {}))
        if not is_player(player):
            raise InputError(f"{name} must be a function of a game, or a class with `decide(games)`.")
        self._player = player
        self.takes_batches = hasattr(player, "decide")

    @staticmethod
    def imported(module: str, attribute: str, seed: int) -> "PythonAgent":
        name = f"python:{module}:{attribute}"
        with _users_code(f"Cannot load {name}:"):
            player = reduce(getattr, attribute.split("."), importlib.import_module(module))
        return PythonAgent(name, player, seed)

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        copies = [game.copy() for game in games]
        with _users_code(f"{self.name} raised"):
            answers = list(self._player.decide(copies)) if self.takes_batches else [self._player(copies[0])]
        if len(answers) != len(games):
            raise InputError(f"{self.name} must give one move a game, not {len(answers)} for {len(games)}.")
        return [self._checked(game, answer) for game, answer in zip(games, answers, strict=True)]


def is_player(thing: object) -> bool:
    return callable(thing) or hasattr(thing, "decide")


def source_digest(module: str) -> str:
    """A hash of the module's own file, so that an edited agent counts as a new one. It runs none of it."""
    file = Path(_source_file(module) or "")
    return hashlib.sha256(file.read_bytes() if file.is_file() else b"").hexdigest()


def _source_file(module: str) -> str | None:
    if module in sys.modules:
        return getattr(sys.modules[module], "__file__", None)
    if os.getcwd() not in sys.path:  # `python` looks there for modules, and an installed command does not
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    top, *inner = module.split(".")
    with _users_code(f"Cannot find the module {module}:"):
        if not (found := importlib.util.find_spec(top)):
            raise ModuleNotFoundError(f"No module named {top!r}")
    for name in inner:  # `find_spec` would import the packages above it
        found = found and PathFinder.find_spec(name, list(found.submodule_search_locations or ()))
    return found.origin if found else None


@contextmanager
def _users_code(complaint: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            yield
    except (Exception, SystemExit) as error:
        reason = " ".join(str(error).split())
        raise InputError(printable(f"{complaint} {type(error).__name__}: {reason:.300}")) from error
