"""Groups of runs side by side, with intervals over their seeds."""

import html
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...arena.grading.grades import grade
from ...execution.workers import open_executor
from ...support.errors import InputError, suggestion
from ...support.files import user_path
from ...support.reporting import printable, save_figure
from ..experiment import UNKNOWN
from . import tables
from .estimates import curves, estimate, figures, mean_curve, parse_metric
from .groups import MAX_IN_A_NAME, Run, group_runs, read_runs

HEADLINES = ("grade/optimal", "grade/full_search", "match/score", "match/rating", "loss/policy", "loss/value")
FINAL_SUITE = "final_suite"
_AXES = {"core-seconds": "core_seconds", "wall-clock": "seconds", "iterations": "iteration"}
_SEARCH_GRADES = ("grade/optimal", "grade/goat", "grade/tiger", "grade/moves")
_YARDSTICKS = {  # settings that change what is measured, and the metrics that they change
    "rules": ("",),
    "evaluation.opponent": ("match/", "ladder/"),
    "evaluation.sims": ("match/", "ladder/", "perfect/", "hunter/", *_SEARCH_GRADES),
    "evaluation.positions": (*_SEARCH_GRADES, "grade/bare", "grade/value"),
    "play.sims": ("grade/full_search", FINAL_SUITE),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` and `sweep` return. It shows itself as a table, and in a notebook with its plot too."""

    groups: dict[str, list[Run]]
    report: dict[str, Any]
    """What `compare --json` prints."""
    failed: dict[Path, str] = field(default_factory=dict)
    """A sweep's runs that were refused or that diverged, with the reason."""

    def to_frame(self, rows: str = "groups") -> Any:
        """A pandas DataFrame of the "groups", of the "runs" with their last values, or of whole "curves"."""
        from pandas import DataFrame  # slow to import

        if _known(rows, "frame", ["groups", "runs", "curves"]) == "groups":
            return DataFrame(tables.records(self.report))
        points = DataFrame(
            {"run": str(run.path), "group": group["label"], "seed": run.seed, **group["settings"], **row}
            for group in self.report["groups"]
            for run in self.groups[group["name"]]
            for row in run.rows
        )
        return points if rows == "curves" else points.groupby("run", sort=False, as_index=False).last()

    def plot(self, path: str | Path | None = None, *, log_x: bool = False, width: float = 3.25) -> Any:
        """Draw a matplotlib Figure, `width` inches wide, and save it if given a .png, .svg or .pdf file."""
        from .plot import draw  # imports matplotlib

        figure = draw(self.report, log_x, width)
        if path:
            save_figure(figure, user_path(path), dpi=200)
        return figure

    def save_table(self, path: str | Path) -> None:
        """Write the table to a .csv or .tex file."""
        tables.save_table(self.report, user_path(path))

    def __repr__(self) -> str:
        failures = [f"{path} failed: {reason}" for path, reason in self.failed.items()]
        return "\n".join([tables.as_text(self.report), *map(printable, self.report["notes"] + failures)])

    def _repr_html_(self) -> str:
        self.plot(width=6.75).savefig(picture := io.StringIO(), format="svg")
        source = f"data:image/svg+xml,{quote(picture.getvalue())}"
        return f'<pre>{html.escape(repr(self))}</pre><img alt="The curves" src="{source}">'


def compare(
    runs: str | Path | Sequence[str | Path],
    metrics: Sequence[str] = (),
    *,
    x: str = "core-seconds",
    labels: Mapping[str, str] | None = None,
    baseline: str | None = None,
    pool_code: bool = False,
    workers: int | None = None,
) -> Comparison:
    """Compare the groups of seeds in `runs`: run folders, folders of them, or glob patterns.

    Each of `metrics` is a key of metrics.jsonl, for its last value; a threshold such as "grade/optimal>=0.9",
    for the `x` at which it is first met; or "final_suite", for which `workers` grade the last checkpoints.
    `labels` renames groups and metrics. Differences are from the group `baseline`, by default the first.
    Runs of different code, the package's or the user's own, are different groups unless `pool_code` is set.
    """
    groups, varied = group_runs(read_runs([runs] if isinstance(runs, str | Path) else runs, pool_code))
    every_run = [run for group in groups.values() for run in group]
    logged = sorted({key for run in every_run for row in run.rows for key in row})
    metrics = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    metrics = metrics or [name for name in HEADLINES if name in logged][:4] or ["iteration"]
    keys = [_known(parse_metric(metric)[0], "metric", [*logged, FINAL_SUITE]) for metric in metrics]
    x = _AXES.get(x, x)
    for run in every_run:
        _known(x, f"x axis in {run.path}", [*run.rows[-1]])

    shown = {name: name for name in (*groups, *keys)}
    shown[x] = {"core_seconds": "core-seconds", "seconds": "wall-clock seconds"}.get(x, x)
    shown |= {metric: f"{shown[x]} to {metric}" for metric in metrics if metric not in keys}
    shown |= {_known(name, "group or metric", [*shown]): label for name, label in (labels or {}).items()}
    names = {known_as: name for name in groups for known_as in (name, shown[name])}
    baseline = names[_known(baseline or next(iter(groups)), "group", [*names])]

    if FINAL_SUITE in keys:
        with open_executor(workers) as executor:
            for run in (run for run in every_run if run.settings):
                graded = grade(str(run.path.resolve()), suite="final", executor=executor)
                run.rows[-1][FINAL_SUITE] = graded["optimal"]

    def describe(name: str, group: list[Run]) -> dict[str, Any]:
        cost = estimate(figures(group, "core_seconds"))
        drawn = {key: curves(group, key, x) for key in keys}
        return {
            "name": name,
            "label": shown[name],
            "settings": {key: group[0].settings.get(key) for key in varied},
            "runs": [str(run.path) for run in group],
            "seeds": [run.seed for run in group],
            "finished": all(run.finished for run in group),
            "taught_by": sorted({teacher for run in group for teacher in run.experiment.taught_by}),
            "core_seconds": cost and cost["mean"],
            "metrics": {metric: estimate(figures(group, metric, x)) for metric in metrics},
            "differences": {
                metric: estimate(figures(group, metric, x), figures(groups[baseline], metric, x))
                for metric in (metrics if name != baseline else ())
            },
            "curves": {key: [curve.tolist() for curve in drawn[key]] for key in keys},
            "mean_curves": {key: mean_curve(drawn[key]) for key in keys},
        }

    report = {"format_version": 1, "metrics": metrics, "x": x, "labels": shown, "baseline": baseline}
    described = [describe(name, group) for name, group in groups.items()]
    return Comparison(groups, report | {"groups": described, "notes": [*_notes(groups, varied, metrics)]})


def _known(name: str, kind: str, choices: list[str]) -> str:
    if name not in choices:
        raise InputError(f"{name!r} is no {kind}. {suggestion(name, choices)}")
    return name


def _notes(groups: dict[str, list[Run]], varied: list[str], metrics: list[str]) -> Iterator[str]:
    """What a reader of the figures would otherwise miss."""
    if len(varied) > MAX_IN_A_NAME:
        yield f"The groups differ in {', '.join(varied)}."
    for key, changed in _YARDSTICKS.items():
        if key in varied and (unlike := [metric for metric in metrics if metric.startswith(changed)]):
            yield f"Not comparable between groups that differ in {key}: {', '.join(unlike)}."
    for name, runs in groups.items():
        if teachers := sorted({teacher for run in runs for teacher in run.experiment.taught_by}):
            yield f"Not self-play alone: {name} learned from {' and '.join(teachers)}."
        if unknown := [str(run.path) for run in runs if run.experiment.init_from == UNKNOWN]:
            yield f"Whether --init-from was used is not recorded for: {', '.join(unknown)}."
        for metric in metrics:
            if missed := figures(runs, metric).count(math.inf):
                yield f"{missed} of the {len(runs)} runs of {name} never reached {metric}."
