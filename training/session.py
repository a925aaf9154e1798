"""One call of `train`: restoring the run from its folder, and the callbacks that evaluate and save it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial

import numpy as np
import torch

from ..agents.checkpoint import load_checkpoint, save_checkpoint
from ..execution.executor import Executor
from ..support.errors import InputError
from ..support.machine import core_count, shell_command
from .actors import Actors, Players
from .callbacks import Callback, Iteration
from .config import progress_of
from .config_file import load_config
from .context import Context
from .experiment import Experiment, code_changes, record_experiment, require_same_experiment
from .learning.heads import head_targets_of
from .loop import play_shard, run_loop
from .monitoring.alarms import Alarms
from .monitoring.dashboard import Dashboard
from .monitoring.evaluation import Evaluation
from .monitoring.progress import ProgressDisplay
from .planning import Plan
from .run_folder import History, RunFolder, Snapshot
from .selfplay.targets import default_targets
from .state import RunState
from .supervised import DataInPlaceOfActors

_SAVED_BYTES_A_SECOND = 500_000  # between checkpoints, the state is saved as often as this allows
_ONE_TINY_ITERATION = {
    "iterations": 1,
    "selfplay": {
        "games": 1,
        "device": "cpu",
        "shards": 1,
        "lag": 0,
        "max_plies": 1,
        "opponent": "self",
        "side": "both",
    },
    "learner": {"batch_size": 2, "data": None},
    "network.heads": "",
}


class Session:
    """Trains a run from its last saved state, if it has one, to its limit."""

    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan = plan
        self._executor = executor
        self._actors = self._new_actors(data_is_read=plan.stored is not None)
        self._unsaved: Snapshot | None = None  # the last finished iteration, until it is on disk
        self._saved_at = time.monotonic()

    def _new_actors(self, data_is_read: bool) -> Actors:
        plan = self._plan
        if plan.config.learner.data:
            context = Context(plan.rules, plan.config, heads=head_targets_of(plan.config.network))
            return DataInPlaceOfActors(context, data_is_read)
        return Actors(plan.config, self._executor, plan.opponent.portable if plan.opponent else None)

    def restore(self, folder: RunFolder, display: ProgressDisplay) -> None:
        """Bring a claimed folder up to date, and restore the run from it."""
        plan, self._folder, self._display = self._plan, folder, display
        saved = folder.last_state(display.say)
        history = saved.history if saved else History(plan.fixed)
        if plan.stored:
            require_same_experiment(folder, plan)
            plan.require_unchanged(history.fixed)
        if plan.stored and not saved:
            self._actors = self._new_actors(data_is_read=False)
        experiment = Experiment.of(folder)
        if progress_of(plan.config, history.iteration, history.seconds) < 1:  # else nothing is rewritten
            for note in self._notes(history):
                display.say(note)
            folder.prepare(plan.config, plan.rules, plan.initial)
            experiment = record_experiment(folder, plan, history)
            folder.roll_back(history, display.say)

        initial = load_checkpoint(folder.initial_weights).weights if folder.initial_weights.exists() else None
        self._run = RunState(plan.config, plan.rules, self._actors, plan.parts, initial, folder.path)
        self._run.history, self._run.taught_by = history, experiment.taught_by
        if saved:
            self._run.restore(saved)

    def _notes(self, history: History) -> Iterator[str]:
        """What the user should know before the run goes on."""
        plan = self._plan
        for key, (old, new) in (plan.changes | code_changes(self._folder, plan)).items():
            yield f"{key}: {old} is now {new}."
        before, now = (
            progress_of(each, history.iteration, history.seconds)
            for each in (plan.stored or plan.config, plan.config)
        )
        if before != now:
            yield f"The learning rate jumps from {before:.0%} to {now:.0%} of its schedule."
        if history.iteration:
            yield f"Resuming after iteration {history.iteration}."

    def train(self, callbacks: Sequence[Callback]) -> None:
        run, folder, display = self._run, self._folder, self._display
        if run.progress == 1:
            display.say(
                f"This run has reached that limit, after {run.history.iteration} iterations, and keeps its "
                "settings. Give a larger --minutes or --iterations to extend it."
            )
            folder.check_checkpoints(run.history, display.say)
            self._leave_a_checkpoint()
            return
        dashboard = Dashboard(
            folder.path, run.config, run.history.iteration + 1 if run.history.iteration else 0
        )
        with torch_settings(), closing(dashboard):
            self._say_where_it_runs()
            self._compile_self_play_in_a_worker()
            evaluation = Evaluation(run, folder, self._executor, dashboard)
            if run.history.iteration == 0 and (metrics := evaluation.at_start()):
                dashboard.add_metrics(metrics, 0)
                folder.add_metrics(metrics)
                display.show_start(metrics)
            _compile_kernels(self._plan)
            show = partial(self._show, dashboard, Alarms(folder.read_metrics()))
            try:
                run_loop(run, self._actors, [evaluation, *callbacks, self._save, show])
            except (Exception, KeyboardInterrupt):
                with suppress(OSError, InputError):
                    self._leave_a_checkpoint()
                raise
        if run.progress < 1:
            display.say(f"A callback stopped the run after iteration {run.history.iteration}.")
            self._leave_a_checkpoint()

    def _compile_self_play_in_a_worker(self) -> None:
        """Have a spare worker compile self-play's kernels, while the first evaluation compiles its own."""
        if self._executor.workers > 1:
            run = self._run
            context = Context(run.rules, load_config(run.config, _ONE_TINY_ITERATION))
            players = Players(run.learner.weights(), None)
            self._executor.submit(play_shard, players, np.array([run.rules.start]), default_targets, context)

    def _say_where_it_runs(self) -> None:
        config, device = self._run.config, self._run.learner.device
        if (config.device, device) == ("auto", "cpu"):
            self._display.say("No GPU was found that this network can use, so `auto` falls back to the CPU.")
        workers = 0 if config.workers == 0 else self._executor.workers
        self._display.say(
            f"Learning on {device} (threads: {torch.get_num_threads()}). Self-play on "
            f"{config.selfplay.device} (workers: {workers}, selfplay.shards: {config.selfplay.shards})."
        )
        self._display.say(
            f"Watch this run with: {shell_command('tensorboard', '--logdir', self._folder.path.as_posix())}"
        )

    def _save(self, iteration: Iteration) -> None:
        """A callback that logs every iteration and keeps its state, and writes that to disk now and then."""
        snapshot = self._run.snapshot()
        self._folder.add_metrics(dict(iteration.metrics))
        self._folder.add_games(iteration.number, iteration.games)
        self._unsaved = snapshot
        size = sum(array.nbytes for array in snapshot.arrays.values())
        is_due = size <= _SAVED_BYTES_A_SECOND * (time.monotonic() - self._saved_at)
        # Checkpoints without any state cannot be resumed, so the first iteration is always saved.
        if is_due or iteration.checkpoint or iteration.number == 1:
            self._write_state()

    def _write_state(self) -> None:
        if self._unsaved:
            self._folder.save(self._unsaved, self._run.config.evaluation.keep)
            self._unsaved, self._saved_at = None, time.monotonic()

    def _show(self, dashboard: Dashboard, alarms: Alarms, iteration: Iteration) -> None:
        """A callback that feeds TensorBoard and the terminal."""
        metrics = dict(iteration.metrics)
        dashboard.add_metrics(metrics, iteration.number)
        for warning in alarms.raised_by(metrics):
            dashboard.add_text("warnings", [warning], iteration.number)
            self._display.say(warning)
        self._display.show(metrics, iteration.progress, iteration.checkpoint is not None)

    def _leave_a_checkpoint(self) -> None:
        """Save the last finished iteration, with a checkpoint. The learner may be partway into the next."""
        self._write_state()
        saved = self._folder.last_state()
        if saved and not (path := self._folder.checkpoint_path(saved.history.iteration)).exists():
            save_checkpoint(path, self._run.checkpoint(saved))


def _compile_kernels(plan: Plan) -> None:
    """Compile the kernels once for all the workers, by a tiny iteration before the run's clock starts."""
    config = load_config(plan.config, _ONE_TINY_ITERATION)
    actors = Actors(config, Executor())
    run_loop(RunState(config, plan.rules, actors), actors, [])


@contextmanager
def torch_settings() -> Iterator[None]:
    """Leave most cores to the workers, and do without denormal numbers, on which arithmetic is very slow."""
    # Once glibc has freed a block this large, it stops handing each step's tensors back to the system.
    np.empty(30 << 20, np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, min(core_count() // 3, threads)))
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
