"""Finding users' own code: parts that they register by name, plugins, and `module:name` references."""

import importlib
import os
import pickle
import sys
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import cloudpickle

from .errors import InputError, suggestion

Part = TypeVar("Part")

_registries_for_workers: list["Registry[Any]"] = []
_received: dict[tuple[str, str], bytes] = {}


class Registry(Generic[Part]):
    """Parts of one kind, by name. Configs and checkpoints hold only the name, so reading one runs no code.

    With `for_workers`, the parts that a user adds are sent along with every unit of work.
    """

    def __init__(self, kind: str, built_in: Mapping[str, Part], *, for_workers: bool = False) -> None:
        self.kind = kind
        self.built_in = built_in
        self.added: dict[str, Part] = {}
        if for_workers:
            _registries_for_workers.append(self)

    def add(self, name: str, part: Part) -> None:
        if name in self.built_in:
            raise InputError(f"{name!r} is a built-in {self.kind}. Choose another name.")
        self.added[name] = part

    def __getitem__(self, name: str) -> Part:
        if pickled := _received.get((self.kind, name)):
            return pickle.loads(pickled)
        if name not in self.built_in and name not in self.added:
            import_plugins()
        parts = {**self.built_in, **self.added}
        if name not in parts:
            raise InputError(
                f"The {self.kind} {name!r} is not registered. {suggestion(name, parts)}\n"
                "For one of your own, name the module that registers it in BAGHZERO_PLUGINS."
            )
        return parts[name]


def parts_for_workers() -> dict[tuple[str, str], Any]:
    """The users' parts that workers may need, by kind and name."""
    return {(each.kind, name): part for each in _registries_for_workers for name, part in each.added.items()}


def receive_parts(pickled: dict[tuple[str, str], bytes]) -> None:
    """Give a worker its caller's `parts_for_workers`. Each stays pickled until used: it may import torch."""
    global _received
    _received = pickled


def import_plugins() -> None:
    """Import the modules that BAGHZERO_PLUGINS names, which register their parts."""
    for name in os.environ.get("BAGHZERO_PLUGINS", "").replace(",", " ").split():
        _import_module(name, named_in="BAGHZERO_PLUGINS")


def import_object(reference: str) -> Any:
    """The object that `module:name` refers to. The module is installed, or in the current folder."""
    module, _, name = map(str.strip, reference.partition(":"))
    if not module or not name:
        raise InputError(f"Cannot read {reference!r}. Write module:name, as in ideas:starts for ideas.py.")
    imported = _import_module(module, named_in=reference)
    try:
        return attrgetter(name)(imported)
    except AttributeError:
        public = [each for each in dir(imported) if not each.startswith("_")]
        raise InputError(f"The module {module} has no {name!r}. {suggestion(name, public)}") from None


def _import_module(name: str, named_in: str) -> ModuleType:
    """Import a user's module. Code from the current folder is then pickled whole, for workers without it."""
    if os.getcwd() not in sys.path:  # `python` looks there for modules, but an installed command does not
        sys.path.append(os.getcwd())
    try:
        imported = importlib.import_module(name)
    except (ImportError, SyntaxError, TypeError) as error:
        raise InputError(
            f"Cannot import {name}, which {named_in} names: {error}. "
            "A module is named without .py, and is installed or in the current folder."
        ) from error
    for module in filter(_is_users_file, list(sys.modules.values())):
        cloudpickle.register_pickle_by_value(module)
    return imported


def _is_users_file(module: ModuleType) -> bool:
    """Whether a module was imported from the current folder, and is no part of baghzero."""
    names = getattr(module, "__name__", "").split(".")
    place = Path.cwd().joinpath(*names)
    files = (f"{place}.py", str(place / "__init__.py"))
    return names[0] != "baghzero" and getattr(module, "__file__", None) in files
