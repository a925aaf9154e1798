"""One call of `train`: restoring the run from its folder, and the callbacks that evaluate and save it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import torch

from ..agents.checkpoint import load_checkpoint, save_checkpoint
from ..agents.inference.evaluators import resolve_device
from ..execution.executor import Executor
from ..support.errors import InputError
from ..support.machine import core_count, shell_command
from .actors import Actors
from .callbacks import Callback, Iteration
from .config import TrainConfig, progress_of
from .config_file import load_config
from .context import Context
from .experiment import Experiment, code_changes, record_experiment, require_same_experiment
from .learning.heads import head_targets_of
from .loop import run_loop
from .monitoring.alarms import Alarms
from .monitoring.dashboard import Dashboard
from .monitoring.evaluation import Evaluation
from .monitoring.progress import ProgressDisplay
from .planning import Plan
from .run_folder import History, RunFolder, Snapshot, Warn
from .state import RunState
from .supervised import DataInPlaceOfActors

_SAVED_BYTES_A_SECOND = 500_000  # between checkpoints, the state is saved as often as this allows
_MANY_CORES = 8


def make_actors(plan: Plan, executor: Executor, has_state: bool) -> Actors:
    """The source of the run's samples. A file of data is read only if no saved state holds it already."""
    if plan.config.learner.data:
        context = Context(plan.rules, plan.config, heads=head_targets_of(plan.config.network))
        return DataInPlaceOfActors(context, executor, is_read=has_state)
    return Actors(plan.config, executor, plan.opponent.portable if plan.opponent else None)


def restore_run(plan: Plan, folder: RunFolder, actors: Actors, say: Warn) -> RunState:
    """Bring a claimed folder up to date, and return the run as its last saved state has it."""
    saved = folder.last_state(say)
    history = saved.history if saved else History(plan.fixed)
    if plan.stored:
        require_same_experiment(folder, plan)
        plan.require_unchanged(history.fixed)
    if progress_of(plan.config, history.iteration, history.seconds) == 1:
        say(
            f"This run has reached that limit, after {history.iteration} iterations, and keeps its "
            "settings. Give a larger --minutes or --iterations to extend it."
        )
    else:
        for note in _notes(plan, folder, history, actors.executor.workers):
            say(note)
        folder.prepare(plan.config, plan.rules, plan.initial)
        record_experiment(folder, plan, history)
        folder.roll_back(history, say)
    folder.check_checkpoints(history, say)

    initial = load_checkpoint(folder.initial_weights).weights if folder.initial_weights.exists() else None
    run = RunState(plan.config, plan.rules, actors, plan.parts, initial, folder.path)
    run.history, run.taught_by = history, Experiment.of(folder).taught_by
    if saved:
        run.restore(saved)
    return run


def _notes(plan: Plan, folder: RunFolder, history: History, workers: int) -> Iterator[str]:
    """What a warm start or resuming changes, and which settings leave a part of this machine idle."""
    if plan.initial:
        kept = plan.config.network
        yield f"The network is that of --init-from: {kept.architecture}, with network.width = {kept.width}."
    config, cores, shards = plan.config, core_count(), plan.config.selfplay.shards or 1
    if not plan.stored:
        if plan.preset == "default" and workers >= _MANY_CORES:
            yield f"One learner cannot keep up with {workers} workers here. The preset many-cores uses them."
        return
    for key, (old, new) in (plan.changes | code_changes(folder, plan)).items():
        yield f"{key}: {old} is now {new}."
    before, now = (progress_of(each, history.iteration, history.seconds) for each in (plan.stored, config))
    if before != now:
        yield f"The learning rate jumps from {before:.0%} to {now:.0%} of its schedule."
    if shards < workers and not config.learner.data:
        yield f"selfplay.shards holds self-play to {shards} of {workers} workers. Raise it to use them all."
    if config.workers == workers < cores:
        yield f"`workers` holds this run to {workers} of {cores} cores. Raise it, and selfplay.shards too."
    if config.device == "cpu" and (gpu := resolve_device("auto")) != "cpu":
        yield f"`device` holds the learner to the CPU, though {gpu} is here. Give --device to move it."
    yield f"Resuming after iteration {history.iteration}."


def train_run(
    run: RunState, folder: RunFolder, callbacks: Sequence[Callback], display: ProgressDisplay
) -> None:
    """Train a restored run to its limit. However it stops, its last iteration is left as a checkpoint."""
    saver = _Saver(run, folder)
    try:
        if run.progress < 1:
            with torch_settings(run.config):
                _say_where_it_runs(run, display)
                evaluate, show = _start_monitoring(run, folder, display)
                _compile_kernels(run)
                # Saving comes last: resuming undoes what was logged of an iteration that was not saved.
                run_loop(run, run.actors, [evaluate, *callbacks, show, saver])
    except (Exception, KeyboardInterrupt):
        with suppress(OSError, InputError):
            saver.leave_a_checkpoint()
        raise
    saver.leave_a_checkpoint()
    if run.progress < 1:
        display.say(f"A callback stopped the run after iteration {run.history.iteration}.")


