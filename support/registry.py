"""Names for the parts that users may add to: architectures, heads, optimisers and schedules."""

import importlib
import os
from collections.abc import Mapping
from typing import Generic, TypeVar

from .errors import InputError, suggestion

Part = TypeVar("Part")


class Registry(Generic[Part]):
    """Configs and checkpoints hold only a part's name, so reading one never runs code."""

    def __init__(self, kind: str, built_in: Mapping[str, Part]) -> None:
        self._kind = kind
        self.built_in = built_in
        self.added: dict[str, Part] = {}

    def add(self, name: str, part: Part) -> None:
        if name in self.built_in:
            raise InputError(f"{name!r} is a built-in {self._kind}. Choose another name.")
        self.added[name] = part

    def __getitem__(self, name: str) -> Part:
        if name not in self.built_in and name not in self.added:
            _import_plugins()
        parts = {**self.built_in, **self.added}
        if name not in parts:
            raise InputError(
                f"The {self._kind} {name!r} is not registered. {suggestion(name, parts)}\n"
                "For one of your own, name the module that registers it in BAGHZERO_PLUGINS."
            )
        return parts[name]


def _import_plugins() -> None:
    """Commands learn a user's parts from modules that the user names, never from a checkpoint."""
    for module in os.environ.get("BAGHZERO_PLUGINS", "").replace(",", " ").split():
        try:
            importlib.import_module(module)
        except (ImportError, TypeError) as error:
            raise InputError(
                f"Cannot import {module} from BAGHZERO_PLUGINS: {error}. Check PYTHONPATH."
            ) from error
