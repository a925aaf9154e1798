"""The run loop: iterate, evaluate now and then, log, and commit each iteration to the run's folder."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from ..agents.checkpoint import load_checkpoint, save_checkpoint
from ..execution.executor import Executor
from ..support.errors import InputError
from ..support.machine import shell_command
from .callbacks import Callback, Iteration, call_back
from .config import TrainConfig, progress_of
from .experiment import Experiment, record_experiment, require_same_opponent
from .monitoring.alarms import Alarms
from .monitoring.dashboard import Dashboard
from .monitoring.evaluation import BARE_GRADES_A_CHECKPOINT, Evaluation
from .monitoring.progress import ProgressDisplay
from .planning import Plan
from .run_folder import Ledger, RunFolder
from .trainer import Trainer
from .warm_up import compile_kernels, learner_threads, torch_settings


class Run:
    """A run in a claimed folder, taken up after its last finished iteration, if it has one.

    Self-play runs on `players`, and evaluation on `evaluators`.
    """

    def __init__(
        self,
        plan: Plan,
        config: TrainConfig,
        folder: RunFolder,
        players: Executor,
        evaluators: Executor,
        display: ProgressDisplay,
    ) -> None:
        self._plan, self._folder, self._display = plan, folder, display
        self._players, self._evaluators = players, evaluators
        self._ledger, state = folder.last_state(display.say) or (Ledger(plan.fixed), None)
        plan.require_unchanged(self._ledger.fixed)
        if self.progress == 1:  # nothing will be trained, so nothing is rewritten or pruned
            self._trainer = Trainer(config, plan.rules)
            self._trainer.taught_by = Experiment.of(folder).taught_by
            return
        if self._ledger.iteration:
            require_same_opponent(folder, plan)
        folder.prepare(plan.config, plan.rules, plan.initial)
        experiment = record_experiment(folder, plan, self._ledger)
        for note in self._notes(config):
            display.say(note)

        compile_kernels(config, plan.rules)
        initial = load_checkpoint(folder.initial_weights).weights if folder.initial_weights.exists() else None
        opponent = plan.opponent.portable if plan.opponent else None
        self._trainer = Trainer(config, plan.rules, initial, opponent, lambda: plan.data)
        self._trainer.taught_by = experiment.taught_by
        folder.roll_back(self._ledger, display.say)
        if state is not None:
            self._trainer.restore(state, self._ledger.iteration)
            folder.fill(self._trainer.replay, self._ledger.samples, display.say)
            display.say(f"Resuming after iteration {self._ledger.iteration}.")

    def _notes(self, config: TrainConfig) -> Iterator[str]:
        """What the user should know before the run goes on. `config` has its devices decided."""
        plan, ledger = self._plan, self._ledger
        for key, (old, new) in plan.changes.items():
            yield f"{key}: {old} is now {new}."
        before = progress_of(plan.stored or plan.config, ledger.iteration, ledger.seconds)
        if before != self.progress:
            yield f"The learning rate jumps from {before:.0%} to {self.progress:.0%} of its schedule."
        asked = (plan.config.device, plan.config.selfplay.device)
        if ("auto", "cpu") in zip(asked, (config.device, config.selfplay.device), strict=True):
            yield "No GPU was found, so `auto` falls back to the CPU."
        yield (
            f"Learning on {config.device} (threads: {learner_threads()}). "
            f"Self-play on {config.selfplay.device} (workers: {self._players.workers})."
        )
        if config.search.sims != plan.config.search.sims:
            games, sims = config.selfplay.games, config.search.sims
            yield f"With selfplay.deepen, each shard plays {games} games at {sims} simulations a move."
        yield f"Watch this run with: {shell_command('tensorboard', '--logdir', self._folder.path.as_posix())}"

    @property
    def progress(self) -> float:
        return progress_of(self._plan.config, self._ledger.iteration, self._ledger.seconds)

    def to_the_end(self, callbacks: Sequence[Callback]) -> None:
        if self.progress == 1:
            self._display.say(
                f"This run has reached that limit, after {self._ledger.iteration} iterations, and keeps its "
                "settings. Give a larger --minutes or --iterations to extend it."
            )
            self._folder.check_checkpoints(self._ledger, self._display.say)
            return self._save_last_checkpoint()
        next_iteration = self._ledger.iteration + 1 if self._ledger.iteration else 0
        dashboard = Dashboard(self._folder.path, self._plan.config, next_iteration)
        with torch_settings(), closing(dashboard):
            try:
                self._loop(dashboard, callbacks)
            except (Exception, KeyboardInterrupt):
                with suppress(OSError, InputError):
                    self._save_last_checkpoint()
                raise

    def _loop(self, dashboard: Dashboard, callbacks: Sequence[Callback]) -> None:
        trainer, ledger, folder = self._trainer, self._ledger, self._folder
        evaluation = Evaluation(self._plan, ledger, self._evaluators, dashboard)
        if ledger.iteration == 0 and (metrics := evaluation.at_start(trainer.checkpoint())):
            dashboard.add_metrics(ledger.totals | metrics, 0)
            folder.add_metrics(ledger.totals | metrics)
            self._display.show_start(metrics)
        callbacks = [*callbacks, partial(self._watch, dashboard, Alarms(folder.read_metrics()))]
        checkpoints = self._plan.config.evaluation.checkpoints

        began = time.perf_counter() - ledger.seconds
        processor = time.process_time()
        while (before := self.progress) < 1:
            played, metrics = trainer.step(self._players, before)
            seconds = time.perf_counter() - began - ledger.seconds
            ledger.add_iteration(played.counts, seconds, time.process_time() - processor)
            metrics |= played.metrics(seconds)

            if self._is_due(checkpoints * BARE_GRADES_A_CHECKPOINT, before):
                metrics |= evaluation.of_weights(trainer.checkpoint)
            if due := self._is_due(checkpoints, before):
                path = folder.checkpoint_path(ledger.iteration)
                save_checkpoint(path, trainer.checkpoint())
                metrics |= evaluation.of_checkpoint(path)
                trainer.selfplay.join_league()
            metrics = ledger.totals | metrics
            saved = path if due else None
            finished = Iteration(ledger.iteration, self.progress, folder.path, saved, metrics, ledger.memory)
            stopped = call_back(callbacks, finished)
            processor = time.process_time()

            folder.commit(ledger, trainer.state(), played.samples, metrics)
            folder.tidy(ledger, trainer.config)
            self._display.show(metrics, self.progress, due)
            if stopped:
                self._display.say(f"A callback stopped the run after iteration {ledger.iteration}.")
                self._save_last_checkpoint()
                return

    def _watch(self, dashboard: Dashboard, alarms: Alarms, iteration: Iteration) -> None:
        """The last callback, so that it sees the others' metrics."""
        metrics = dict(iteration.metrics)
        dashboard.add_metrics(metrics, iteration.number)
        for warning in alarms.raised_by(metrics):
            dashboard.add_text("warnings", [warning], iteration.number)
            self._display.say(warning)

    def _is_due(self, parts: int, progress_before: float) -> bool:
        """Whether this iteration finished one of so many equal parts of the run."""
        return self.progress == 1 or int(self.progress * parts + 1e-9) > int(progress_before * parts + 1e-9)

    def _save_last_checkpoint(self) -> None:
        """Make the last finished iteration playable. The trainer itself may be halfway through the next."""
        if saved := self._folder.last_state():
            ledger, state = saved
            if not (path := self._folder.checkpoint_path(ledger.iteration)).exists():
                self._trainer.restore(state, ledger.iteration)
                save_checkpoint(path, self._trainer.checkpoint())
