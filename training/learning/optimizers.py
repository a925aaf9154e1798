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


def _sgd(groups: list[dict[str, Any]], lr: float) -> Optimizer:
    optimizer = SGD(groups, lr, momentum=0.9, fused=True)
    for group in groups:  # the fused step needs all its buffers or none, and a parameter may join in late
        for parameter in group["params"]:
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


OPTIMIZERS: Registry[OptimizerFactory] = Registry(
    "optimizer", {"soap": Soap, "adamw": partial(AdamW, fused=True), "sgd": _sgd}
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
        self._first_groups = [dict(group) for group in self._optimizer.param_groups]
        self._peak_rates = [group["lr"] for group in self._optimizer.param_groups]

    def step(self, share: float) -> None:
        """Step with this share of each group's own learning rate."""
        for group, peak in zip(self._optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = share * peak
        self._optimizer.step()

    def pack(self) -> None:
        """Shrink SOAP's state, before it may be saved."""
        if isinstance(self._optimizer, Soap):
            self._optimizer.pack()

    def state(self) -> dict[str, np.ndarray]:
        """Each parameter's state, and whatever the optimiser has changed in its groups."""
        held = {
            name: self._optimizer.state.get(parameter, {}) for name, parameter in self._parameters.items()
        }
        for number, (group, first) in enumerate(
            zip(self._optimizer.param_groups, self._first_groups, strict=True)
        ):
            held[str(number)] = {
                key: value
                for key, value in group.items()
                if key != "lr" and (value is not first.get(key) or isinstance(value, Tensor))
            }
        arrays = {}
        for holder, values in held.items():
            for key, value in values.items():
                if isinstance(value, Tensor):
                    arrays[f"{holder}.{key}"] = value.detach().cpu().numpy().copy()
                elif isinstance(value, int | float):
                    arrays[f"{holder}.{key}{_NUMBER}"] = np.array(value)
                elif value is not None:
                    raise InputError(
                        f"The optimizer {self._name!r} keeps a {type(value).__name__} as {key!r}, so a run "
                        "could not resume. Its state must be tensors and numbers."
                    )
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        held: dict[str, dict[str, Any]] = {}
        for name, array in arrays.items():
            holder, _, key = name.removesuffix(_NUMBER).rpartition(".")
            held.setdefault(holder, {})[key] = array.item() if name.endswith(_NUMBER) else torch.tensor(array)
        # torch knows which of an optimiser's tensors belong on the device.
        stored = self._optimizer.state_dict()
        stored["state"] = {}
        names = {parameter: name for name, parameter in self._parameters.items()}
        for number, group in enumerate(stored["param_groups"]):
            group |= held.get(str(number), {})
            parameters = self._optimizer.param_groups[number]["params"]
            for index, parameter in zip(group["params"], parameters, strict=True):
                if state := held.get(names[parameter]):
                    stored["state"][index] = state
        self._optimizer.load_state_dict(stored)
        for number, group in enumerate(self._optimizer.param_groups):  # loading has copied their values
            restored = held.get(str(number), {})
            self._first_groups[number] = {key: value for key, value in group.items() if key not in restored}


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
