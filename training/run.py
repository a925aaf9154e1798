"""Starting and resuming a run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..execution.workers import open_executor
from ..support.errors import InputError
from ..support.machine import is_out_of_memory, shell_command
from ..support.terminal import outliving_the_terminal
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
    resume_or_start: bool = False,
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
    if resume and (resume_or_start or init_from is not None):
        raise InputError("--resume starts no run, unlike --init-from and --resume-or-start. Give only one.")
    if resume_or_start and run_dir is None:
        raise InputError("--resume-or-start needs --run-dir, so that every start finds the same run.")
    folder = None if run_dir is None else RunFolder(run_dir)
    if resume and not folder:
        folder = RunFolder.latest()
    if folder and (resume or (resume_or_start and folder.config.exists())):
        plan = plan_resumed(folder, config, overrides or {}, was_warm_start=init_from is not None)
    else:
        plan = plan_new("default" if config is None else config, overrides or {}, init_from)
    plan.parts = prepare_parts({"starts": starts, "targets": targets, "replay": replay, "loss": loss})

    with outliving_the_terminal(), _naming_the_fix(), open_executor(plan.config.workers, scheduler) as pool:
        from .session import make_actors, restore_run, train_run  # imports torch

        plan = plan.for_workers(pool.workers)
        check(plan, pool.workers if scheduler in (None, "local") else 0)
        actors = make_actors(plan, pool, has_state=bool(folder and folder.has_state))
        folder = folder or RunFolder.new(Path(config).stem if isinstance(config, str | Path) else "default")
        with folder.claimed(resume=plan.stored is not None), closing(ProgressDisplay(quiet)) as display:
            run = restore_run(plan, folder, actors, display.say)
            try:
                train_run(run, folder, callbacks, display)
            except (Exception, KeyboardInterrupt):
                command = ["baghzero", "train", "--resume", "--run-dir", folder.path.as_posix()]
                command += ["--scheduler", scheduler] if scheduler else []
                display.say(f"Stopped. Carry on with: {shell_command(*command)}")
                raise
    return folder.path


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
