"""Runs side by side. Those that differ only in their seed form a group, which gets an interval."""

import glob
import logging
import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit
from scipy.stats import ttest_ind

from ...agents.run_layout import runs_in
from ...support.errors import InputError, suggestion
from ...support.files import user_path
from ...support.reporting import aligned
from ..config import progress_of
from ..config_file import load_config, settings_of
from ..experiment import UNKNOWN, Experiment
from ..provenance import PACKAGE
from ..run_folder import METRICS, RunFolder

FORMAT_VERSION = 1
HEADLINES = ("grade/optimal", "grade/full_search", "match/score", "match/rating", "loss/policy", "loss/value")
MAX_COLUMNS = 4
MAX_IN_A_NAME = 3
_NOT_A_DIFFERENCE = ("seed", "workers", "version", "selfplay.record_games")
_SEARCH_GRADES = ("grade/optimal", "grade/goat", "grade/tiger", "grade/moves")
_YARDSTICKS = {  # settings that change what is measured, and the metrics that they change
    "rules": ("",),
    "evaluation.opponent": ("match/", "ladder/"),
    "evaluation.sims": ("match/", "ladder/", "perfect/", "hunter/", *_SEARCH_GRADES),
    "evaluation.positions": (*_SEARCH_GRADES, "grade/bare", "grade/value"),
    "play.sims": ("grade/full_search",),
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    path: Path
    seed: int
    settings: dict[str, Any]
    """With the fields of its `Experiment`."""
    identities: dict[str, Any]
    """What the settings that are only names stood for."""
    rows: list[dict[str, float]]
    finished: bool
    taught_by: tuple[str, ...]

    def curve(self, metric: str) -> np.ndarray:
        """(core-seconds, value) wherever the run logged `metric`."""
        points = [(row["core_seconds"], row[metric]) for row in self.rows if metric in row]
        return np.array(points, float).reshape(-1, 2)


@dataclass(frozen=True)
class Group:
    name: str
    settings: dict[str, Any]
    """Those in which the groups differ."""
    runs: list[Run]

    @property
    def taught_by(self) -> list[str]:
        return sorted({teacher for run in self.runs for teacher in run.taught_by})

    def finals(self, metric: str) -> list[float]:
        return [float(curve[-1, 1]) for run in self.runs if len(curve := run.curve(metric))]


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]
    metrics: list[str]
    """The first is the one that is plotted."""

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures would otherwise miss."""
        varied = self.groups[0].settings
        notes = [f"The groups differ in {', '.join(varied)}."] if len(varied) > MAX_IN_A_NAME else []
        for key in (key for key in _YARDSTICKS if key in varied):
            if unlike := [metric for metric in self.metrics if metric.startswith(_YARDSTICKS[key])]:
                notes.append(f"Not comparable between groups that differ in {key}: {', '.join(unlike)}.")
        for group in self.groups:
            if teachers := " and ".join(group.taught_by):
                notes.append(f"Not self-play alone: {group.name} learned from {teachers}.")
            if unknown := [str(run.path) for run in group.runs if run.settings["init_from"] == UNKNOWN]:
                notes.append(f"Whether --init-from was used is not recorded for: {', '.join(unknown)}.")
        return notes

    def report(self) -> dict[str, Any]:
        """What `compare --json` prints. Differences are from the first group."""
        baseline = self.groups[0]
        groups = [
            {
                "name": group.name,
                "settings": group.settings,
                "runs": [str(run.path) for run in group.runs],
                "seeds": [run.seed for run in group.runs],
                "finished": all(run.finished for run in group.runs),
                "taught_by": group.taught_by,
                "core_seconds": float(np.mean(group.finals("core_seconds"))),
                "metrics": {metric: _mean(group.finals(metric)) for metric in self.metrics},
                "differences": {
                    metric: _difference(group.finals(metric), baseline.finals(metric))
                    for metric in (self.metrics if group is not baseline else ())
                },
            }
            for group in self.groups
        ]
        return {
            "format_version": FORMAT_VERSION,
            "metrics": self.metrics,
            "groups": groups,
            "notes": self.notes,
        }

    def summary(self) -> str:
        """What `compare` prints."""
        groups = self.report()["groups"]
        table = [["", "seeds", "core-s", *self.metrics]]
        for group in groups:
            name = group["name"] + ("" if group["finished"] else " (unfinished)")
            cells = map(_cell, group["metrics"].values())
            table.append([name, str(len(group["runs"])), f"{group['core_seconds']:,.0f}", *cells])
        if len(groups) > 1:
            table += [[""] * len(table[0]), [f"minus {groups[0]['name']}", *[""] * (len(table[0]) - 1)]]
            for group in groups[1:]:
                table.append([group["name"], "", "", *(_cell(d, "+") for d in group["differences"].values())])
        note = "Each run's last value; +- gives the 95% interval over seeds, which takes two that differ."
        return "\n".join([aligned(table), "", note, *self.notes])


def compare(
    folders: Sequence[str | Path], metrics: Sequence[str] = (), pool_code: bool = False
) -> Comparison:
    """Group the runs in `folders`: run folders, folders of them, or glob patterns.

    Runs of different code, the package's or the user's own, are different groups unless `pool_code` is set.
    """
    runs = [run for path in _find_runs(folders) if (run := _read_run(path, pool_code))]
    if not runs:
        raise InputError("No run has finished an iteration yet, so there is nothing to compare.")
    logged = sorted({key for run in runs for row in run.rows for key in row} - {"version"})
    for metric in metrics:
        if metric not in logged:
            raise InputError(f"No run has logged {metric!r}. {suggestion(metric, logged)}")
    chosen = list(dict.fromkeys(metrics)) or [name for name in HEADLINES if name in logged][:MAX_COLUMNS]

    for key in runs[0].identities:
        runs = _named_by_identity(runs, key)
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    varied = [key for key in keys if len({run.settings.get(key) for run in runs}) > 1]
    groups: dict[tuple[Any, ...], Group] = {}
    for run in runs:
        settings = {key: run.settings.get(key) for key in varied}
        name = " ".join(f"{key}={value}" for key, value in settings.items()) or "all runs"
        group = groups.setdefault(tuple(settings.values()), Group(name, settings, []))
        group.runs.append(run)
        if len(twins := [other for other in group.runs if other.seed == run.seed]) > 1:
            kept, extra = sorted(twins, key=lambda twin: not twin.finished)
            group.runs.remove(extra)
            _log.warning("%s has the settings and seed of %s, and is left out.", extra.path, kept.path)
    if len(varied) > MAX_IN_A_NAME:  # such names would not fit on a line
        groups = {key: replace(group, name=_place_of(group, runs)) for key, group in groups.items()}
    return Comparison(list(groups.values()), chosen or ["iteration"])


def margin(values: Sequence[float]) -> float | None:
    """Half the width of Student's 95% interval for the mean, or None if the values do not vary."""
    if not _varies(values):
        return None
    return float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))


