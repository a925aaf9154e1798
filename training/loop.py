"""The run loop: iterate, evaluate now and then, log, and commit each iteration to the run's folder."""

import shlex
import time
from contextlib import closing, suppress

from ..agents.checkpoint import load_checkpoint, save_checkpoint
from ..execution.executor import Executor
from ..support.errors import InputError
from .config import TrainConfig, progress_of
from .monitoring.dashboard import Dashboard
from .monitoring.evaluation import evaluate
from .monitoring.progress import ProgressDisplay
from .planning import Plan
from .run_folder import Ledger, RunFolder
from .trainer import Trainer
from .warm_up import compile_kernels, torch_settings


class Run:
    """A run in a claimed folder, taken up after its last finished iteration, if it has one."""

    def __init__(
        self, plan: Plan, config: TrainConfig, folder: RunFolder, executor: Executor, display: ProgressDisplay
    ) -> None:
        self._plan, self._folder, self._executor, self._display = plan, folder, executor, display
        ledger, state = folder.last_state(display.say) or (Ledger(plan.fixed), None)
        plan.require_unchanged(ledger.fixed)
        folder.prepare(plan.config, plan.rules, plan.initial)
        place = shlex.quote(folder.path.as_posix())
        for note in (*plan.notes, f"Watch this run with: tensorboard --logdir {place}"):
            display.say(note)

        compile_kernels(config, plan.rules)
        initial = load_checkpoint(folder.initial_weights).weights if folder.initial_weights.exists() else None
        self._trainer = Trainer(config, plan.rules, initial)
        self._ledger = ledger
        folder.roll_back(ledger, display.say)
        if state is not None:
            self._trainer.restore(state, ledger.iteration)
            folder.fill(self._trainer.replay, ledger.samples, display.say)
            folder.tidy(ledger, config)
            display.say(f"Resuming after iteration {ledger.iteration}.")

    @property
    def progress(self) -> float:
        return progress_of(self._plan.config, self._ledger.iteration, self._ledger.seconds)

    def to_the_end(self) -> None:
        if self.progress == 1:
            self._display.say("This run is finished. Give a larger --minutes or --iterations to extend it.")
            return self._save_last_checkpoint()
        dashboard = Dashboard(self._folder.path, self._plan.config, self._ledger.iteration + 1)
        with torch_settings(), closing(dashboard):
            try:
                self._loop(dashboard)
            except (Exception, KeyboardInterrupt):
                with suppress(OSError, InputError):
                    self._save_last_checkpoint()
                raise

    def _loop(self, dashboard: Dashboard) -> None:
        trainer, ledger, folder = self._trainer, self._ledger, self._folder
        began = time.perf_counter() - ledger.seconds
        processor = time.process_time()
        while (before := self.progress) < 1:
            played, metrics = trainer.step(self._executor, before)
            seconds = time.perf_counter() - began - ledger.seconds
            ledger.add_iteration(played.counts, seconds, time.process_time() - processor)
            metrics |= played.metrics(seconds)

            if due := self._checkpoint_is_due(before):
                path = folder.checkpoint_path(ledger.iteration)
                save_checkpoint(path, trainer.checkpoint())
                metrics |= evaluate(path, self._plan, ledger, self._executor, dashboard)
            processor = time.process_time()

            metrics = ledger.totals | metrics
            dashboard.add_metrics(metrics, ledger.iteration)
            folder.commit(ledger, trainer.state(), played.samples, metrics)
            folder.tidy(ledger, trainer.config)
            self._display.show(metrics, self.progress, due)

    def _checkpoint_is_due(self, progress_before: float) -> bool:
        parts = self._plan.config.evaluation.checkpoints
        return self.progress == 1 or int(self.progress * parts + 1e-9) > int(progress_before * parts + 1e-9)

    def _save_last_checkpoint(self) -> None:
        """Make the last finished iteration playable. The trainer itself may be halfway through the next."""
        if saved := self._folder.last_state():
            ledger, state = saved
            if not (path := self._folder.checkpoint_path(ledger.iteration)).exists():
                self._trainer.restore(state, ledger.iteration)
                save_checkpoint(path, self._trainer.checkpoint())
