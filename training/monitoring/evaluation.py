"""The callback that saves checkpoints and measures them. Nothing here reaches training."""

import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...agents.checkpoint import save_checkpoint
from ...agents.run_layout import SUFFIX
from ...arena.grading.grades import grade
from ...arena.grading.versus_perfect import play_perfect
from ...arena.match.playing import play_match
from ...arena.match.result import MatchResult
from ...arena.stats.intervals import performance_rating
from ...env.game import Side
from ...execution.executor import Executor
from ...solver.table import find_table
from ...support.errors import InputError
from ..callbacks import Iteration
from ..config import checkpoint_count
from ..run_folder import RunFolder
from ..state import RunState
from .dashboard import Dashboard
from .grades import BarePolicyGrader, default_suite, search_metrics

Metrics = dict[str, float]
_BARE_GRADES_A_CHECKPOINT = 4


class Evaluation:
    """Grades each checkpoint, and rates it by matches. The bare policy is cheap to grade more often."""

    def __init__(self, run: RunState, folder: RunFolder, executor: Executor, dashboard: Dashboard) -> None:
        self._run = run
        self._folder = folder
        self._grade = partial(grade, rules=run.rules, executor=executor)
        self._play_match = partial(play_match, rules=run.rules, executor=executor)
        self._play_perfect = partial(play_perfect, rules=run.rules, executor=executor)
        self._dashboard = dashboard
        self._settings = settings = run.config.evaluation
        self._progress = run.progress  # before the iteration that is called back
        suite = default_suite(run.rules) if settings.positions else []
        self._bare = BarePolicyGrader(suite, run.rules) if suite else None
        scale = f"{settings.opponent} against {settings.sims} simulations"
        if run.history.rating_scale not in (None, scale):  # the earlier ratings have another zero
            run.history.ratings = {}
        run.history.rating_scale = scale
        dashboard.describe_run(graded=bool(suite))

    def at_start(self) -> Metrics:
        """Measure iteration 0, before the run's clock starts. It is not kept, so it can never be `best`."""
        if not (self._bare or self._settings.games):
            return {}
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="baghzero-") as folder:
            metrics = self._grade_bare_policy() | self._save_and_measure(Path(folder) / f"untrained{SUFFIX}")
        self._run.history.start_evaluation_seconds = time.perf_counter() - started
        return self._run.history.totals | metrics

    def __call__(self, iteration: Iteration) -> None:
        checkpoints = checkpoint_count(self._run.config)
        started = time.perf_counter()
        metrics = self._grade_bare_policy() if self._is_due(checkpoints * _BARE_GRADES_A_CHECKPOINT) else {}
        if self._is_due(checkpoints):
            iteration.checkpoint = path = self._folder.checkpoint_path(iteration.number)
            metrics |= self._save_and_measure(path)
            if "match/rating" in metrics:
                self._run.history.ratings[path.name] = metrics["match/rating"]
        self._run.history.evaluation_seconds += time.perf_counter() - started
        self._progress = iteration.progress
        iteration._add_evaluation(metrics)

    def _is_due(self, parts: int) -> bool:
        """Whether this iteration finished one of so many equal parts of the run."""
        now = self._run.progress
        return now == 1 or int(now * parts + 1e-9) > int(self._progress * parts + 1e-9)

    def _grade_bare_policy(self) -> Metrics:
        return self._bare.metrics(self._run.checkpoint()) if self._bare else {}

    def _save_and_measure(self, path: Path) -> Metrics:
        save_checkpoint(path, self._run.checkpoint())
        self._dashboard.add_pictures(path, self._run.history.iteration)
        metrics: Metrics = {}
        if self._bare:
            metrics |= search_metrics(self._grade(self._agent(path), sample=self._settings.positions))
            if self._run.progress == 1:
                metrics["grade/full_search"] = self._grade(str(path.resolve()))["optimal"]
        if self._settings.games:
            metrics |= self._rate(path) | self._play_the_table(path)
        return metrics

    def _agent(self, checkpoint: Path) -> str:
        return f"{checkpoint.resolve()}:sims={self._settings.sims}"

    def _rate(self, checkpoint: Path) -> Metrics:
        """A performance rating against the opponent, whose own is 0, and two earlier checkpoints.

        They are the best and the latest: the best alone would pass its luck on to every later rating.
        """
        history, games = self._run.history, self._settings.games
        names = filter(None, {history.best, max(history.ratings, default=None)})
        earlier = sorted(path for path in map(checkpoint.with_name, names) if path.exists())
        # Each iteration has other openings, so that `best` is not the best at a dozen of them.
        play = partial(self._play_match, self._agent(checkpoint), seed=history.iteration)
        matches = [play(self._settings.opponent, games=games)]
        results = [(0.0, matches[0].score, games)]
        for path in earlier:
            matches.append(match := play(self._agent(path), games=2 * max(1, games // (2 * len(earlier)))))
            results.append((history.ratings[path.name], match.score, len(match.played)))
        metrics = {"match/score": matches[0].score, "match/rating": performance_rating(results)}
        return metrics | _by_side("match", matches[:1]) | _by_side("ladder", matches)

    def _play_the_table(self, checkpoint: Path) -> Metrics:
        """Short matches against the players that need the solver's table, if it is there."""
        games = self._settings.games // 6 * 2
        if not (games and find_table(self._run.rules)):
            return {}
        play = partial(self._play_perfect, self._agent(checkpoint), games=games)
        metrics: Metrics = {}
        lines = []
        for opponent, start in (("hunter", "openings"), ("perfect", "openings"), ("perfect", "start")):
            try:
                report = play(opponent=opponent, from_start=start == "start")
            except InputError as error:  # the table is damaged, or missing on a cluster: no reason to stop
                lines.append(str(error))
                continue
            metrics |= {f"{opponent}/{start}_lost_as_{side}": report[f"lost_as_{side}"] for side in Side}
            for move in filter(None, (loss["first_losing_move"] for loss in report["losses"])):
                better = " or ".join(move["optimal_moves"])
                lines.append(f"`{move['position']}`: played {move['move']} against {opponent}, not {better}")
        lines = list(dict.fromkeys(lines)) or ["No move lost a game."]
        self._dashboard.add_text("first_losing_moves", lines, self._run.history.iteration)
        return metrics


def _by_side(prefix: str, matches: Sequence[MatchResult]) -> Metrics:
    metrics = {}
    for side in Side:
        scores = [game.score for match in matches for game in match.played if game.first_side == side]
        metrics[f"{prefix}/as_{side}"] = sum(scores) / len(scores)
        metrics[f"{prefix}/lost_as_{side}"] = scores.count(0) / len(scores)
    return metrics
