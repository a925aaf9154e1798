"""Starting and resuming a run."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..agents.checkpoint import load_checkpoint, save_checkpoint
from ..agents.spec import load_agent, parse_spec
from ..env.game import Game
from ..env.rules import Rules
from ..execution.workers import InlineExecutor, open_executor
from ..support.errors import InputError
from ..support.machine import core_count
from .config import TrainConfig, progress_of
from .config_file import load_config
from .monitoring.progress import ProgressDisplay
from .planning import check, for_this_machine, plan_new, plan_resumed
from .run_folder import Ledger, RunFolder

if TYPE_CHECKING:
    from .trainer import Trainer


def train(
    config: TrainConfig | str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    run_dir: str | Path | None = None,
    resume: bool = False,
    init_from: str | Path | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Path:
    """Train, and return the run's folder. The arguments are those of `baghzero train`.

    `config` is a preset, a TOML file or a `TrainConfig`; by default it is the `default` preset, or a resumed
    run's own config. `overrides` has dotted keys, as in {"minutes": 2, "network.width": 256}. Workers are
    spawned, so a script must call this under `if __name__ == "__main__":`.
    """
    folder = None if run_dir is None else RunFolder(run_dir)
    if resume and init_from is not None:
        raise InputError("--init-from starts a new run and --resume carries on an old one. Give only one.")
    if resume:
        folder = folder or RunFolder.latest()
        plan = plan_resumed(folder, config, overrides or {})
    else:
        plan = plan_new("default" if config is None else config, overrides or {}, init_from)

    with ExitStack() as stack:
        executor = stack.enter_context(open_executor(plan.config.workers, scheduler))
        shards = plan.config.selfplay.shards or plan.config.workers or max(1, executor.workers)
        settings, remote = (
            load_config(plan.config, {"selfplay.shards": shards}),
            scheduler not in (None, "local"),
        )
        here = for_this_machine(settings, remote)
        check(here, plan.rules, 0 if remote else executor.workers)

        folder = folder or RunFolder.new(Path(config).stem if isinstance(config, str | Path) else "default")
        stack.enter_context(folder.claimed(resume))
        terminal = stack.enter_context(closing(ProgressDisplay(quiet)))
        ledger, state = (folder.last_state(terminal.say) if resume else None) or (Ledger(plan.fixed), None)
        _require_unchanged(ledger.fixed, plan.fixed, folder)
        folder.prepare(settings, plan.rules, plan.initial)
        place = shlex.quote(folder.path.as_posix())
        for note in (*plan.notes, f"Watch this run with: tensorboard --logdir {place}"):
            terminal.say(note)

        import torch

        from .loop import run_loop
        from .monitoring.dashboard import Dashboard

        stack.enter_context(_torch_settings())
        trainer = _restore(here, plan.rules, folder, ledger, state, terminal)
        if progress_of(settings, ledger.iteration, ledger.seconds) == 1:
            terminal.say("This run is finished. Give a larger --minutes or --iterations to extend it.")
            _save_last_checkpoint(trainer, folder)
            return folder.path
        dashboard = stack.enter_context(closing(Dashboard(folder.path, settings, ledger.iteration + 1)))
        try:
            run_loop(trainer, ledger, folder, executor, dashboard, terminal)
        except (Exception, KeyboardInterrupt) as stop:
            with suppress(OSError, InputError):
                _save_last_checkpoint(trainer, folder)
            cluster = f" --scheduler {shlex.quote(scheduler)}" if scheduler else ""
            terminal.say(f"Stopped. Carry on with: baghzero train --resume --run-dir {place}{cluster}")
            if isinstance(stop, FloatingPointError):
                raise InputError(f"Learning diverged: {stop}. Lower learner.learning_rate.") from stop
            if isinstance(stop, MemoryError | torch.OutOfMemoryError):
                raise InputError("Out of memory. Lower selfplay.games or learner.batch_size.") from stop
            raise
    return folder.path


def _require_unchanged(stored: dict[str, Any], wanted: dict[str, Any], folder: RunFolder) -> None:
    for key, value in stored.items():
        if wanted[key] != value:
            change = "" if key == "rules" else f" from {value} to {wanted[key]}"
            raise InputError(f"A resumed run cannot change {key}{change}. Leave it as {folder.path} had it.")


@contextmanager
def _torch_settings() -> Iterator[None]:
    """The workers need most of the cores, and arithmetic on denormal numbers is very slow."""
    import torch

    # Once glibc has freed a block this large, it stops handing each step's tensors back to the system.
    np.empty(30 << 20, np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, core_count() // 3))
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


def _restore(
    settings: TrainConfig,
    rules: Rules,
    folder: RunFolder,
    ledger: Ledger,
    state: dict[str, np.ndarray] | None,
    terminal: ProgressDisplay,
) -> "Trainer":
    from .trainer import Trainer

    # One tiny iteration compiles the kernels once for all the workers, and before the clock starts.
    tiny = load_config(
        settings,
        {"selfplay": {"games": 1, "threads": 1, "device": "cpu", "shards": 1, "lag": 0, "max_plies": 1}},
    )
    Trainer(load_config(tiny, {"learner": {"batch_size": 2, "buffer": 1}}), rules).step(InlineExecutor(), 0)
    if settings.evaluation.games and parse_spec(settings.evaluation.opponent).kind == "minimax":
        load_agent("minimax:depth=1").decide([Game(rules=rules)])

    initial = load_checkpoint(folder.initial_weights).weights if folder.initial_weights.exists() else None
    trainer = Trainer(settings, rules, initial)
    folder.roll_back(ledger, terminal.say)
    if state is not None:
        trainer.restore(state, ledger.iteration)
        folder.fill(trainer.replay, ledger.samples, terminal.say)
        folder.tidy(ledger, settings)
        terminal.say(f"Resuming after iteration {ledger.iteration}.")
    return trainer


def _save_last_checkpoint(trainer: "Trainer", folder: RunFolder) -> None:
    """Make the last finished iteration playable. The trainer itself may be halfway through the next."""
    if saved := folder.last_state(lambda _: None):
        ledger, state = saved
        if not (path := folder.checkpoint_path(ledger.iteration)).exists():
            trainer.restore(state, ledger.iteration)
            save_checkpoint(path, trainer.checkpoint())
