"""What an agent's answers add up to: a list of measures, each with its 95% interval."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...env.board import Move
from ...env.game import Side
from ...solver.table import VALUE_NAMES
from ..stats.intervals import Estimate
from ..stats.rates import difference_estimate, mean_estimate, rate_estimate
from .suites import Problem

ALL = "all"
_BAND = 4  # goats in hand


class Answer(NamedTuple):
    problem: Problem
    move: Move
    wdl: tuple[float, ...] | None = None
    """The value head's probabilities, before any search."""
    value: float | None = None
    """P(win) - P(loss), or without `wdl` the agent's own value."""
    other_is_optimal: bool = False
    """Whether the agent that this one is compared with found an optimal move."""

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


def measure_answers(answers: Sequence[Answer], compared: bool) -> list[Measure]:
    """Every measure that the answers allow. Stages come in the order in which a game meets them."""
    moved = [answer for answer in answers if answer.problem.optimal]
    by_group = sorted(moved, key=lambda answer: answer.problem.group)
    by_in_hand = sorted(moved, key=lambda answer: -answer.problem.position.in_hand)
    by_captured = sorted(moved, key=lambda answer: answer.problem.position.captured)
    judged = [answer for answer in answers if answer.value is not None and answer.problem.value is not None]
    judged.sort(key=lambda answer: -(answer.problem.value or 0))
    paired = by_group if compared else []
    return [
        *_measure("optimal", optimal_rate, moved),
        *_measure("by_group", optimal_rate, by_group, lambda problem: problem.group),
        *_measure("errors_by_in_hand", _error_rate, by_in_hand, _band, by_side=True),
        *_measure("errors_by_captured", _error_rate, by_captured, _captured, by_side=True),
        *_measure("against_optimal", _other_rate, paired),
        *_measure("difference", _difference, paired),
        *_measure("difference_by_group", _difference, paired, lambda problem: problem.group),
        *_measure("value_accuracy", _value_accuracy, judged, _truth),
        *_measure("value_calibration", _mean_value, judged, _truth, by_side=True),
    ]


def _measure(
    name: str,
    estimate: Callable[[Sequence[Answer]], Estimate],
    answers: Sequence[Answer],
    part_of: Callable[[Problem], str] = lambda problem: ALL,
    by_side: bool = False,
) -> list[Measure]:
    parts = defaultdict(list)
    for answer in answers:
        side = str(Side(answer.problem.position.turn)) if by_side else ALL
        parts[side, part_of(answer.problem)].append(answer)
    return [Measure(name, side, part, len(own), estimate(own)) for (side, part), own in parts.items()]


def with_bounds(name: str, found: Estimate | Mapping[str, Estimate] | None) -> dict[str, Any]:
    """The keys `name`, `name_low` and `name_high`, all of one shape."""

    def pick(field: str) -> Any:
        if isinstance(found, Mapping):
            return {key: getattr(estimate, field) for key, estimate in found.items()}
        return found and getattr(found, field)

    return {name: pick("value"), f"{name}_low": pick("low"), f"{name}_high": pick("high")}


def optimal_rate(answers: Sequence[Answer]) -> Estimate:
    return rate_estimate([answer.is_optimal for answer in answers], _clusters(answers))


def _error_rate(answers: Sequence[Answer]) -> Estimate:
    return rate_estimate([not answer.is_optimal for answer in answers], _clusters(answers))


def _other_rate(answers: Sequence[Answer]) -> Estimate:
    return rate_estimate([answer.other_is_optimal for answer in answers], _clusters(answers))


def _difference(answers: Sequence[Answer]) -> Estimate:
    others = [answer.other_is_optimal for answer in answers]
    return difference_estimate([answer.is_optimal for answer in answers], others, _clusters(answers))


def _value_accuracy(answers: Sequence[Answer]) -> Estimate:
    hits = [answer.predicted_result == answer.problem.value for answer in answers]
    return rate_estimate(hits, _clusters(answers))


def _mean_value(answers: Sequence[Answer]) -> Estimate:
    return mean_estimate([answer.value or 0.0 for answer in answers], _clusters(answers))


def _clusters(answers: Sequence[Answer]) -> list[int]:
    return [answer.problem.game or 0 for answer in answers]


def _band(problem: Problem) -> str:
    most = -(-problem.position.in_hand // _BAND) * _BAND
    return f"{most - _BAND + 1}-{most}" if most else "0"


def _captured(problem: Problem) -> str:
    return str(problem.position.captured)


def _truth(problem: Problem) -> str:
    return VALUE_NAMES[problem.value or 0]
