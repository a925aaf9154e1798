"""What an agent's answers add up to: a list of measures, each with its 95% interval."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...env.board import Move
from ...env.game import Side
from ...solver.table import VALUE_NAMES
from ..stats.intervals import Estimate
from ..stats.rates import difference_estimate, mean_estimate, rate_estimate
from .suites import Problem

ALL = "all"
_BAND = 4  # goats in hand
_ESTIMATORS: dict[str, Any] = dict.fromkeys(("difference", "difference_by_group"), difference_estimate)
_ESTIMATORS["value_calibration"] = mean_estimate  # every other measure is a rate


class Answer(NamedTuple):
    problem: Problem
    move: Move
    wdl: tuple[float, ...] | None = None
    """The value head's probabilities, before any search."""
    value: float | None = None
    """P(win) - P(loss), or without `wdl` the agent's own value."""
    other_is_optimal: bool | None = None
    """Whether an agent that this one is compared with found an optimal move."""

    @property
    def predicted_result(self) -> int:
        """The likeliest of 1, 0 and -1, or without `wdl` the nearest to the value."""
        return 1 - self.wdl.index(max(self.wdl)) if self.wdl else round(self.value or 0)

    @property
    def is_optimal(self) -> bool:
        return any(move.action == self.move.action for move in self.problem.optimal)


class Measure(NamedTuple):
    """One figure of a grade, over `size` positions or games. docs/grading.md lists the names."""

    name: str
    side: str
    part: str
    """A group, a stage of the game, a true result, or where the games began."""
    size: int
    estimate: Estimate


def measure_answers(answers: Sequence[Answer]) -> list[Measure]:
    """Every measure that the answers allow, with the parts of each in order."""
    samples = defaultdict(list)
    for answer in answers:
        for name, side, (place, part), *observed in _observations(answer):
            samples[place, part, side, name].append((*observed, answer.problem.game))
    return [
        Measure(name, side, part, len(rows), _ESTIMATORS.get(name, rate_estimate)(*zip(*rows, strict=True)))
        for (_, part, side, name), rows in sorted(samples.items())
    ]


def _observations(answer: Answer) -> Iterator[tuple[Any, ...]]:
    """What one answer adds to each measure: its name, the side, the part with its place, and the numbers."""
    problem, position = answer.problem, answer.problem.position
    side, whole, group = str(Side(position.turn)), (0, ALL), (1, problem.group)
    if problem.optimal:
        most = -(-position.in_hand // _BAND) * _BAND
        band = f"{most - _BAND + 1}-{most}" if most else "0"
        yield "optimal", ALL, whole, answer.is_optimal
        yield "by_group", ALL, group, answer.is_optimal
        yield "errors_by_in_hand", side, (-most, band), not answer.is_optimal
        yield "errors_by_captured", side, (position.captured, str(position.captured)), not answer.is_optimal
    if answer.other_is_optimal is not None:
        yield "against_optimal", ALL, whole, answer.other_is_optimal
        yield "difference", ALL, whole, answer.is_optimal, answer.other_is_optimal
        yield "difference_by_group", ALL, group, answer.is_optimal, answer.other_is_optimal
    if answer.value is not None and problem.value is not None:
        truth = (-problem.value, VALUE_NAMES[problem.value])
        yield "value_accuracy", ALL, truth, answer.predicted_result == problem.value
        yield "value_calibration", side, truth, answer.value


def optimal_rate(answers: Sequence[Answer]) -> Estimate:
    return rate_estimate([each.is_optimal for each in answers], [each.problem.game or 0 for each in answers])


def with_bounds(name: str, found: Estimate | Mapping[str, Estimate] | None) -> dict[str, Any]:
    """The keys `name`, `name_low` and `name_high`, all of one shape."""

    def pick(field: str) -> Any:
        if isinstance(found, Mapping):
            return {key: getattr(estimate, field) for key, estimate in found.items()}
        return found and getattr(found, field)

    return {name: pick("value"), f"{name}_low": pick("low"), f"{name}_high": pick("high")}
