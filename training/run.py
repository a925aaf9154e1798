"""Starting and resuming a run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..execution.workers import open_executor
from ..support.errors import InputError
from ..support.machine import is_out_of_memory, shell_command
from .callbacks import Callback
from .config import TrainConfig
from .monitoring.progress import ProgressDisplay
from .parts import Loss, Starts, Targets, prepare_parts
from .planning import plan_new, plan_resumed
from .preflight import check
from .run_folder import RunFolder
from .selfplay.replay import Replay


def train(
    config: TrainConfig | str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    run_dir: str | Path | None = None,
    resume: bool = False,
    init_from: str | Path | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    callbacks: Sequence[Callback] = (),
    starts: Starts | None = None,
    targets: Targets | None = None,
    replay: Replay | None = None,
    loss: Loss | None = None,
) -> Path:
    """Train, and return the run's folder. The arguments are those of `baghzero train`.

    `config` is a preset, a TOML file or a `TrainConfig`; by default it is the `default` preset, or a resumed
    run's own config. `overrides` has dotted keys, as in {"minutes": 2, "network.width": 256}. Each of
    `callbacks` is called in this process with an `Iteration`, after every one. `starts`, `targets`, `replay`
    and `loss` replace those steps of the loop: see docs/extending.md. Give them all again when resuming.
    """
    if callable(callbacks) or not all(map(callable, callbacks := list(callbacks))):
        raise InputError("`callbacks` is a list of functions, each of which takes an Iteration.")
    folder = None if run_dir is None else RunFolder(run_dir)
    if resume and init_from is not None:
        raise InputError("--init-from starts a new run and --resume carries on an old one. Give only one.")
    if resume:
        folder = folder or RunFolder.latest()
        plan = plan_resumed(folder, config, overrides or {})
    else:
        plan = plan_new("default" if config is None else config, overrides or {}, init_from)
    given = {"starts": starts, "targets": targets, "replay": replay, "loss": loss}
    plan = replace(
        plan, parts=prepare_parts({name: part for name, part in given.items() if part is not None})
    )

    with _naming_the_fix(), open_executor(plan.config.workers, scheduler) as executor:
        from .session import Session  # imports torch

        plan = plan.for_workers(executor.workers)
        check(plan, executor.workers if scheduler in (None, "local") else 0)
        session = Session(plan, executor)
        folder = folder or RunFolder.new(Path(config).stem if isinstance(config, str | Path) else "default")
        with folder.claimed(resume), closing(ProgressDisplay(quiet)) as display:
            session.restore(folder, display)
            with _explaining_stops(folder, scheduler, display):
                session.train(callbacks)
    return folder.path


@contextmanager
def _explaining_stops(folder: RunFolder, scheduler: str | None, display: ProgressDisplay) -> Iterator[None]:
    try:
        yield
    except (Exception, KeyboardInterrupt):
        command = ["baghzero", "train", "--resume", "--run-dir", folder.path.as_posix()]
        command += ["--scheduler", scheduler] if scheduler else []
        display.say(f"Stopped. Carry on with: {shell_command(*command)}")
        raise


@contextmanager
def _naming_the_fix() -> Iterator[None]:
    try:
        yield
    except FloatingPointError as error:
        raise InputError(f"Learning diverged: {error}. Lower learner.learning_rate.") from error
    except Exception as error:
        if is_out_of_memory(error):
            fix = "Lower selfplay.games, learner.batch_size, learner.buffer or --workers."
            raise InputError(f"Out of memory. {fix}") from error
        raise