def _varies(values: Sequence[float]) -> bool:
    """One seed, or seeds that tie, say nothing of how far the next may differ."""
    return not math.isclose(min(values), max(values))


def _place_of(group: Group, runs: list[Run]) -> str:
    """The folder that holds this group alone, or else its first run."""
    first = group.runs[0].path
    beside = [run.path for run in runs if run.path.parent == first.parent]
    is_own_folder = len(beside) > 1 and beside == [run.path for run in group.runs]
    return str(first.parent if is_own_folder else first)


def _named_by_identity(runs: list[Run], key: str) -> list[Run]:
    """With one value of `key` for each thing that it stood for: `a.toml`, and once edited `a.toml#2`."""
    names: dict[Any, str] = {}
    uses: Counter[str] = Counter()
    for run in runs:
        if run.identities[key] not in names:
            uses[name := run.settings[key]] += 1
            names[run.identities[key]] = name if uses[name] == 1 else f"{name}#{uses[name]}"
    return [replace(run, settings=run.settings | {key: names[run.identities[key]]}) for run in runs]


def _find_runs(folders: Sequence[str | Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for folder in folders:
        path = user_path(folder)
        places = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path)))]
        runs = [place for place in places if RunFolder(place).config.is_file()]
        runs += [run for place in places if place not in runs for run in runs_in(place)]
        if not runs:
            raise InputError(f"There is no run at {folder}. Name a run's folder, or a sweep's.")
        for run in runs:
            found.setdefault(run.resolve(), run)
    return list(found.values())


def _read_run(path: Path, pool_code: bool) -> Run | None:
    folder = RunFolder(path)
    config = load_config(folder.config)
    rows = folder.read_metrics()
    if not rows or rows[-1]["iteration"] == 0:
        _log.warning("%s has not finished an iteration, and is left out.", path)
        return None
    for row in rows:
        METRICS.check(row.get("version"), path)
        numbers = all(isinstance(value, int | float) and math.isfinite(value) for value in row.values())
        if not numbers or not row.keys() >= {"seconds", "core_seconds"}:
            raise InputError(
                f"The metrics of {path} are damaged at iteration {row['iteration']}. Leave it out."
            )
    settings = {key: value for key, value in settings_of(config).items() if key not in _NOT_A_DIFFERENCE}
    traits = dict(vars(Experiment.of(folder)))
    del traits["preset"]
    code = {PACKAGE: UNKNOWN} | traits.pop("code")
    traits |= {} if pool_code else code
    identities = {
        "rules": traits.pop("rules") or config.rules,
        "evaluation.opponent": traits.pop("opponent") or config.evaluation.opponent,
        "selfplay.opponent": traits.pop("trained_against") or config.selfplay.opponent,
        "learner.data": traits.pop("data") or config.learner.data,
        "selfplay.start_positions": traits.pop("start_positions") or config.selfplay.start_positions,
    }
    taught_by = traits.pop("taught_by")
    finished = progress_of(config, rows[-1]["iteration"], rows[-1]["seconds"]) == 1
    return Run(path, config.seed, settings | traits, identities, rows, finished, taught_by)


def _interval(mean: float, half_width: float | None) -> dict[str, Any]:
    low, high = (None, None) if half_width is None else (mean - half_width, mean + half_width)
    return {"mean": mean, "low": low, "high": high}


def _mean(values: list[float]) -> dict[str, Any] | None:
    if not values:
        return None
    return _interval(float(np.mean(values)), margin(values)) | {"values": values}


def _difference(values: list[float], baseline: list[float]) -> dict[str, Any] | None:
    """Welch's interval, which does not assume that the two groups vary alike."""
    if not values or not baseline:
        return None
    difference = float(np.mean(values) - np.mean(baseline))
    if min(len(values), len(baseline)) < 2 or not (_varies(values) or _varies(baseline)):
        return _interval(difference, None)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one group may not vary at all
        welch = ttest_ind(values, baseline, equal_var=False).confidence_interval()
    return _interval(difference, float(welch.high - difference))


def _cell(estimate: dict[str, Any] | None, sign: str = "") -> str:
    if estimate is None:
        return "."
    mean, high = estimate["mean"], estimate["high"]
    digits = 0 if max(abs(mean), abs(high or 0)) >= 20 else 3
    if high is None:
        return f"{mean:{sign}.{digits}f}"
    digits = max(digits, -math.floor(math.log10(high - mean)))  # so that it never rounds to +- 0
    return f"{mean:{sign}.{digits}f} +- {high - mean:.{digits}f}"
