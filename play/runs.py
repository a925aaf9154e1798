"""Training runs as a researcher browses them: each checkpoint with what its evaluation found."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.run_layout import CHECKPOINTS
from ..training.run_folder import RunFolder
from .catalog import Entry, digest

_FIGURES = {
    "seconds": "seconds",
    "optimal": "grade/optimal",
    "optimal_low": "grade/optimal_low",
    "optimal_high": "grade/optimal_high",
    "rating": "match/rating",
}


@dataclass(frozen=True)
class Run:
    folder: Path
    checkpoints: dict[int, Entry]
    """By iteration."""

    @property
    def latest(self) -> Entry:
        return self.checkpoints[max(self.checkpoints)]

    @property
    def label(self) -> str:
        group = self.latest.group
        return group if group.endswith(self.folder.name) else self.folder.name

    def rows(self) -> list[dict[str, Any]]:
        """One for each checkpoint, latest first. Those that the run has pruned keep their grades."""
        logged = {
            row["iteration"]: {name: _number(row.get(key)) for name, key in _FIGURES.items()}
            for row in RunFolder(self.folder).read_metrics()
            if type(row["iteration"]) is int
        }
        evaluated = {
            iteration
            for iteration, figures in logged.items()
            if figures["optimal"] is not None or figures["rating"] is not None
        }
        rows = []
        for iteration in sorted(evaluated | self.checkpoints.keys(), reverse=True):
            entry = self.checkpoints.get(iteration)
            row = {"iteration": iteration, "agent": entry and entry.id, "best": bool(entry and entry.best)}
            rows.append(row | logged.get(iteration, dict.fromkeys(_FIGURES)))
        return rows


def iteration_of(entry: Entry) -> int | None:
    """The number of a checkpoint that lies in a run folder."""
    path = entry.path
    return int(path.stem) if path and path.parent.name == CHECKPOINTS and path.stem.isdecimal() else None


def find_runs(agents: list[Entry]) -> dict[str, Run]:
    """By id, the runs that these agents come from."""
    found: dict[Path, dict[int, Entry]] = defaultdict(dict)
    for entry in agents:
        if entry.path and (iteration := iteration_of(entry)) is not None:
            found[entry.path.parent.parent][iteration] = entry
    return {digest(ascii(str(folder))): Run(folder, entries) for folder, entries in found.items()}


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None
