"""A run's folder. Each iteration ends by writing a state file; whatever is newer than that is unfinished."""

import json
import os
import platform
import re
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
from ..agents.run_layout import BEST, CHECKPOINTS, CONFIG, RESUME, SUFFIX, list_checkpoints
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.files import PARTIAL_SUFFIX, read_text, user_path, write_atomically
from ..support.locks import locked
from ..support.tensor_file import TensorFormat
from ..support.versions import Format
from .config import TrainConfig, progress_of
from .config_file import format_config
from .selfplay.replay import ReplayBuffer
from .selfplay.samples import Samples

Warn = Callable[[str], None]
RUNS = Path("runs")
METRICS = Format("log of metrics", 1)
_RULES = Format("copy of the rules", 1)
_STATE = TensorFormat("training state", 1)
_REPLAY = TensorFormat("replay chunk", 1)
_LOCK = ".lock"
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
    ratings: dict[str, float] = field(default_factory=dict)
    """By checkpoint file name."""
    rating_scale: str | None = None
    """The conditions under which those were measured."""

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


def _numbered(folder: Path) -> dict[int, Path]:
    """The folder's own files by their numbers, in order. Files that a user put there are left alone."""
    paths = (path for path in folder.glob(f"*{SUFFIX}") if re.fullmatch(r"[0-9]{8,}", path.stem))
    return dict(sorted((int(path.stem), path) for path in paths))


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.config = self.path / CONFIG
        self.initial_weights = self.path / RESUME / f"initial{SUFFIX}"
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
        taken = self.path.is_file() or self._metrics.exists() or (self.path / BEST).exists()
        if taken or list_checkpoints(self.path) or _numbered(self._states) or self._versions.exists():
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
        try:
            stored = json.loads(read_text(self._rules))
            _RULES.check(stored["version"], "it")
            return Rules.from_dict(stored["rules"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot use {self._rules}: {error}. Start a new run with --init-from."
            ) from error

    def checkpoint_path(self, iteration: int) -> Path:
        return self._checkpoints / f"{iteration:08d}{SUFFIX}"

    def commit(
        self, ledger: Ledger, state: dict[str, np.ndarray], samples: Samples, metrics: dict[str, float]
    ) -> None:
        """Store a finished iteration."""
        first = ledger.samples - samples.size
        _REPLAY.write(self._replay / f"{first:014d}{SUFFIX}", samples._asdict(), {})
        with open(self._metrics, "a", encoding="utf-8") as file:
            file.write(json.dumps({"version": METRICS.version, **metrics}, allow_nan=False) + "\n")
        _STATE.write(self._states / f"{ledger.iteration:08d}{SUFFIX}", state, {"ledger": asdict(ledger)})

    def tidy(self, ledger: Ledger, config: TrainConfig) -> None:
        """Point at the best checkpoint, and delete what neither the user nor a resumed run can need."""
        pointer = f"{CHECKPOINTS}/{ledger.best}\n"
        if ledger.best and not ((best := self.path / BEST).is_file() and read_text(best) == pointer):
            write_atomically(best, pointer)
        stale = list(_numbered(self._states).values())[:-2]  # the one before last is the fallback
        stale += list(_numbered(self._checkpoints).values())[: -config.evaluation.keep]
        chunks = _numbered(self._replay)
        oldest_needed = max(chunks, default=0) - config.learner.buffer
        stale += [chunks[first] for first, end in pairwise(chunks) if end <= oldest_needed]
        for path in stale:
            if path.parent != self._checkpoints or path.name != ledger.best:
                with suppress(PermissionError):  # Windows, while someone reads it: the next time will do
                    path.unlink()

    def last_state(self, warn: Warn = lambda _: None) -> tuple[Ledger, dict[str, np.ndarray]] | None:
        """The newest sound state, or None if no iteration has finished."""
        paths = list(_numbered(self._states).values())
        while paths:
            try:
                state, description = _STATE.read(paths.pop())
                return Ledger(**description["ledger"]), state
            except InputError as error:
                if not paths:
                    raise InputError(f"{error} Start a new run with --init-from {self.path}.") from error
                warn(f"{error} Going back one iteration.")
        if any(iteration > 1 for iteration in _numbered(self._checkpoints)):
            raise InputError(f"{self._states} is gone. Start a new run with --init-from {self.path}.")
        return None

    def is_finished(self, config: TrainConfig) -> bool:
        if self._states.exists():
            saved = self.last_state()
            return saved is not None and progress_of(config, saved[0].iteration, saved[0].seconds) == 1
        rows = self.read_metrics()  # the user may delete `resume`
        return bool(rows) and progress_of(config, rows[-1]["iteration"], rows[-1].get("seconds", 0)) == 1

    def roll_back(self, ledger: Ledger, warn: Warn) -> None:
        """Remove what an unfinished iteration left, and set damaged checkpoints aside."""
        for folder, first in (
            (self._states, ledger.iteration + 1),
            (self._checkpoints, ledger.iteration + 1),
            (self._replay, ledger.samples),
        ):
            for number, path in _numbered(folder).items():
                if number >= first:
                    path.unlink()
        for folder in (self.path, self._checkpoints, self._rules.parent, self._states, self._replay):
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink()
        for path in _numbered(self._checkpoints).values():
            try:
                load_checkpoint(path)
            except InputError as error:
                warn(f"{error} It is now {path.stem}.damaged.")
                path.replace(path.with_suffix(".damaged"))
        ledger.ratings = {
            name: elo for name, elo in ledger.ratings.items() if (self._checkpoints / name).exists()
        }
        kept = (row for row in self.read_metrics() if row["iteration"] <= ledger.iteration)
        write_atomically(self._metrics, "".join(json.dumps(row) + "\n" for row in kept))

    def read_metrics(self) -> list[dict[str, float]]:
        """A row for each iteration. A line that a crash cut short is left out."""
        rows = []
        for line in self._metrics.read_bytes().splitlines() if self._metrics.exists() else []:
            with suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if isinstance(row, dict) and "iteration" in row]

    def replay_chunks(self) -> Iterator[Samples]:
        """The stored samples, oldest first."""
        for path in _numbered(self._replay).values():
            yield Samples(**_REPLAY.read(path)[0])

    def fill(self, replay: ReplayBuffer, total: int, warn: Warn) -> None:
        """Restore the buffer as it was after `total` samples, from as far back as no chunk is missing."""
        for first, path in _numbered(self._replay).items():
            try:
                samples = Samples(**_REPLAY.read(path)[0])
            except InputError as error:
                warn(f"{error} The replay buffer starts after it.")
                continue
            if first != replay.total:
                replay.skip_to(first)
            replay.add(samples)
        if replay.total != total:
            replay.skip_to(total)
