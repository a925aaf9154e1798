"""The context, which every step of the loop is given besides its data."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, SupportsFloat

import numpy as np

from ..env.kernels import Position
from ..env.rules import Rules
from ..support.errors import InputError
from .config import TrainConfig

# Every random choice comes from (seed, iteration, stream), so there is no generator to save.
# A shard's stream is its own number.
_STARTS_STREAM = 1 << 20
LEARNER_STREAM = 1 << 21


class HeadTarget(NamedTuple):
    """How to work out the target of an auxiliary head: see `register_head`."""

    function: Callable[[Sequence[Position]], Any]
    outputs: int


@dataclass(frozen=True, eq=False)
class Context:
    """The run's rules and settings, a seeded random generator, and a place to log metrics."""

    rules: Rules
    config: TrainConfig
    """The run's settings. A researcher's own are the dict `config.custom`."""
    iteration: int = 1
    """The iteration's number, counted from 1."""
    progress: float = 0.0
    """How much of the run was done when the iteration was begun, from 0 to 1."""
    stream: int = 0  # tells apart the generators of one iteration
    heads: Mapping[str, HeadTarget] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    rng: np.random.Generator = field(init=False)
    """The generator. A part that draws all its randomness from this repeats and resumes exactly."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "rng", np.random.default_rng([self.config.seed, self.iteration, self.stream])
        )

    def log(self, name: str, value: SupportsFloat) -> None:
        """Log a value. The metric is each iteration's mean. A name with no slash goes under `custom/`."""
        self.curves.setdefault(curve_name(name), []).append(finite(name, value))

    def for_starts(self, iteration: int) -> "Context":
        return replace(self, iteration=iteration, stream=_STARTS_STREAM)


def curve_name(name: str) -> str:
    return name if "/" in name else f"custom/{name}"


def finite(name: str, value: Any) -> float:
    number = float(value.detach() if hasattr(value, "detach") else value)
    if not math.isfinite(number):
        if name.startswith("loss/"):
            raise FloatingPointError(f"{name} is {number}")
        raise InputError(f"{name!r} was logged as {number}. Log only finite numbers.")
    return number
