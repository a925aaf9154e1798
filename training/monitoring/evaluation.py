"""How good a checkpoint is. Nothing here flows back into training."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...arena.grading.grades import grade
from ...arena.grading.versus_perfect import play_perfect
from ...arena.match.playing import play_match
from ...arena.stats.intervals import performance_rating
from ...env.rules import Rules
from ...execution.executor import Executor
from ...solver.storage import TableError
from ...solver.table import find_table, values_hold
from ..config import EvaluationSettings, progress_of
from ..planning import Plan
from ..run_folder import Ledger
from .dashboard import Dashboard

_MOST_SHARE = 0.1  # of the run's time; beyond it, checkpoints are only rated until training has caught up


def evaluate(
    checkpoint: Path, plan: Plan, ledger: Ledger, executor: Executor, dashboard: Dashboard
) -> dict[str, float]:
    """Rate a new checkpoint in the ledger, and return all its metrics."""
    started = time.perf_counter()
    settings = plan.config.evaluation
    evaluation = Evaluation(checkpoint, settings, plan.rules, executor)
    scale = f"{settings.opponent} against {settings.sims} simulations"
    if ledger.rating_scale not in (None, scale):  # the earlier ratings have another zero
        ledger.ratings = {}
    ledger.rating_scale = scale
    rivals = {checkpoint.with_name(best): ledger.ratings[best]} if (best := ledger.best) else {}
    if metrics := evaluation.matches({path: elo for path, elo in rivals.items() if path.exists()}):
        ledger.ratings[checkpoint.name] = metrics["match/rating"]
    last = progress_of(plan.config, ledger.iteration, ledger.seconds) == 1
    if last or ledger.evaluation_seconds <= _MOST_SHARE * ledger.seconds:
        metrics |= evaluation.grades(last)
        dashboard.add_pictures(checkpoint, ledger.iteration)
        try:
            losses, lines = evaluation.against_perfect()
        except TableError as error:  # damaged, or missing on a cluster's workers: no reason to stop training
            losses, lines = {}, [str(error)]
        metrics |= losses
        if losses or lines:
            dashboard.add_text("first_losing_moves", lines or ["No game was lost."], ledger.iteration)
    ledger.evaluation_seconds += time.perf_counter() - started
    return metrics


@dataclass(frozen=True)
class Evaluation:
    """Each method returns metrics: none where the settings or the rules leave it nothing to do."""

    checkpoint: Path
    settings: EvaluationSettings
    rules: Rules
    executor: Executor

    def _agent(self, path: Path | None = None) -> str:
        return f"{(path or self.checkpoint).resolve()}:sims={self.settings.sims}"

    def matches(self, rivals: Mapping[Path, float]) -> dict[str, float]:
        """Play the fixed opponent, which is rated 0, and some rated checkpoints."""
        if not (games := self.settings.games):
            return {}
        opponents = {self.settings.opponent: 0.0} | {self._agent(path): elo for path, elo in rivals.items()}
        played = [
            play_match(self._agent(), opponent, games=games, rules=self.rules, executor=self.executor)
            for opponent in opponents
        ]
        results = [(elo, match.score, games) for elo, match in zip(opponents.values(), played, strict=True)]
        metrics = {"match/score": played[0].score, "match/rating": performance_rating(results)}
        for side in ("as_tiger", "as_goat"):
            tally = played[0].report()[side]
            metrics[f"match/{side}"] = (tally["wins"] + tally["draws"] / 2) / (games / 2)
        return metrics

    def grades(self, last: bool) -> dict[str, float]:
        if not (sample := self.settings.positions) or not values_hold(self.rules):
            return {}
        path, executor = self.checkpoint.resolve(), self.executor
        report = grade(self._agent(), sample=sample, executor=executor)
        metrics = {"optimal": report["optimal"], **report["by_group"]}
        metrics |= {f"value_accuracy_{name}": rate for name, rate in (report["value_accuracy"] or {}).items()}
        metrics["bare_policy"] = grade(f"{path}:sims=0", sample=sample, executor=executor)["optimal"]
        if last:
            metrics["final"] = grade(str(path), executor=executor)["optimal"]
        return {f"grade/{name}": value for name, value in metrics.items()}

    def against_perfect(self) -> tuple[dict[str, float], list[str]]:
        """Also returns a line on the first losing move of each lost game."""
        if not (games := self.settings.games // 6 * 2) or not find_table(self.rules):
            return {}, []
        metrics: dict[str, float] = {}
        mistakes = []
        play = partial(play_perfect, self._agent(), rules=self.rules, executor=self.executor)
        for name in ("openings", "start"):
            report = play(games=games, from_start=name == "start")
            metrics |= {f"perfect/{name}_{key}": report[key] for key in ("lost_as_tiger", "lost_as_goat")}
            mistakes += [loss["first_losing_move"] for loss in report["losses"] if loss["first_losing_move"]]
        lines = (
            f"`{m['position']}`: played {m['move']}, not {' or '.join(m['optimal_moves'])}" for m in mistakes
        )
        return metrics, list(dict.fromkeys(lines))
