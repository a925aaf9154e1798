"""A run's grades on the default suite. It never sees the final suite."""

from dataclasses import replace
from typing import Any

from ...agents.checkpoint import Checkpoint
from ...agents.inference.bare import ask_network
from ...agents.inference.evaluators import make_evaluator
from ...arena.grading.grades import open_suite
from ...arena.grading.report import Answer, optimal_rate, with_bounds
from ...arena.grading.suites import Problem
from ...arena.stats.intervals import Estimate
from ...env.game import Game, batch_games
from ...env.rules import Rules
from ...support.errors import InputError

_SHORT_HISTORY = 8  # a batch has room for a whole game in each row, and a bare policy needs none of it


def default_suite(rules: Rules) -> list[Problem]:
    """The critical positions of the default suite: none if these rules have no shipped suite and no table."""
    try:
        return [problem for problem in open_suite(None, rules) if problem.optimal]
    except InputError:
        return []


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

    def __init__(self, problems: list[Problem], rules: Rules) -> None:
        self._rules = replace(rules, move_limit=min(rules.move_limit, _SHORT_HISTORY))
        self._problems = problems
        self._games = batch_games([Game(problem.position, rules=self._rules) for problem in self._problems])

    def metrics(self, checkpoint: Checkpoint) -> dict[str, float]:
        evaluator = make_evaluator(self._rules, checkpoint.info.network, checkpoint.weights)
        found = ask_network(self._rules, evaluator, self._games).nodes
        actions = found.actions[found.first_moves + found.choice]
        moves = [self._rules.board.moves[action] for action in actions]
        optimal = optimal_rate([Answer(*pair, None) for pair in zip(self._problems, moves, strict=True)])
        spacing = moves_per_error(optimal, len(moves))
        return with_bounds("grade/bare_policy", optimal) | with_bounds("grade/bare_moves_per_error", spacing)
