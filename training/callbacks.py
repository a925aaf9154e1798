"""What a run hands to its callbacks."""

from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ..support.errors import InputError
from .context import curve_name, finite

if TYPE_CHECKING:
    from .state import RunState


class Iteration:
    """An iteration of training that has just finished, and is about to be saved."""

    def __init__(self, run: "RunState", metrics: dict[str, float], games: str) -> None:
        self.number = run.history.iteration
        self.progress = run.progress
        """How much of the run is done, from 0 to 1."""
        self.run_dir = run.folder
        self.checkpoint: Path | None = None
        """The checkpoint that this iteration saved and evaluated, if any."""
        self.metrics: Mapping[str, float] = MappingProxyType(metrics)
        """The iteration's row of `metrics.jsonl`."""
        self.games = games
        """The games that `selfplay.record_games` asks for, as PGN."""
        self.stopped = False
        self._history = run.history
        self._metrics = metrics

    @property
    def memory(self) -> dict[str, Any]:
        """JSON data of the callbacks' own, which is kept from one iteration to the next, and on resuming."""
        return self._history.memory

    @memory.setter
    def memory(self, data: Mapping[str, Any]) -> None:
        self._history.memory = dict(data)

    def log(self, name: str, value: float) -> None:
        """Add a metric to `metrics.jsonl` and TensorBoard. A name with no slash goes under `custom/`."""
        if curve_name(name) in self._metrics:
            raise InputError(f"Iteration {self.number} already has the metric {name!r}. Choose another name.")
        self._metrics[curve_name(name)] = finite(name, value)

    def stop(self) -> None:
        """End the run after this iteration, with a checkpoint. It can be resumed."""
        self.stopped = True

    def _add_evaluation(self, metrics: Mapping[str, float]) -> None:
        self._metrics.update({**metrics, **self._history.totals})


Callback = Callable[[Iteration], object]
