"""How good a checkpoint is. Nothing here flows back into training."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...arena.grading.grades import grade
from ...arena.grading.versus_perfect import play_perfect
from ...arena.match.playing import play_match
from ...arena.stats.intervals import performance_rating
from ...env.rules import Rules
from ...execution.executor import Executor
from ...solver.table import find_table, values_hold
from ..config import EvaluationSettings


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
        for name in ("openings", "start"):
            report = play_perfect(
                self._agent(),
                games=games,
                from_start=name == "start",
                rules=self.rules,
                executor=self.executor,
            )
            metrics |= {f"perfect/{name}_{key}": report[key] for key in ("lost_as_tiger", "lost_as_goat")}
            mistakes += [loss["first_losing_move"] for loss in report["losses"] if loss["first_losing_move"]]
        lines = (
            f"`{m['position']}`: played {m['move']}, not {' or '.join(m['optimal_moves'])}" for m in mistakes
        )
        return metrics, list(dict.fromkeys(lines))
