"""Starting and resuming a run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..execution.executor import Executor
from ..execution.workers import open_executor
from ..support.errors import InputError
from ..support.machine import is_out_of_memory, shell_command
from .callbacks import Callback
from .config import TrainConfig
from .monitoring.progress import ProgressDisplay
from .planning import plan_new, plan_resumed
from .preflight import check
from .run_folder import RunFolder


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
) -> Path:
    """Train, and return the run's folder. The arguments are those of `baghzero train`.

    `config` is a preset, a TOML file or a `TrainConfig`; by default it is the `default` preset, or a resumed
    run's own config. `overrides` has dotted keys, as in {"minutes": 2, "network.width": 256}. Workers are
    spawned, so a script must call this under `if __name__ == "__main__":`. Each of `callbacks` is called in
    this process with an `Iteration`, after every one; give them again when resuming.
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

    with _naming_the_fix(), open_executor(plan.config.workers, scheduler) as executor:
        remote = scheduler not in (None, "local")
        plan = plan.for_workers(executor.workers, remote)
        settings = plan.for_this_machine(remote)
        players = Executor() if plan.plays_in_this_process(remote) else executor
        check(plan, settings, 0 if remote else players.workers)
        folder = folder or RunFolder.new(Path(config).stem if isinstance(config, str | Path) else "default")
        with folder.claimed(resume), closing(ProgressDisplay(quiet)) as display:
            from .loop import Run  # imports torch

            run = Run(plan, settings, folder, players, executor, display)
            with _explaining_stops(folder, scheduler, display):
                run.to_the_end(callbacks)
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
