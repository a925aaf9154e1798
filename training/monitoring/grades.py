"""A run's grades: the default suite, and games against the table's players. Never the final suite."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...agents.checkpoint import Checkpoint
from ...agents.inference.bare import ask_network
from ...agents.inference.evaluators import make_evaluator
from ...arena.grading.grades import open_suite
from ...arena.grading.report import Answer, optimal_rate, with_bounds
from ...arena.grading.suites import Problem
from ...arena.grading.versus_perfect import play_perfect
from ...arena.stats.intervals import Estimate
from ...env.game import Game, batch_games
from ...env.rules import Rules
from ...execution.executor import Executor
from ...support.errors import InputError

SIDES = ("tiger", "goat")
_SHORT_HISTORY = 8  # a batch has room for a whole game in each row, and a bare policy needs none of it


def default_suite(rules: Rules) -> list[Problem]:
    """The problems that a run is graded on: none if these rules have no shipped suite and no table."""
    try:
        suite = list(open_suite(None, rules))
    except InputError:
        return []
    return suite if any(problem.optimal for problem in suite) else []


def search_metrics(report: dict[str, Any]) -> dict[str, float]:
    """The curves of a `grade` report."""
    optimal = Estimate(report["optimal"], report["optimal_low"], report["optimal_high"])
    metrics = with_bounds("optimal", optimal) | report["by_group"]
    metrics |= with_bounds("moves_per_error", moves_per_error(optimal, report["positions"]))
    metrics |= {f"value_accuracy_{name}": rate for name, rate in (report["value_accuracy"] or {}).items()}
    for side, rows in report["errors_by_captured"].items():
        errors = sum(row["errors"] for row in rows)
        metrics[f"moves_per_error_as_{side}"] = sum(row["positions"] for row in rows) / max(errors, 1)
    return {f"grade/{name}": value for name, value in metrics.items()}


def moves_per_error(optimal: Estimate, positions: int) -> Estimate:
    """The scale on which a late gain shows beside iteration 0. No error at all counts as one.

    >>> moves_per_error(Estimate(0.75, 0.5, 1.0), 16)
    Estimate(value=4.0, low=2.0, high=16.0)
    """
    shares = (optimal.value, optimal.low, optimal.high)
    return Estimate(*(1 / max(1 - share, 1 / positions) for share in shares))


class BarePolicyGrader:
    """Gives what `grade` does at `sims=0`, from weights in memory and in a fraction of the time."""

    def __init__(self, suite: list[Problem], rules: Rules) -> None:
        self._rules = replace(rules, move_limit=min(rules.move_limit, _SHORT_HISTORY))
        self._problems = [problem for problem in suite if problem.optimal]
        self._games = batch_games([Game(problem.position, rules=self._rules) for problem in self._problems])

    def metrics(self, checkpoint: Checkpoint) -> dict[str, float]:
        evaluator = make_evaluator(self._rules, checkpoint.info.network, checkpoint.weights)
        found = ask_network(self._rules, evaluator, self._games).nodes
        moves = [
            self._rules.board.moves[action] for action in found.actions[found.first_moves + found.choice]
        ]
        optimal = optimal_rate([Answer(*pair, None) for pair in zip(self._problems, moves, strict=True)])
        spacing = moves_per_error(optimal, len(moves))
        return with_bounds("grade/bare_policy", optimal) | with_bounds("grade/bare_moves_per_error", spacing)


def losses_to(
    opponent: str, agent: str, games: int, rules: Rules, executor: Executor
) -> tuple[dict[str, float], list[str]]:
    """The shares of games lost to `perfect` or `hunter`, and a line on each first losing move."""
    play = partial(play_perfect, agent, opponent=opponent, games=games, rules=rules, executor=executor)
    reports = {"openings": play()}
    if opponent == "perfect":
        reports["start"] = play(from_start=True)
    metrics = {
        f"{opponent}/{start}_lost_as_{side}": report[f"lost_as_{side}"]
        for start, report in reports.items()
        for side in SIDES
    }
    mistakes = (loss["first_losing_move"] for report in reports.values() for loss in report["losses"])
    lines = (
        f"`{move['position']}`: played {move['move']} against {opponent}, "
        f"not {' or '.join(move['optimal_moves'])}"
        for move in mistakes
        if move
    )
    return metrics, list(dict.fromkeys(lines))
