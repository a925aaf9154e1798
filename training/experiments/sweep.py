"""A grid of settings times seeds, one run each. The run folders are its only state, so it resumes."""

import itertools
import math
import re
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...env.rules import Rules
from ...env.rules_spec import load_rules
from ...support.errors import InputError
from ...support.options import parse_options
from ..config import LIMITS, TrainConfig
from ..config_file import flatten, load_config, parse_value, settings_of
from ..experiment import UNKNOWN, Experiment, file_checksum, opponent_identity
from ..parts import PART_NAMES, prepare_parts
from ..planning import fixed_opponent
from ..provenance import fingerprint
from ..run import train
from ..run_folder import RunFolder

MAX_RUNS = 10_000
_FREE_TO_CHANGE = ("workers", "device")
_MAX_NAME = 120


@dataclass(frozen=True)
class SweepResult:
    finished: list[Path]
    failed: dict[Path, str]
    """Runs that were refused or that diverged, with the reason."""


def parse_grid(axes: Iterable[str]) -> dict[str, list[Any]]:
    """`a.b=1,2,3` texts as a grid. A value with a comma of its own goes in double quotes."""
    grid: dict[str, list[Any]] = {}
    for key, listed in parse_options(axes, "network.width=64,128").items():
        if listed.startswith("[") and listed.endswith("]"):
            listed = listed[1:-1]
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
    seeds: Sequence[int] = (0, 1, 2),
    overrides: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    **parts: Any,
) -> SweepResult:
    """Train `config` at each point of `grid` with each seed, one run after another, in `folder`.

    Finished runs are kept and unfinished ones resumed. A run that fails does not stop the others.
    `parts` are the `starts`, `targets`, `replay`, `loss` and `callbacks` of `train`.
    """
    runs = _plan(config, grid, Path(folder), seeds, flatten(overrides or {}))
    _require_same_parts(runs, prepare_parts({name: parts[name] for name in PART_NAMES if parts.get(name)}))
    result = SweepResult([], {})
    for number, (path, settings) in enumerate(runs.items(), 1):
        run = RunFolder(path)
        try:
            finished = run.is_finished(settings)
            if not quiet:
                print(f"Run {number} of {len(runs)}: {path.name}{' is finished' * finished}", file=sys.stderr)
            if not finished:
                train(
                    settings,
                    run_dir=path,
                    resume=run.config.exists(),
                    scheduler=scheduler,
                    quiet=quiet,
                    **parts,
                )
            result.finished.append(path)
        except InputError as error:
            result.failed[path] = str(error)
            if not quiet:
                print(f"That run failed: {error}", file=sys.stderr)
    return result


def _plan(
    config: TrainConfig | str | Path,
    grid: Mapping[str, Sequence[Any]],
    folder: Path,
    seeds: Sequence[int],
    overrides: dict[str, Any],
) -> dict[Path, TrainConfig]:
    """Every run is checked before the first begins. Seeds vary slowest, so a partial sweep is balanced."""
    if "seed" in grid or "seed" in overrides:
        raise InputError("A sweep sets each run's seed itself. Use --seeds and --seed.")
    if both := sorted(grid.keys() & overrides.keys()):
        raise InputError(f"{both[0]} is both in the grid and fixed. Keep one.")
    size = len(seeds) * math.prod(map(len, grid.values()))
    if not 1 <= size <= MAX_RUNS:
        raise InputError(
            f"That makes {size:,} runs, and a sweep has 1 to {MAX_RUNS:,}. Change the grid or seeds."
        )
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    base = load_config(config)
    keys = sorted(grid)
    runs = {}
    for seed, values in itertools.product(seeds, itertools.product(*(grid[key] for key in keys))):
        point = {**dict(zip(keys, values, strict=True)), "seed": seed}
        settings = load_config(base, overrides | point)
        rules = load_rules(settings.rules)
        checked = flatten(settings.model_dump())  # so that 1e-3 and 0.001 name the same run
        path = folder / _run_name({key: checked.get(key, value) for key, value in point.items()})
        _require_same(RunFolder(path), settings, rules)
        runs[path] = settings
    return runs


def _run_name(point: Mapping[str, Any]) -> str:
    """A folder name that any file system takes, and that stays distinct when it has to be altered."""
    name = ",".join(f"{key}={value}" for key, value in point.items())
    safe = re.sub(r"[^a-z0-9_.,=+-]", "_", name.lower())[-_MAX_NAME:]
    return name if safe == name else f"{safe.lstrip('.-')},{zlib.crc32(name.encode()):08x}"


def _require_same_parts(runs: Iterable[Path], parts: Mapping[str, Any]) -> None:
    for path in filter(lambda path: RunFolder(path).config.exists(), runs):
        code = Experiment.of(RunFolder(path)).code
        for name in PART_NAMES:
            if code.get(name) != (fingerprint(parts[name]) if name in parts else None):
                raise InputError(
                    f"The part `{name}` has changed since {path} was trained. Give another --out."
                )


def _require_same(run: RunFolder, settings: TrainConfig, rules: Rules) -> None:
    """Runs made under other settings would pass for part of this sweep. Only a longer limit is allowed."""
    if not run.config.exists():
        return
    stored, wanted = settings_of(load_config(run.config)), settings_of(settings)
    for key in wanted | stored:
        value = wanted.get(key)
        stored.setdefault(key, None)
        left_to_the_machine = key in _FREE_TO_CHANGE or (key == "selfplay.shards" and value is None)
        extended = key in LIMITS and value and stored[key] and value > stored[key]
        if value != stored[key] and not left_to_the_machine and not extended:
            raise InputError(
                f"{run.path} was trained with {key} = {stored[key]}, not {value}. "
                "Give the same settings to resume, or another --out."
            )
    experiment = Experiment.of(run)
    if experiment.init_from not in (None, UNKNOWN):
        raise InputError(f"{run.path} began with --init-from, as no run of a sweep does. Give another --out.")
    opponent = fixed_opponent(settings)
    for name, then, now in (
        (settings.rules, experiment.rules, rules),
        (settings.evaluation.opponent, experiment.opponent, opponent_identity(settings)),
        (settings.selfplay.opponent, experiment.trained_against, opponent and opponent.identity),
        (settings.learner.data, experiment.data, file_checksum(settings.learner.data)),
        (
            settings.selfplay.start_positions,
            experiment.start_positions,
            file_checksum(settings.selfplay.start_positions),
        ),
    ):
        if then not in (None, now):
            raise InputError(f"{name} has changed since {run.path} was trained. Give another --out.")
