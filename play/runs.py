"""Training runs as a researcher browses them: each checkpoint with what its evaluation found."""

import math
from pathlib import Path
from typing import Any

from ..training.run_folder import RunFolder

_FIGURES = ("seconds", "grade/optimal", "grade/optimal_low", "grade/optimal_high", "match/rating")


def checkpoint_rows(folder: Path, agents: dict[int, str]) -> list[dict[str, Any]]:
    """A row for each checkpoint, latest first, with its agent's id. Those that were pruned have none."""
    logged = {
        row["iteration"]: row for row in RunFolder(folder).read_metrics() if type(row["iteration"]) is int
    }
    evaluated = {number for number, row in logged.items() if "grade/optimal" in row or "match/rating" in row}
    rows = []
    for number in sorted(evaluated | agents.keys(), reverse=True):
        figures = {name.split("/")[-1]: _number(logged.get(number, {}).get(name)) for name in _FIGURES}
        rows.append({"iteration": number, "agent": agents.get(number), **figures})
    return rows


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None
