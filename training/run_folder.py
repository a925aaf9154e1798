"""A run's folder. Whatever in it is newer than the last saved state is unfinished, and is done again."""

import json
import os
import platform
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from ..agents.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from ..agents.run_layout import BEST, CHECKPOINTS, CONFIG, RESUME, SUFFIX, list_checkpoints, numbered_files
from ..env.rules import Rules
from ..support.errors import DamagedError, InputError
from ..support.files import PARTIAL_SUFFIX, read_text, user_path, write_atomically
from ..support.locks import locked
from ..support.tensor_file import TensorFormat
from ..support.versions import Format, read_json
from .config import TrainConfig, progress_of
from .config_file import format_config
from .older_states import upgrade_state
from .provenance import checkout

Warn = Callable[[str], None]
RUNS = Path("runs")
METRICS = Format("log of metrics", 2)
_RENAMED_METRICS = {"grade/final": "grade/full_search"}  # in version 2
_RULES = Format("copy of the rules", 1)
_STATE = TensorFormat("training state", 3)
_FOR_JUPYTER = "saved-checkpoints"  # its file browser cannot open a folder named `checkpoints`
_LIBRARIES = ("torch", "numba", "numpy", "safetensors", "tensorboard")


@dataclass
class History:
    """What a run has done so far."""

    fixed: dict[str, Any] = field(default_factory=dict)
    """The settings that a resumed run may not change."""
    iteration: int = 0
    samples: int = 0
    simulations: int = 0
    games: int = 0
    seconds: float = 0.0
    core_seconds: float = 0.0
    evaluation_seconds: float = 0.0
    start_evaluation_seconds: float = 0.0
    """The time spent evaluating the untrained network, before the clock started."""
    ratings: dict[str, float] = field(default_factory=dict)
    """The Elo of each checkpoint, by its file's name."""
    rating_scale: str | None = None
    """The opponent and the simulations with which `ratings` were measured."""
    memory: dict[str, Any] = field(default_factory=dict)
    """The data that callbacks keep in `Iteration.memory`."""

    @property
    def totals(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}

    @property
    def best(self) -> str | None:
        """The highest-rated checkpoint, and the later of equals."""
        return max(self.ratings, key=lambda name: (self.ratings[name], name), default=None)


