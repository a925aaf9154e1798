"""Optimisers and learning-rate schedules by name, and any optimiser's state as named arrays."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from ...support.errors import InputError
from ...support.registry import Registry
from ..config import LearnerSettings
from .soap import Soap

OptimizerFactory = Callable[..., Optimizer]
Schedule = Callable[[float], float]
_FINAL_RATE = 0.05
_NUMBER = ":number"  # marks what was a plain number, and not a tensor

OPTIMIZERS: Registry[OptimizerFactory] = Registry(
    "optimizer",
    {"soap": Soap, "adamw": partial(AdamW, fused=True), "sgd": partial(SGD, momentum=0.9, foreach=True)},
)
SCHEDULES: Registry[Schedule] = Registry(
    "schedule",
    {
        "constant": lambda progress: 1.0,
        "linear": lambda progress: 1 - (1 - _FINAL_RATE) * progress,
        "cosine": lambda progress: 1 - (1 - _FINAL_RATE) * (1 - math.cos(math.pi * progress)) / 2,
    },
)


def register_optimizer(name: str, factory: OptimizerFactory) -> None:
    """Make `learner.optimizer = name` mean `factory(parameter_groups, lr=...)`, as torch's are called.

    Each group has a `weight_decay`. The optimiser's state must be tensors and numbers, so that it is saved.
    """
    OPTIMIZERS.add(name, factory)


def register_schedule(name: str, schedule: Schedule) -> None:
    """Make `learner.schedule = name` multiply the learning rate by `schedule(progress)`, from 0 to 1."""
    SCHEDULES.add(name, schedule)


def scheduled_share(schedule: str, progress: float) -> float:
    """The factor on the learning rates at `progress`, which goes from 0 to 1."""
    share = SCHEDULES[schedule](progress)
    with suppress(TypeError, ValueError):
        if 0 <= float(share) < math.inf:
            return float(share)
    raise InputError(
        f"The schedule {schedule!r} gives {share!r:.60} at {progress:.0%}. Give a number from 0 up."
    )


class StoredOptimizer:
    """The configured optimiser, with a state that is saved without pickling."""

    def __init__(self, parameters: Mapping[str, Tensor], settings: LearnerSettings) -> None:
        self._name = settings.optimizer
        self._parameters = parameters
        matrices = [parameter for parameter in parameters.values() if parameter.dim() > 1]
        vectors = [parameter for parameter in parameters.values() if parameter.dim() <= 1]
        groups = [
            {"params": matrices, "weight_decay": settings.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        self._optimizer = OPTIMIZERS[self._name](groups, lr=settings.learning_rate)
        self._first = {holder: dict(values) for holder, values in self._holders().items()}

    def step(self, share: float) -> None:
        """Step with this share of each group's own learning rate."""
        for number, group in enumerate(self._optimizer.param_groups):
            group["lr"] = share * self._first[str(number)]["lr"]
        self._optimizer.step()

    def _holders(self) -> dict[str, dict[str, Any]]:
        """The optimiser's own dicts: each parameter's state by its name, and each group by its number."""
        states = {name: self._optimizer.state.get(tensor, {}) for name, tensor in self._parameters.items()}
        return states | {str(number): group for number, group in enumerate(self._optimizer.param_groups)}

    def state(self) -> dict[str, np.ndarray]:
        """Each parameter's state, and whatever the optimiser has changed in its groups."""
        arrays = {}
        for holder, values in self._holders().items():
            for key, value in values.items():
                if isinstance(value, Tensor):
                    arrays[f"{holder}.{key}"] = value.detach().cpu().numpy().copy()
                elif key in ("lr", "params") or value == self._first[holder].get(key):
                    continue
                elif isinstance(value, int | float):
                    arrays[f"{holder}.{key}{_NUMBER}"] = np.array(value)
                else:
                    raise InputError(
                        f"The optimizer {self._name!r} keeps a {type(value).__name__} as {key!r}, so a run "
                        "could not resume. Its state must be tensors and numbers."
                    )
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        states, groups = self._optimizer.state, self._optimizer.param_groups
        for name, array in arrays.items():
            holder, _, key = name.removesuffix(_NUMBER).rpartition(".")
            values = groups[int(holder)] if holder.isdigit() else states[self._parameters[holder]]
            values[key] = array.item() if name.endswith(_NUMBER) else torch.tensor(array)
        self._optimizer.load_state_dict(self._optimizer.state_dict())  # moves its tensors to the device


def try_optimizer(settings: LearnerSettings) -> None:
    """Refuse an optimiser that cannot take a plain step, or cannot be saved."""
    OPTIMIZERS[settings.optimizer]
    parameters = {"weight": torch.ones(2, 2), "bias": torch.ones(2)}
    for parameter in parameters.values():
        parameter.requires_grad_().grad = torch.ones_like(parameter)
    try:
        optimizer = StoredOptimizer(parameters, settings)
        optimizer.step(1)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The optimizer {settings.optimizer!r} must take a group of matrices, a group of vectors and "
            f"`lr`, and step without a closure: {error}."
        ) from error
    optimizer.state()
