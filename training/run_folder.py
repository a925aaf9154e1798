"""A run's folder. Each iteration ends by writing a state file; whatever is newer than that is unfinished."""

import json
import os
import platform
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from importlib import metadata
from itertools import count, pairwise
from pathlib import Path
from typing import Any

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
from .selfplay.replay import ReplayBuffer
from .selfplay.samples import Samples

Warn = Callable[[str], None]
RUNS = Path("runs")
METRICS = Format("log of metrics", 1)
_RULES = Format("copy of the rules", 1)
_STATE = TensorFormat("training state", 2)
_REPLAY = TensorFormat("replay chunk", 2)
_LOCK = ".lock"
_SET_ASIDE = "set-aside"
_LIBRARIES = ("torch", "numba", "numpy", "safetensors", "tensorboard")


@dataclass
class Ledger:
    """What a run has done so far."""

    fixed: dict[str, Any]
    """The settings that a resumed run may not change."""
    iteration: int = 0
    samples: int = 0
    simulations: int = 0
    games: int = 0
    seconds: float = 0.0
    core_seconds: float = 0.0
    evaluation_seconds: float = 0.0
    start_evaluation_seconds: float = 0.0
    """Spent on iteration 0, before the clock started."""
    ratings: dict[str, float] = field(default_factory=dict)
    """By checkpoint file name."""
    minimax_ratings: dict[str, float] = field(default_factory=dict)
    rating_scale: str | None = None
    """The conditions under which those were measured."""
    memory: dict[str, Any] = field(default_factory=dict)
    """The callbacks'."""

    def add_iteration(self, counts: Counter[str], seconds: float, learner_core_seconds: float) -> None:
        self.iteration += 1
        self.samples += counts["samples"]
        self.simulations += counts["simulations"]
        self.games += counts["games"]
        self.seconds += seconds
        self.core_seconds += counts["microseconds"] / 1e6 + learner_core_seconds

    @property
    def totals(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}

    @property
    def best(self) -> str | None:
        """The highest-rated checkpoint, and the later of equals."""
        return max(self.ratings, key=lambda name: (self.ratings[name], name), default=None)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.config = self.path / CONFIG
        self.initial_weights = self.path / RESUME / f"initial{SUFFIX}"
        self.experiment = self.path / "experiment.json"
        self._versions = self.path / "versions.json"
        self._metrics = self.path / "metrics.jsonl"
        self._checkpoints = self.path / CHECKPOINTS
        self._rules = self.path / RESUME / "rules.json"
        self._states = self.path / RESUME / "state"
        self._replay = self.path / RESUME / "replay"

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

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the folder against other processes."""
        if not resume:
            self._require_unused()
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path / _LOCK, f"Another process is training in {self.path}. Stop it first."):
            if not resume:
                self._require_unused()
            yield

    def _require_unused(self) -> None:
        if self.config.exists():
            raise InputError(f"{self.path} already holds a run. Add --resume, or choose another --run-dir.")
        files = (self._metrics, self.path / BEST, self._versions, self.experiment)
        taken = self.path.is_file() or any(file.exists() for file in files)
        if taken or list_checkpoints(self.path) or numbered_files(self._states):
            raise InputError(f"{self.path} already holds other work. Choose another --run-dir.")

    def prepare(self, config: TrainConfig, rules: Rules, initial: Checkpoint | None = None) -> None:
        for folder in (self._checkpoints, self._states, self._replay):
            folder.mkdir(parents=True, exist_ok=True)
        if initial:
            save_checkpoint(self.initial_weights, initial)
        elif not self.config.exists():  # left by a start that was killed
            self.initial_weights.unlink(missing_ok=True)
        write_atomically(self._rules, json.dumps({"version": _RULES.version, "rules": rules.to_dict()}))
        write_atomically(self.config, format_config(config))
        versions = {"baghzero": __version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in _LIBRARIES}
        write_atomically(self._versions, json.dumps(versions, indent=2) + "\n")

    def rules(self) -> Rules:
        """As they were when the run began, wherever their file is now and whatever it says."""
        if not self._rules.exists():
            raise InputError(f"{self._rules} is gone. Start a new run with --init-from {self.path}.")
        with read_json(self._rules, _RULES) as stored:
            return Rules.from_dict(stored["rules"])

    def checkpoint_path(self, iteration: int) -> Path:
        return self._checkpoints / f"{iteration:08d}{SUFFIX}"

    def commit(
        self, ledger: Ledger, state: dict[str, np.ndarray], samples: Samples, metrics: dict[str, float]
    ) -> None:
        """Store a finished iteration."""
        first = ledger.samples - samples.size
        _REPLAY.write(self._replay / f"{first:014d}{SUFFIX}", samples.to_stored(), {})
        self.add_metrics(metrics)
        self._point_at_best(ledger)
        _STATE.write(self._states / f"{ledger.iteration:08d}{SUFFIX}", state, {"ledger": asdict(ledger)})

    def add_metrics(self, metrics: dict[str, float]) -> None:
        with open(self._metrics, "a", encoding="utf-8") as file:
            file.write(json.dumps({"version": METRICS.version, **metrics}, allow_nan=False) + "\n")

    def _point_at_best(self, ledger: Ledger) -> None:
        pointer = f"{CHECKPOINTS}/{ledger.best}\n"
        if ledger.best and not ((best := self.path / BEST).is_file() and read_text(best) == pointer):
            write_atomically(best, pointer)

    def tidy(self, ledger: Ledger, config: TrainConfig) -> None:
        """Delete what neither the user nor a resumed run can need."""
        stale = list(numbered_files(self._states).values())[:-2]  # the one before last is the fallback
        stale += list(numbered_files(self._checkpoints).values())[: -config.evaluation.keep]
        chunks = numbered_files(self._replay)
        oldest_needed = max(chunks, default=0) - config.learner.buffer
        stale += [chunks[first] for first, end in pairwise(chunks) if end <= oldest_needed]
        for path in stale:
            if path.parent != self._checkpoints or path.name != ledger.best:
                with suppress(PermissionError):  # Windows, while someone reads it: the next time will do
                    path.unlink()

    def last_state(self, warn: Warn = lambda _: None) -> tuple[Ledger, dict[str, np.ndarray]] | None:
        """The newest sound state, or None if no iteration has finished."""
        paths = list(numbered_files(self._states).values())
        while paths:
            try:
                state, description = _STATE.read(paths.pop())
                return Ledger(**description["ledger"]), state
            except DamagedError as error:
                if not paths:
                    raise InputError(f"{error} Start a new run with --init-from {self.path}.") from error
                warn(f"{error} Going back one iteration.")
        if any(iteration > 1 for iteration in numbered_files(self._checkpoints)):
            raise InputError(f"{self._states} is gone. Start a new run with --init-from {self.path}.")
        return None

    def is_finished(self, config: TrainConfig) -> bool:
        if self._states.exists():
            saved = self.last_state()
            return saved is not None and progress_of(config, saved[0].iteration, saved[0].seconds) == 1
        rows = self.read_metrics()  # the user may delete `resume`
        return bool(rows) and progress_of(config, rows[-1]["iteration"], rows[-1].get("seconds", 0)) == 1

    def roll_back(self, ledger: Ledger, warn: Warn) -> None:
        """Return the folder to the end of `ledger`'s iteration. No checkpoint is deleted."""
        rows = self.read_metrics()
        kept = [row for row in rows if row["iteration"] <= ledger.iteration]
        later = [path for n, path in numbered_files(self._checkpoints).items() if n > ledger.iteration]
        if later or len(rows) > len(kept) + 1:  # an unfinished iteration may leave one row
            warn(f"The work after iteration {ledger.iteration} is now in {self._set_aside(later, rows)}.")
        write_atomically(self._metrics, _json_lines(kept if ledger.iteration else []))  # 0 is measured anew
        for folder, first in ((self._states, ledger.iteration + 1), (self._replay, ledger.samples)):
            for number, path in numbered_files(folder).items():
                if number >= first:
                    path.unlink()
        for folder in (self.path, self._checkpoints, self._rules.parent, self._states, self._replay):
            for path in folder.glob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
                path.unlink()
        self.check_checkpoints(ledger, warn)
        self._point_at_best(ledger)

    def _set_aside(self, checkpoints: list[Path], rows: list[dict[str, float]]) -> Path:
        """Move `checkpoints` to a new folder that plays as a run does, with a copy of the metrics."""
        places = (self.path / _SET_ASIDE / str(number) for number in count(1))
        aside = RunFolder(next(place for place in places if not place.exists()))
        aside._checkpoints.mkdir(parents=True)
        write_atomically(aside._metrics, _json_lines(rows))
        for path in checkpoints:
            shutil.move(path, aside._checkpoints)  # `checkpoints` may be a link to another disk
        return aside.path

    def check_checkpoints(self, ledger: Ledger, warn: Warn) -> None:
        """Rename those that are damaged, and forget the ratings of those that are gone."""
        best = ledger.best
        for path in numbered_files(self._checkpoints).values():
            try:
                load_checkpoint(path)
            except DamagedError as error:
                warn(f"{error} It is now {path.stem}.damaged.")
                path.replace(path.with_suffix(".damaged"))
            except InputError as error:
                warn(f"{error} It is left as it is.")
        ledger.ratings = {
            name: elo for name, elo in ledger.ratings.items() if (self._checkpoints / name).exists()
        }
        if ledger.best != best:
            self._point_at_best(ledger)

    def read_metrics(self) -> list[dict[str, float]]:
        """A row for each iteration, and for 0 if it was evaluated. A line cut short is left out."""
        rows = []
        for line in self._metrics.read_bytes().splitlines() if self._metrics.exists() else []:
            with suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if isinstance(row, dict) and "iteration" in row]

    def replay_chunks(self) -> Iterator[Samples]:
        """The stored samples, oldest first."""
        for path in numbered_files(self._replay).values():
            yield Samples.from_stored(_REPLAY.read(path)[0])

    def fill(self, replay: ReplayBuffer, total: int, warn: Warn) -> None:
        """Restore the buffer as it was after `total` samples, from as far back as no chunk is missing."""
        oldest = 0
        for first, path in numbered_files(self._replay).items():
            try:
                samples = Samples.from_stored(_REPLAY.read(path)[0])
            except DamagedError as error:
                warn(f"{error} The replay buffer starts after it.")
                continue
            if first != replay.total:
                replay.skip_to(oldest := first)
            replay.add(samples)
        if replay.total != total:
            replay.skip_to(oldest := total)
        if (found := total - oldest) < (wanted := min(total, replay.capacity)):
            warn(
                f"The replay buffer is missing {wanted - found:,} of its {wanted:,} samples, which are not "
                f"in {self._replay}. Self-play will fill it again."
            )


def _json_lines(rows: list[dict[str, float]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
