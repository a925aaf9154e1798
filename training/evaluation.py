"""How good a checkpoint is. Nothing here flows back into training."""

from collections.abc import Mapping
from pathlib import Path

from ..agents.executor import Executor
from ..arena.grading import grade
from ..arena.match import play_match
from ..arena.statistics import performance_rating
from ..arena.versus_perfect import play_perfect
from ..env.rules import Rules
from ..solver.table import find_table, values_hold
from .config import TrainConfig


def evaluate(
    checkpoint: Path,
    config: TrainConfig,
    rules: Rules,
    rivals: Mapping[Path, float],
    executor: Executor,
    last: bool,
) -> dict[str, float]:
    """Metrics for a checkpoint. Its rating comes from games with the fixed opponent and rated `rivals`."""
    settings, metrics = config.evaluation, {}
    quick = f"{checkpoint.resolve()}:sims={settings.sims}"
    if settings.games:
        others = {f"{path.resolve()}:sims={settings.sims}": rating for path, rating in rivals.items()}
        results = []
        for opponent, rating in {settings.opponent: 0.0, **others}.items():
            match = play_match(quick, opponent, games=settings.games, rules=rules, executor=executor)
            results.append((rating, match.score, settings.games))
            if opponent == settings.opponent:
                metrics["match/score"] = match.score
                for side in ("as_tiger", "as_goat"):
                    tally = match.report()[side]
                    metrics[f"match/{side}"] = (tally["wins"] + tally["draws"] / 2) / (settings.games / 2)
        metrics["match/rating"] = performance_rating(results)

    if settings.positions and values_hold(rules):
        report = grade(quick, sample=settings.positions, executor=executor)
        metrics["grade/optimal"] = report["optimal"]
        metrics |= {f"grade/{group}": rate for group, rate in report["by_group"].items()}
        metrics |= {f"grade/value_{name}": rate for name, rate in (report["value_accuracy"] or {}).items()}
        bare = grade(f"{checkpoint.resolve()}:sims=0", sample=settings.positions, executor=executor)
        metrics["grade/bare_policy"] = bare["optimal"]
        if last:
            metrics["grade/final"] = grade(str(checkpoint.resolve()), executor=executor)["optimal"]

    if settings.games and find_table(rules):
        for name, from_start in (("openings", False), ("start", True)):
            games = max(2, settings.games // 4 * 2)
            report = play_perfect(quick, games=games, from_start=from_start, rules=rules, executor=executor)
            metrics |= {f"perfect/{name}_{key}": report[key] for key in ("lost_as_tiger", "lost_as_goat")}
    return metrics
