"""A grid of settings times seeds, one run each. The run folders are its only state, so it resumes."""

import itertools
import math
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...env.rules_spec import load_rules
from ...execution.executor import run_units
from ...execution.workers import open_executor
from ...support.errors import InputError
from ...support.files import user_path
from ...support.machine import core_count
from ...support.options import parse_options
from ..config import LIMITS, TrainConfig
from ..config_file import flatten, load_config, parse_value, settings_of
from ..experiment import IDENTITIES, UNKNOWN, Experiment, planned_experiment
from ..parts import PART_NAMES, prepare_parts
from ..planning import Plan
from ..provenance import fingerprint
from ..run import train
from ..run_folder import RunFolder
from .compare import Comparison, compare
from .groups import natural_order

MAX_RUNS = 10_000
_MAX_NAME = 120


def parse_grid(axes: Iterable[str]) -> dict[str, list[Any]]:
    """`a.b=1,2,3` texts as a grid. A value with a comma of its own goes in double quotes."""
    grid: dict[str, list[Any]] = {}
    for key, listed in parse_options(axes, "network.width=64,128").items():
        listed = re.sub(r"^\[(.*)]$", r"\1", listed)
        values = [value.strip() for value in re.findall(r'(?:"[^"]*"|[^,])+', listed) if value.strip()]
        if not values:
            raise InputError(f"--grid gives {key} no values. Write it like network.width=64,128.")
        grid[key] = [parse_value(value) for value in values]
    return grid


def sweep(
    config: TrainConfig | str | Path,
    grid: Mapping[str, Sequence[Any]],
    folder: str | Path,
    *,
    seeds: int | Sequence[int] = 3,
    overrides: Mapping[str, Any] | None = None,
    jobs: int = 1,
    task: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    **parts: Any,
) -> Comparison:
    """Train `config` at each point of `grid` with each seed, in `folder`, and compare the runs.

    Finished runs are kept and unfinished ones resumed. A run that fails does not stop the others.
    `jobs` runs go side by side. A job array gives `task`, and only that run is trained, counted from 0.
    `parts` are the `starts`, `targets`, `replay`, `loss` and `callbacks` of `train`.
    """
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    runs = _plan(load_config(config), grid, user_path(folder), seeds, flatten(overrides or {}))
    if task is not None:
        if not 0 <= task < len(runs):
            raise InputError(f"This sweep has {len(runs)} runs, so --task is from 0 to {len(runs) - 1}.")
        runs = [runs[task]]  # the other runs' folders may be half made, so they are not even read
    steps = prepare_parts({name: parts[name] for name in PART_NAMES if parts.get(name)})
    code = {name: fingerprint(part) for name, part in steps.items()}
    for path, settings in runs:
        run = RunFolder(path)
        if run.config.exists() and (change := next(_changes(run, settings, code), None)):
            raise InputError(f"{path} cannot be kept: {change}. Undo that, or give another --out.")

    jobs = min(jobs, len(runs))
    unit = partial(_train, jobs=jobs, scheduler=scheduler, quiet=quiet or jobs > 1, **parts)
    failed = {}
    with open_executor(0 if jobs == 1 else jobs) as executor:
        for done, (number, error) in enumerate(run_units(executor, unit, runs, in_order=False), 1):
            if error:
                failed[runs[number][0]] = error
            if not quiet:
                outcome = f"failed: {error}" if error else "is finished."
                print(f"Run {done} of {len(runs)}: {runs[number][0].name} {outcome}", file=sys.stderr)
    if not (finished := sorted((path for path, _ in runs if path not in failed), key=natural_order)):
        raise InputError(f"No run finished. {runs[0][0]}: {failed[runs[0][0]]}")
    return replace(compare(finished), failed=failed)


def _train(run: tuple[Path, TrainConfig], jobs: int, **arguments: Any) -> str | None:
    """Bring one run to its end, on its share of the cores, or return why it failed."""
    folder, settings = RunFolder(run[0]), run[1]
    if jobs > 1 and settings.workers is None:
        settings = load_config(settings, {"workers": max(1, core_count() // jobs)})
    try:
        if not folder.is_finished(settings):
            train(settings, run_dir=folder.path, resume=folder.config.exists(), **arguments)
    except InputError as error:
        return str(error)
    return None


def _plan(
    base: TrainConfig,
    grid: Mapping[str, Sequence[Any]],
    folder: Path,
    seeds: Sequence[int],
    overrides: dict[str, Any],
) -> list[tuple[Path, TrainConfig]]:
    """Each run's folder and checked settings. Seeds vary slowest, so a partial sweep is balanced."""
    if "seed" in grid or "seed" in overrides:
        raise InputError("A sweep sets each run's seed itself. Use --seeds and --seed.")
    if both := sorted(grid.keys() & overrides.keys()):
        raise InputError(f"{both[0]} is both in the grid and fixed. Keep one.")
    size = len(seeds) * math.prod(map(len, grid.values()))
    if not 1 <= size <= MAX_RUNS:
        raise InputError(f"The grid and seeds make {size:,} runs, and a sweep has 1 to {MAX_RUNS:,}.")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    keys = sorted(grid)
    runs = {}
    for seed, values in itertools.product(seeds, itertools.product(*(grid[key] for key in keys))):
        point = {**dict(zip(keys, values, strict=True)), "seed": seed}
        settings = load_config(base, overrides | point)
        load_rules(settings.rules)  # so that a mistyped name fails before any run
        checked = flatten(settings.model_dump())  # so that 1e-3 and 0.001 name the same run
        runs[folder / _run_name({key: checked.get(key, value) for key, value in point.items()})] = settings
    return list(runs.items())


def _run_name(point: Mapping[str, Any]) -> str:
    """A folder name that any file system takes, and that stays distinct when it has to be altered."""
    name = ",".join(f"{key}={value}" for key, value in point.items())
    safe = re.sub(r"[^a-z0-9_.,=+-]", "_", name.lower())[-_MAX_NAME:]
    return name if safe == name else f"{safe.lstrip('.-')},{zlib.crc32(name.encode()):08x}"


def _changes(run: RunFolder, settings: TrainConfig, code: Mapping[str, str]) -> Iterator[str]:
    """Whatever keeps a stored run from being part of this sweep. A longer limit does not."""
    plan = Plan(settings, load_rules(settings.rules), stored=load_config(run.config))
    for key, (old, new) in plan.changes.items():
        left_to_the_machine = key in ("workers", "device") or (key == "selfplay.shards" and new is None)
        if not left_to_the_machine and not (key in LIMITS and old and new and new > old):
            yield f"it was trained with {key} = {old}, not {new}"
    experiment, planned = Experiment.of(run), planned_experiment(plan)
    if experiment.init_from not in (None, UNKNOWN):
        yield "it began with --init-from"
    for key, field in IDENTITIES.items():
        if getattr(experiment, field) not in (None, getattr(planned, field)):
            yield f"{settings_of(settings)[key]} has changed"
    for name in PART_NAMES:
        if experiment.code.get(name) != code.get(name):
            yield f"the part `{name}` has changed"
