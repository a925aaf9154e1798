"""The run loop: iterate, evaluate now and then, log, and commit each iteration to the run's folder."""

import time
from collections import Counter

from ..agents.checkpoint import save_checkpoint
from ..execution.executor import Executor
from ..solver.storage import TableError
from .config import progress_of
from .monitoring.dashboard import Dashboard
from .monitoring.evaluation import Evaluation
from .monitoring.progress import ProgressDisplay
from .run_folder import Ledger, RunFolder
from .trainer import Trainer

_MOST_EVALUATION_SHARE = 0.1  # beyond this, checkpoints are only rated, until training has caught up


def run_loop(
    trainer: Trainer,
    ledger: Ledger,
    folder: RunFolder,
    executor: Executor,
    dashboard: Dashboard,
    terminal: ProgressDisplay,
) -> None:
    config = trainer.config
    began, processor = time.perf_counter() - ledger.seconds, time.process_time()
    while (before := progress_of(config, ledger.iteration, ledger.seconds)) < 1:
        samples, counts, metrics = trainer.step(executor, before)
        ledger.iteration = trainer.iteration
        ledger.samples += samples.size
        ledger.simulations += counts["simulations"]
        ledger.games += counts["games"]
        ledger.core_seconds += counts["microseconds"] / 1e6 + time.process_time() - processor
        seconds = time.perf_counter() - began - ledger.seconds
        ledger.seconds += seconds
        metrics |= _selfplay_metrics(counts, seconds) | {"learner/window": len(trainer.replay)}

        progress, parts = progress_of(config, ledger.iteration, ledger.seconds), config.evaluation.checkpoints
        due = progress == 1 or int(progress * parts + 1e-9) > int(before * parts + 1e-9)
        if due:
            metrics |= _checkpoint(trainer, ledger, folder, executor, dashboard, last=progress == 1)
        processor = time.process_time()

        totals = (
            "iteration",
            "samples",
            "simulations",
            "games",
            "seconds",
            "core_seconds",
            "evaluation_seconds",
        )
        metrics = {name: getattr(ledger, name) for name in totals} | metrics
        dashboard.add_metrics(metrics, ledger.iteration)
        folder.commit(ledger, trainer.state(), samples, metrics)
        folder.tidy(ledger, config)
        terminal.show(metrics, progress, due)


def _checkpoint(
    trainer: Trainer, ledger: Ledger, folder: RunFolder, executor: Executor, dashboard: Dashboard, last: bool
) -> dict[str, float]:
    path = folder.checkpoint_path(ledger.iteration)
    save_checkpoint(path, trainer.checkpoint())
    started, evaluation = (
        time.perf_counter(),
        Evaluation(path, trainer.config.evaluation, trainer.rules, executor),
    )
    scale = f"{trainer.config.evaluation.opponent} against {trainer.config.evaluation.sims} simulations"
    if ledger.rating_scale not in (None, scale):  # the earlier ratings have another zero
        ledger.ratings = {}
    ledger.rating_scale, best = scale, ledger.best
    metrics = evaluation.matches(
        {path.with_name(best): ledger.ratings[best]} if best and path.with_name(best).exists() else {}
    )
    if metrics:
        ledger.ratings[path.name] = metrics["match/rating"]
    if last or ledger.evaluation_seconds <= _MOST_EVALUATION_SHARE * ledger.seconds:
        metrics |= evaluation.grades(last)
        dashboard.add_pictures(path, ledger.iteration)
        try:
            losses, lines = evaluation.against_perfect()
        except TableError as error:  # damaged, or missing on a cluster's workers: no reason to stop training
            losses, lines = {}, [str(error)]
        metrics |= losses
        if losses or lines:
            dashboard.add_text("first_losing_moves", lines or ["No game was lost."], ledger.iteration)
    ledger.evaluation_seconds += time.perf_counter() - started
    return metrics


def _selfplay_metrics(counts: Counter[str], seconds: float) -> dict[str, float]:
    games, lookups = counts["games"], counts["cache_hits"] + counts["evaluations"]
    return {
        **{
            f"selfplay/{name}": counts[name] / games
            for name in ("tiger_wins", "draws", "goat_wins", "cut_off")
        },
        "selfplay/game_length": counts["samples"] / games,
        "selfplay/captures": counts["captures"] / games,
        "speed/simulations_per_s": counts["simulations"] / seconds,
        "speed/samples_per_s": counts["samples"] / seconds,
        "speed/cache_hits": counts["cache_hits"] / lookups,
    }
