"""Reading runs, and sorting them into groups whose members differ only in their seed."""

import glob
import logging
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ...support.errors import InputError
from ...support.files import user_path
from ..config import progress_of
from ..config_file import load_config, settings_of
from ..experiment import IDENTITIES, UNKNOWN, Experiment
from ..provenance import PACKAGE
from ..run_folder import METRICS, RunFolder

MAX_IN_A_NAME = 3
_NOT_A_DIFFERENCE = ("seed", "workers", "selfplay.record_games")
_log = logging.getLogger(__name__)


class Run(NamedTuple):
    """A run's metrics and what made them. Another learner's run has no settings."""

    path: Path
    seed: int
    rows: list[dict[str, float]]
    settings: dict[str, Any]
    experiment: Experiment = Experiment()
    finished: bool = True


def natural_order(path: Path) -> str:
    """A key that sorts width=64 before width=128."""
    return re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(20), str(path))


def read_runs(folders: Iterable[str | Path], pool_code: bool) -> list[Run]:
    """The runs in run folders, folders of them, and glob patterns. One that is named twice counts once."""
    found: dict[Path, Path] = {}
    for folder in map(user_path, folders):
        places = [folder] if folder.exists() else map(Path, glob.glob(str(folder)))
        if not (paths := [path for place in places for path in _runs_at(place)]):
            raise InputError(f"There is no run at {folder}. Name a run's folder, or a sweep's.")
        found |= {path.resolve(): path for path in sorted(paths, key=natural_order)}
    if not (runs := [run for path in found.values() if (run := _read_run(path, pool_code))]):
        raise InputError("No run has finished an iteration yet, so there is nothing to compare.")
    return runs


def _runs_at(place: Path) -> list[Path]:
    if RunFolder(place).config.is_file() or (place / "metrics.jsonl").is_file():
        return [place]
    return [file.parent for file in place.glob("*/metrics.jsonl")]


def _read_run(path: Path, pool_code: bool) -> Run | None:
    folder = RunFolder(path)
    rows = folder.read_metrics()
    for row in rows:
        METRICS.check(row.pop("version", METRICS.version), path)
        for key, value in row.items():
            if not (isinstance(value, int | float) and math.isfinite(value)):
                raise InputError(f"{path} logged {key} = {value!r:.40}, which is no number. Leave it out.")
    if not rows or rows[-1]["iteration"] == 0:
        _log.warning("%s has logged no `iteration` above 0, and is left out.", path)
        return None
    if not folder.config.exists():
        return Run(path, _name_and_seed(path)[1], rows, {})
    config, experiment = load_config(folder.config), Experiment.of(folder)
    settings = settings_of(config) | {"init_from": experiment.init_from, "earlier": experiment.earlier}
    if not pool_code:
        settings |= {PACKAGE: UNKNOWN} | experiment.code
    finished = progress_of(config, rows[-1]["iteration"], rows[-1].get("seconds", 0)) == 1
    return Run(path, config.seed, rows, settings, experiment, finished)


def _name_and_seed(path: Path) -> tuple[str, int]:
    seeded = re.fullmatch(r"(.+).seed=([0-9]+)", str(path))
    return (seeded[1], int(seeded[2])) if seeded else (str(path), 0)


def group_runs(runs: list[Run]) -> tuple[dict[str, list[Run]], list[str]]:
    """The groups by name, and the settings in which they differ. If those are many, folders are the names."""
    ours = [run for run in runs if run.settings]
    for key in IDENTITIES:
        _name_by_identity(ours, key)
    keys = dict.fromkeys(key for run in ours for key in run.settings if key not in _NOT_A_DIFFERENCE)
    varied = [key for key in keys if len({run.settings.get(key) for run in ours}) > 1]
    groups: dict[str, list[Run]] = {}
    for run in runs:
        name = " ".join(f"{key}={run.settings.get(key)}" for key in varied)
        name = name or ("all runs" if len(ours) == len(runs) else "baghzero")
        group = groups.setdefault(name if run.settings else _name_and_seed(run.path)[0], [])
        group.append(run)
        if len(twins := [other for other in group if other.seed == run.seed]) > 1:
            kept, extra = sorted(twins, key=lambda twin: not twin.finished)
            group.remove(extra)
            _log.warning("%s has the settings and seed of %s, and is left out.", extra.path, kept.path)
    if len(varied) > MAX_IN_A_NAME:
        groups = {_place_of(group, runs): group for group in groups.values()}
    return groups, varied


def _place_of(group: list[Run], runs: list[Run]) -> str:
    """The folder that holds this group alone, or else its first run."""
    first = group[0].path
    beside = [run for run in runs if run.path.parent == first.parent]
    return str(first.parent if len(beside) > 1 and beside == group else first)


def _name_by_identity(runs: list[Run], key: str) -> None:
    """Give `key` one value for each thing that it stood for: `a.toml`, and once edited `a.toml#2`."""
    names: dict[Any, str] = {}
    used = []
    for run in runs:
        name = run.settings[key]
        if (identity := getattr(run.experiment, IDENTITIES[key]) or name) not in names:
            used.append(name)
            names[identity] = name if used.count(name) == 1 else f"{name}#{used.count(name)}"
        run.settings[key] = names[identity]
