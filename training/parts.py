"""The steps of the loop that a researcher can replace, and how their state is saved."""

import copy
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from ..env.rules import Rules
from ..support.errors import InputError, suggestion
from ..support.options import parse_options
from ..support.registry import import_object
from .context import Context
from .selfplay.replay import Replay
from .selfplay.samples import Samples
from .selfplay.trajectories import Trajectories

if TYPE_CHECKING:
    from torch import Tensor

Arrays = dict[str, np.ndarray]
Starts = Callable[[Samples, int, Context], np.ndarray]
"""From the replay buffer's samples and a count of games, to the (count, 5) positions that they start from."""
Targets = Callable[[Trajectories, Context], Samples]
"""From a shard's games to what is learned from them. It runs in the workers, and keeps no state."""
Loss = Callable[[dict[str, "Tensor"], dict[str, "Tensor"], Context], "Tensor"]
"""From the network's outputs and a batch's targets, both by head, to the number that is minimised."""

_CONSTANTS = (tuple, frozenset, PurePath, Rules, partial, type, type(len), type(lambda: None))


@dataclass(frozen=True)
class Parts:
    starts: Starts
    targets: Targets
    replay: Replay
    loss: Loss | None = None
    """The loss. None means `default_loss`, which for a pattern network is compiled."""


PART_NAMES = tuple(field.name for field in fields(Parts))


def import_parts(assignments: Iterable[str]) -> dict[str, Any]:
    """The parts that texts such as `starts=ideas:my_starts` name."""
    named = parse_options(assignments, "starts=module:function")
    for name in sorted(named.keys() - set(PART_NAMES)):
        raise InputError(f"The loop has no part {name!r}. {suggestion(name, PART_NAMES)}")
    return {name: import_object(reference) for name, reference in named.items()}


def prepare_parts(given: Mapping[str, Any]) -> dict[str, Any]:
    """A run's own copies of the user's parts, so that no state leaks from one run to the next."""
    parts = {}
    for name, part in given.items():
        if part is None:
            continue
        parts[name] = part() if inspect.isclass(part) else copy.deepcopy(part)
        if not (isinstance(parts[name], Replay) if name == "replay" else callable(parts[name])):
            wanted = "a subclass of baghzero.training.Replay" if name == "replay" else "a function"
            raise InputError(f"`{name}` must be {wanted}, not {part!r:.60}.")
    return parts


def attributes(part: object) -> dict[str, Any]:
    """A part's instance attributes, which are its state. A function has none."""
    return {} if inspect.isroutine(part) or isinstance(part, partial) else getattr(part, "__dict__", {})


def save_part(name: str, part: object, first: Mapping[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """A part's attributes as arrays and JSON. JSON values unchanged since `first` are left out."""
    arrays: Arrays = {}
    plain = {}
    for key, value in attributes(part).items():
        if isinstance(value, Samples):
            arrays |= {f"{key}/{column}": array for column, array in value.columns().items()}
            arrays[f"{key}/positions"] = value.positions.astype(np.uint32)  # a sixth fewer bytes in all
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            arrays[key] = np.array(value)
        elif survives_json(value):
            if key not in first or not survives_json(first[key]) or first[key] != value:
                plain[key] = copy.deepcopy(value)
        elif not (isinstance(value, _CONSTANTS) and value == first.get(key)):
            raise InputError(
                f"The part `{name}` keeps a {type(value).__name__} as {key!r}, so the run could not resume. "
                "Keep arrays, Samples or JSON data, and draw random numbers from context.rng."
            )
    return arrays, plain


def restore_part(part: object, arrays: Arrays, plain: Mapping[str, Any]) -> None:
    held = attributes(part)
    held.update(plain)
    for key in {name.partition("/")[0] for name in arrays}:
        held[key] = arrays[key][()] if key in arrays else Samples.of(**strip_prefix(f"{key}/", arrays))


def survives_json(value: object) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False


def add_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def strip_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
