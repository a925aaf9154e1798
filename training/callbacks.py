"""What a run hands to its callbacks."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from ..support.errors import InputError


class Iteration:
    """One that has just finished, and is about to be saved."""

    def __init__(
        self,
        number: int,
        progress: float,
        run_dir: Path,
        checkpoint: Path | None,
        metrics: dict[str, float],
        memory: dict[str, Any],
    ) -> None:
        self.number = number
        self.progress = progress
        """Of the run, from 0 to 1."""
        self.run_dir = run_dir
        self.checkpoint = checkpoint
        """The one that this iteration saved and evaluated, if any."""
        self.metrics: Mapping[str, float] = MappingProxyType(metrics)
        """Its row of `metrics.jsonl`."""
        self.memory = memory
        """The callbacks' own JSON data, which is kept from one iteration to the next, and on resuming."""
        self._metrics = metrics
        self._stopped = False

    def log(self, name: str, value: float) -> None:
        """Add a metric to `metrics.jsonl` and TensorBoard. A name with no slash goes under `custom/`."""
        name = name if "/" in name else f"custom/{name}"
        if name in self._metrics:
            raise InputError(f"Iteration {self.number} already has the metric {name!r}. Choose another name.")
        if not math.isfinite(value := float(value)):
            raise InputError(f"A callback logged {name!r} as {value}. Log only finite numbers.")
        self._metrics[name] = value

    def stop(self) -> None:
        """End the run after this iteration, with a checkpoint. It can be resumed."""
        self._stopped = True


Callback = Callable[[Iteration], object]


def call_back(callbacks: Sequence[Callback], iteration: Iteration) -> bool:
    """Returns whether any of them stopped the run."""
    for callback in callbacks:
        callback(iteration)
    try:
        survives = json.loads(json.dumps(iteration.memory)) == iteration.memory
    except (TypeError, ValueError):
        survives = False
    if not survives:
        raise InputError(
            "A callback's memory would not survive resuming. Keep to texts, numbers other than NaN, lists, "
            "and dicts whose keys are texts."
        )
    return iteration._stopped