def _say_where_it_runs(run: RunState, display: ProgressDisplay) -> None:
    config, device = run.config, run.learner.device
    if (config.device, device) == ("auto", "cpu"):
        display.say("No GPU was found, so `auto` falls back to the CPU.")
    workers = 0 if config.workers == 0 else run.actors.executor.workers
    display.say(
        f"Learning on {device} (torch threads: {torch.get_num_threads()}). Self-play on "
        f"{config.selfplay.device} (workers: {workers}, selfplay.shards: {config.selfplay.shards})."
    )
    display.say(f"Watch this run with: {shell_command('tensorboard', '--logdir', run.folder.as_posix())}")


def _start_monitoring(run: RunState, folder: RunFolder, display: ProgressDisplay) -> list[Callback]:
    """Measure a new run's first network. Returns the callbacks that evaluate and that show each iteration."""
    done = run.history.iteration
    dashboard = Dashboard(folder.path, run.config, done + 1 if done else 0)
    evaluation = Evaluation(run, folder, run.actors.executor, dashboard)
    if not done and (metrics := evaluation.at_start()):
        dashboard.add_metrics(metrics, 0)
        folder.add_metrics(metrics)
        display.show_start(metrics)
    alarms = Alarms(folder.read_metrics())

    def show(iteration: Iteration) -> None:
        metrics = dict(iteration.metrics)
        dashboard.add_metrics(metrics, iteration.number)
        for warning in alarms.raised_by(metrics):
            dashboard.add_text("warnings", [warning], iteration.number)
            display.say(warning)
        display.show(metrics, iteration.progress, iteration.checkpoint is not None)

    return [evaluation, show]


class _Saver:
    """A callback that logs every iteration and keeps its state, and writes that to disk now and then."""

    def __init__(self, run: RunState, folder: RunFolder) -> None:
        self._run = run
        self._folder = folder
        self._unsaved: Snapshot | None = None  # the last finished iteration, until it is on disk
        self._saved_at = time.monotonic()

    def __call__(self, iteration: Iteration) -> None:
        snapshot = self._run.snapshot()
        self._folder.add_metrics(dict(iteration.metrics))
        self._folder.add_games(iteration.number, iteration.games)
        self._unsaved = snapshot
        size = sum(array.nbytes for array in snapshot.arrays.values())
        is_due = size <= _SAVED_BYTES_A_SECOND * (time.monotonic() - self._saved_at)
        # Checkpoints without any state cannot be resumed, so the first iteration is always saved.
        if is_due or iteration.checkpoint or iteration.number == 1:
            self._write()

    def _write(self) -> None:
        if self._unsaved:
            self._folder.save(self._unsaved, self._run.config.evaluation.keep)
            self._unsaved, self._saved_at = None, time.monotonic()

    def leave_a_checkpoint(self) -> None:
        """Save the last finished iteration, with a checkpoint. The learner may be partway into the next."""
        self._write()
        saved = self._folder.last_state()
        if saved and not (path := self._folder.checkpoint_path(saved.history.iteration)).exists():
            save_checkpoint(path, self._run.checkpoint(saved))


def _compile_kernels(run: RunState) -> None:
    """Compile the kernels once for all the workers, by a tiny iteration before the run's clock starts."""
    one_ply = {"games": 1, "max_plies": 1, "shards": 1, "lag": 0}
    alone = {"device": "cpu", "opponent": "self", "side": "both"}
    tiny = {"iterations": 1, "selfplay": one_ply | alone, "learner.batch_size": 2}
    config = load_config(run.config, tiny | {"learner.data": None, "network.heads": ""})
    actors = Actors(config, Executor())
    run_loop(RunState(config, run.rules, actors), actors, [])


@contextmanager
def torch_settings(config: TrainConfig) -> Iterator[None]:
    """Leave most cores to the workers, and do without denormal numbers, on which arithmetic is very slow."""
    # Once glibc has freed a block this large, it stops handing each step's tensors back to the system.
    np.empty(30 << 20, np.uint8)
    threads = torch.get_num_threads()
    # A pattern network leaves torch so little to do that its threads would only wait for each other.
    share = 1 if config.network.architecture == "patterns" else core_count() // 3
    torch.set_num_threads(max(1, min(share, threads)))
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
