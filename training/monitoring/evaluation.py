"""What is measured of a run's weights, and when there is time for it. Nothing here reaches training."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...agents.checkpoint import Checkpoint, save_checkpoint
from ...agents.run_layout import SUFFIX
from ...arena.grading.grades import grade
from ...execution.executor import Executor
from ...solver.table import find_table
from ...support.errors import InputError
from ..config import progress_of
from ..planning import Plan
from ..run_folder import Ledger
from .dashboard import Dashboard
from .grades import BarePolicyGrader, default_suite, losses_to, search_metrics
from .rating import Ladder, agent_of

Metrics = dict[str, float]
BARE_GRADES_A_CHECKPOINT = 4
# A part is left out if it would take evaluation past this share of the run so far. The less it tells for its
# time, the sooner it yields. What remains of a tenth is for the last evaluation, which has every part.
_MOST_SHARE = {
    "bare": 0.095,
    "grade": 0.09,
    "rating": 0.088,
    "pictures": 0.08,
    "hunter": 0.08,
    "perfect": 0.05,
}
_MOST_BARE_SHARE = 0.02  # it comes first and often, so with a slow network it would leave nothing


class Evaluation:
    def __init__(self, plan: Plan, ledger: Ledger, executor: Executor, dashboard: Dashboard) -> None:
        self._config = plan.config
        self._settings = plan.config.evaluation
        self._rules = plan.rules
        self._ledger = ledger
        self._executor = executor
        self._dashboard = dashboard
        self._ladder = Ladder(self._settings, plan.rules, ledger, executor)
        suite = default_suite(plan.rules) if self._settings.positions else []
        self._bare = BarePolicyGrader(suite, plan.rules) if suite else None
        self._seconds: dict[str, list[float]] = defaultdict(list)  # that each part has taken
        self._mistakes: list[str] = []
        dashboard.describe_run(graded=bool(suite))

    def at_start(self, checkpoint: Checkpoint) -> Metrics:
        """Iteration 0, before the run's clock starts. It is not kept, so it can never be `best`."""
        if not self._measures_anything:
            return {}
        with tempfile.TemporaryDirectory(prefix="baghzero-") as folder:
            save_checkpoint(path := Path(folder) / f"untrained{SUFFIX}", checkpoint)
            metrics = self.of_weights(lambda: checkpoint) | self.of_checkpoint(path)
        self._ledger.start_evaluation_seconds = self._ledger.evaluation_seconds
        self._ledger.evaluation_seconds = 0.0
        self._seconds.clear()  # they include compiling
        return metrics

    def of_weights(self, checkpoint: Callable[[], Checkpoint]) -> Metrics:
        """The bare policy's grade, which is cheap enough to take between checkpoints too."""
        bare = self._bare
        return self._if_there_is_time("bare", lambda: bare.metrics(checkpoint())) if bare else {}

    def of_checkpoint(self, path: Path) -> Metrics:
        """Rate a new checkpoint in the ledger, and return its metrics."""
        self._if_there_is_time("pictures", partial(self._draw, path))
        if self._measures_anything:  # the wait for the self-play that is queued is not evaluation's time
            self._executor.submit(time.time).result()
        metrics = self._if_there_is_time("grade", partial(self._grade, path))
        if self._config.minutes is None:  # such a run is repeatable, `best` included, so it is always rated
            metrics |= self._timed(partial(self._rate, path))
        else:
            metrics |= self._if_there_is_time("rating", partial(self._rate, path))
        if games := self._exact_games():
            for opponent in ("hunter", "perfect"):
                metrics |= self._if_there_is_time(opponent, partial(self._play, opponent, path, games))
        if self._mistakes:
            self._dashboard.add_text("first_losing_moves", self._mistakes, self._ledger.iteration)
            self._mistakes = []
        return metrics

    @property
    def _measures_anything(self) -> bool:
        return bool(self._bare or self._settings.games)

    @property
    def _is_last(self) -> bool:
        return progress_of(self._config, self._ledger.iteration, self._ledger.seconds) == 1

    def _if_there_is_time(self, part: str, measure: Callable[[], Metrics]) -> Metrics:
        ledger = self._ledger
        before = ledger.evaluation_seconds
        earlier = self._seconds[part]
        expected = min(earlier[-2:], default=0)  # one slow turn must not silence a curve
        affordable = before + expected <= _MOST_SHARE[part] * ledger.seconds
        if part == "bare":
            affordable &= sum(earlier) <= _MOST_BARE_SHARE * ledger.seconds
        if not (affordable or ledger.iteration == 0 or self._is_last):
            return {}
        metrics = self._timed(measure)
        earlier.append(ledger.evaluation_seconds - before)
        return metrics

    def _timed(self, measure: Callable[[], Metrics]) -> Metrics:
        started = time.perf_counter()
        metrics = measure()
        self._ledger.evaluation_seconds += time.perf_counter() - started
        return metrics

    def _rate(self, path: Path) -> Metrics:
        metrics = self._ladder.rate(path)
        if metrics and self._ledger.iteration:
            self._ledger.ratings[path.name] = metrics["match/rating"]
        return metrics

    def _draw(self, path: Path) -> Metrics:
        self._dashboard.add_pictures(path, self._ledger.iteration)
        return {}

    def _grade(self, path: Path) -> Metrics:
        if not self._bare:
            return {}
        report = partial(grade, rules=self._rules, executor=self._executor)
        metrics = search_metrics(report(agent_of(path, self._settings), sample=self._settings.positions))
        if self._is_last:
            metrics["grade/final"] = report(str(path.resolve()))["optimal"]
        return metrics

    def _exact_games(self) -> int:
        """How many games go into a match against a player that needs the table."""
        games = self._settings.games // 6 * 2
        return games if games and find_table(self._rules) else 0

    def _play(self, opponent: str, path: Path, games: int) -> Metrics:
        agent = agent_of(path, self._settings)
        try:
            metrics, lines = losses_to(opponent, agent, games, self._rules, self._executor)
        except InputError as error:  # the table is damaged, or missing on a cluster: no reason to stop
            metrics, lines = {}, [str(error)]
        self._mistakes += lines or [f"No move lost a game against {opponent}."]
        return metrics