class Snapshot(NamedTuple):
    """A `RunState` as it is stored."""

    history: History
    arrays: dict[str, np.ndarray]
    plain: dict[str, Any]
    """JSON data, by the part that it belongs to."""


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.config = self.path / CONFIG
        self.initial_weights = self.path / RESUME / f"initial{SUFFIX}"
        self.experiment = self.path / "experiment.json"
        self._versions = self.path / "versions.json"
        self._metrics = self.path / "metrics.jsonl"
        self._checkpoints = self.path / CHECKPOINTS
        self._games = self.path / "games"
        self._rules = self.path / RESUME / "rules.json"
        self._states = self.path / RESUME / "state"
        self._older_replay = self.path / RESUME / "replay"

    @staticmethod
    def new(name: str) -> "RunFolder":
        """A folder under `runs` that nothing has used."""
        stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in count():
            with suppress(FileExistsError):
                (path := RUNS / (f"{stem}-{attempt}" if attempt else stem)).mkdir(parents=True)
                break
            if not RUNS.is_dir():
                raise InputError(f"{RUNS} is not a folder. Move it, or give --run-dir.")
        return RunFolder(path)

    @staticmethod
    def latest() -> "RunFolder":
        """The run under `runs` that was started or resumed last."""
        if not (configs := list(RUNS.glob(f"*/{CONFIG}"))):
            raise InputError(f"There is no run under {RUNS} to resume. Name its folder with --run-dir.")
        return RunFolder(max(configs, key=os.path.getmtime).parent)

    @property
    def has_state(self) -> bool:
        return bool(numbered_files(self._states))

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the folder against other processes."""
        if not resume:
            self._require_unused()
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path / ".lock", f"Another process is training in {self.path}. Stop it first."):
            if not resume:
                self._require_unused()
            yield

    def _require_unused(self) -> None:
        if self.config.exists():
            raise InputError(f"{self.path} already holds a run. Add --resume, or choose another --run-dir.")
        files = (self._metrics, self.path / BEST, self._versions, self.experiment)
        taken = self.path.is_file() or any(file.exists() for file in files)
        if taken or list_checkpoints(self.path) or self._redone_files(after=0):
            raise InputError(f"{self.path} already holds other work. Choose another --run-dir.")

    def prepare(self, config: TrainConfig, rules: Rules, initial: Checkpoint | None = None) -> None:
        for folder in (self._checkpoints, self._states):
            folder.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # it is there already, or this disk has no links
            (self.path / _FOR_JUPYTER).symlink_to(CHECKPOINTS, target_is_directory=True)
        if initial:
            save_checkpoint(self.initial_weights, initial)
        elif not self.config.exists():  # left by a start that was killed
            self.initial_weights.unlink(missing_ok=True)
        write_atomically(self._rules, json.dumps({"version": _RULES.version, "rules": rules.to_dict()}))
        write_atomically(self.config, format_config(config))
        versions = {"baghzero": __version__, **checkout(), "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in _LIBRARIES}
        write_atomically(self._versions, json.dumps(versions, indent=2) + "\n")

    def rules(self) -> Rules:
        """The rules as they were when the run began, wherever their file is now and whatever it says."""
        if not self._rules.exists():
            raise InputError(f"{self._rules} is gone. Start a new run with --init-from {self.path}.")
        with read_json(self._rules, _RULES) as stored:
            return Rules.from_dict(stored["rules"])

    def checkpoint_path(self, iteration: int) -> Path:
        return self._checkpoints / f"{iteration:08d}{SUFFIX}"

    def save(self, snapshot: Snapshot, keep: int | None) -> None:
        """Store a finished iteration's state. Of the checkpoints, `keep` the newest and the best."""
        history = snapshot.history
        self._point_at_best(history)
        description = {"history": asdict(history), "plain": snapshot.plain}
        _STATE.write(self._states / f"{history.iteration:08d}{SUFFIX}", snapshot.arrays, description)
        stale = list(numbered_files(self._states).values())[:-2]  # the one before last is the fallback
        if keep:
            older = list(numbered_files(self._checkpoints).values())[:-keep]
            stale += [path for path in older if path.name != history.best]
        for path in stale:
            with suppress(PermissionError):  # Windows, while someone reads it: the next time will do
                path.unlink()

    def add_metrics(self, metrics: dict[str, float]) -> None:
        with open(self._metrics, "a", encoding="utf-8") as file:
            file.write(json.dumps({"version": METRICS.version, **metrics}, allow_nan=False) + "\n")

    def add_games(self, iteration: int, pgn: str) -> None:
        if pgn:
            self._games.mkdir(exist_ok=True)
            write_atomically(self._games / f"{iteration:08d}.pgn", pgn)

    def _redone_files(self, after: int) -> list[Path]:
        """The states and the games of the iterations after this one."""
        files = [*numbered_files(self._states).items(), *numbered_files(self._games, ".pgn").items()]
        return [path for number, path in files if number > after]

    def _point_at_best(self, history: History) -> None:
        pointer = f"{CHECKPOINTS}/{history.best}\n"
        if history.best and not ((best := self.path / BEST).is_file() and read_text(best) == pointer):
            write_atomically(best, pointer)

    def last_state(self, warn: Warn = lambda _: None) -> Snapshot | None:
        """The newest sound state, or None if no iteration has finished."""
        paths = list(numbered_files(self._states).values())
        while paths:
            try:
                arrays, description = _STATE.read(paths.pop())
                if description["format_version"] < _STATE.version:
                    arrays, description = upgrade_state(arrays, description, self._older_replay, warn)
                return Snapshot(History(**description["history"]), arrays, description["plain"])
            except DamagedError as error:
                if not paths:
                    raise InputError(f"{error} Start a new run with --init-from {self.path}.") from error
                warn(f"{error} Going back to the state before it.")
        if any(iteration > 1 for iteration in numbered_files(self._checkpoints)):
            raise InputError(f"{self._states} is gone. Start a new run with --init-from {self.path}.")
        return None

    def is_finished(self, config: TrainConfig) -> bool:
        if self._states.exists():
            saved = self.last_state()
            rows = [saved.history.totals] if saved else []
        else:  # the user may delete `resume`
            rows = self.read_metrics()
        return bool(rows) and progress_of(config, rows[-1]["iteration"], rows[-1].get("seconds", 0)) == 1

    def roll_back(self, history: History, warn: Warn) -> None:
        """Return the folder to the end of `history`'s iteration. No checkpoint is deleted."""
        rows = self.read_metrics()
        kept = [row for row in rows if row["iteration"] <= history.iteration]
        later = [path for n, path in numbered_files(self._checkpoints).items() if n > history.iteration]
        if later:
            warn(f"The work after iteration {history.iteration} is now in {self._set_aside(later, rows)}.")
        write_atomically(self._metrics, _json_lines(kept if history.iteration else []))  # 0 is measured anew
        for path in self._redone_files(after=history.iteration):
            path.unlink()
        for folder in (self.path, self._checkpoints, self._games, self._rules.parent, self._states):
            for path in folder.glob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
                path.unlink()
        self._point_at_best(history)

    def _set_aside(self, checkpoints: list[Path], rows: list[dict[str, float]]) -> Path:
        """Move `checkpoints` to a new folder that plays as a run does, with a copy of the metrics."""
        places = (self.path / "set-aside" / str(number) for number in count(1))
        aside = RunFolder(next(place for place in places if not place.exists()))
        aside._checkpoints.mkdir(parents=True)
        write_atomically(aside._metrics, _json_lines(rows))
        for path in checkpoints:
            shutil.move(path, aside._checkpoints)  # `checkpoints` may be a link to another disk
        return aside.path

    def check_checkpoints(self, history: History, warn: Warn) -> None:
        """Rename those that are damaged, and forget the ratings of those that are gone."""
        best = history.best
        for path in numbered_files(self._checkpoints).values():
            try:
                load_checkpoint(path)
            except DamagedError as error:
                warn(f"{error} It is now {path.stem}.damaged.")
                path.replace(path.with_suffix(".damaged"))
            except InputError as error:
                warn(f"{error} It is left as it is.")
        present = {path.name for path in numbered_files(self._checkpoints).values()}
        history.ratings = {name: elo for name, elo in history.ratings.items() if name in present}
        if history.best != best:
            self._point_at_best(history)

    def read_metrics(self) -> list[dict[str, float]]:
        """A row for each iteration, and for 0 if it was evaluated. A line cut short is left out."""
        rows = []
        for line in self._metrics.read_bytes().splitlines() if self._metrics.exists() else []:
            with suppress(ValueError):
                rows.append(json.loads(line))
        rows = [row for row in rows if isinstance(row, dict) and "iteration" in row]
        return [{_RENAMED_METRICS.get(name, name): value for name, value in row.items()} for row in rows]


def _json_lines(rows: list[dict[str, float]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
