"""Users' Python code as an agent, called in this process.

A player is a function from one `Game` to a move, a class with the `Agent` protocol's `decide`, or an
instance of one. A move is a `Move`, its name, its action number or a `Decision`.
"""

import hashlib
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ...env.game import Game
from ...support.errors import InputError, suggestion
from ...support.options import number_or_text
from ...support.reporting import printable
from .referee import Answer, OutsideAgent

_TEXT_TYPES = {"str": str, "Path": Path}
_TRUTH_VALUES = {"true": True, "false": False}


class PythonAgent(OutsideAgent):
    """Calls a player with `options` as keyword arguments. A class also gets `seed`, if it takes that."""

    def __init__(self, name: str, player: Any, seed: int = 0, options: dict[str, str] | None = None) -> None:
        self.name = name
        is_class = inspect.isclass(player)
        arguments = _arguments(name, player, options) if options else {}
        if is_class:
            with _users_code(f"Cannot load {name}:"):
                if "seed" in inspect.signature(player).parameters:
                    arguments.setdefault("seed", seed)
                player = player(**arguments)
        if not is_player(player):
            raise InputError(f"{name} must be a function of a game, or a class with `decide(games)`.")
        self.takes_batches = hasattr(player, "decide")
        self._player: Any = partial(player, **arguments) if arguments and not is_class else player

    @staticmethod
    def imported(source: str, seed: int, options: dict[str, str]) -> "PythonAgent":
        """The player that `source`, which is "module:callable", names."""
        name = f"python:{source}"
        with _users_code(f"Cannot load {name}:"):
            player = pkgutil.resolve_name(source)
        return PythonAgent(name, player, seed, options)

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        copies = [game.copy() for game in games]
        with _users_code(f"{self.name} raised"):
            answers = list(self._player.decide(copies)) if self.takes_batches else [self._player(copies[0])]
        if len(answers) != len(games):
            raise InputError(f"{self.name} must give one move a game, not {len(answers)} for {len(games)}.")
        return [self._checked(game, answer) for game, answer in zip(games, answers, strict=True)]


def is_player(thing: object) -> bool:
    return callable(thing) or hasattr(thing, "decide")


def _arguments(name: str, player: Any, options: dict[str, str]) -> dict[str, Any]:
    """Options as a player's keyword arguments: numbers and truth values, unless it asks for text."""
    if not (inspect.isclass(player) or inspect.isroutine(player)):
        raise InputError(f"{name} takes no options. Name a class or a function that does.")
    parameters = inspect.signature(player).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    arguments = {}
    for key, text in options.items():
        if key not in parameters and not takes_any:
            raise InputError(f"{name} has no option {key!r}. {suggestion(key, [*parameters, 'timeout'])}")
        annotation = getattr(parameters.get(key), "annotation", None)
        if text_type := _TEXT_TYPES.get(getattr(annotation, "__name__", str(annotation))):
            arguments[key] = text_type(text)
        else:
            arguments[key] = _TRUTH_VALUES.get(text.lower(), number_or_text(text))
    return arguments


def source_digest(source: str) -> str:
    """A hash of the file of "module:callable", so that an edited agent counts as a new one. Nothing runs."""
    file = Path(_source_file(source.partition(":")[0]) or "")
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
