"""What an agent's answers add up to. Every rate has its 95% interval."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ...env.board import Move
from ...env.game import Side
from ...solver.table import VALUE_NAMES
from ..stats.intervals import Estimate
from ..stats.rates import difference_estimate, mean_estimate, rate_estimate
from .suites import GROUPS, Problem

Key = TypeVar("Key", int, str)
_BAND = 4  # goats in hand


class Answer(NamedTuple):
    problem: Problem
    move: Move
    wdl: tuple[float, float, float] | None
    """The value head's probabilities, before any search."""
    value: float | None = None
    """The agent's value, which is judged if it gives no `wdl`."""

    @property
    def has_value(self) -> bool:
        return self.wdl is not None or self.value is not None

    @property
    def expected_result(self) -> float:
        return self.wdl[0] - self.wdl[2] if self.wdl else self.value or 0.0

    @property
    def predicted_result(self) -> int:
        """The likeliest of 1, 0 and -1, or without `wdl` the nearest to the value."""
        return 1 - self.wdl.index(max(self.wdl)) if self.wdl else round(self.expected_result)

    @property
    def is_optimal(self) -> bool:
        return any(move.action == self.move.action for move in self.problem.optimal)

    @property
    def is_mistake(self) -> bool:
        return bool(self.problem.optimal) and not self.is_optimal


def report_answers(answers: Sequence[Answer]) -> dict[str, Any]:
    """The keys are described in docs/grading.md."""
    moved = [answer for answer in answers if answer.problem.optimal]
    judged = [answer for answer in answers if answer.has_value and answer.problem.value is not None]
    by_group = _split(moved, lambda problem: problem.group, GROUPS)
    accuracy = {value: _value_accuracy(part) for value, part in _by_value(judged).items()}
    return {
        "positions": len(moved),
        **with_bounds("optimal", optimal_rate(moved) if moved else None),
        **with_bounds("by_group", {group: optimal_rate(part) for group, part in by_group.items()}),
        "errors_by_in_hand": _errors(moved, "in_hand", _band_of, _band_name),
        "errors_by_captured": _errors(moved, "captured", lambda problem: problem.position.captured, int),
        "value_positions": len(judged),
        "value_source": ("wdl" if judged[0].wdl else "value") if judged else None,
        **with_bounds("value_accuracy", accuracy or None),
        "value_calibration": {side: _calibration(part) for side, part in _by_side(judged).items()} or None,
    }


def report_difference(answers: Sequence[Answer], others: Sequence[Answer]) -> dict[str, Any]:
    """How much more often `answers` are optimal than `others`, which are to the same suite."""
    moved = [answer for answer in answers if answer.problem.optimal]
    other_moved = [answer for answer in others if answer.problem.optimal]
    other_by_group = _split(other_moved, lambda problem: problem.group, GROUPS)
    by_group = {
        group: _difference(part, other_by_group[group])
        for group, part in _split(moved, lambda problem: problem.group, GROUPS).items()
    }
    return {
        **with_bounds("against_optimal", optimal_rate(other_moved)),
        **with_bounds("difference", _difference(moved, other_moved)),
        **with_bounds("difference_by_group", by_group),
    }


def with_bounds(name: str, found: Estimate | Mapping[str, Estimate] | None) -> dict[str, Any]:
    """The keys `name`, `name_low` and `name_high`, all of one shape."""

    def pick(field: str) -> Any:
        if isinstance(found, Mapping):
            return {key: getattr(estimate, field) for key, estimate in found.items()}
        return found and getattr(found, field)

    return {name: pick("value"), f"{name}_low": pick("low"), f"{name}_high": pick("high")}


def _clusters(answers: Sequence[Answer]) -> list[int]:
    """Each answer's game. A position without one is a cluster of its own."""
    games = (answer.problem.game for answer in answers)
    return [-1 - index if game is None else game for index, game in enumerate(games)]


def optimal_rate(answers: Sequence[Answer]) -> Estimate:
    return rate_estimate([answer.is_optimal for answer in answers], _clusters(answers))


def _difference(answers: Sequence[Answer], others: Sequence[Answer]) -> Estimate:
    first, second = ([answer.is_optimal for answer in part] for part in (answers, others))
    return difference_estimate(first, second, _clusters(answers))


def _value_accuracy(answers: Sequence[Answer]) -> Estimate:
    hits = [answer.predicted_result == answer.problem.value for answer in answers]
    return rate_estimate(hits, _clusters(answers))


def _calibration(answers: Sequence[Answer]) -> dict[str, Any]:
    entries = {}
    for value, part in _by_value(answers).items():
        mean = mean_estimate([answer.expected_result for answer in part], _clusters(part))
        entries[value] = {"positions": len(part), **with_bounds("mean", mean)}
    return entries


def _errors(
    answers: Sequence[Answer], heading: str, stage_of: Callable[[Problem], int], name_of: Callable[[int], Any]
) -> dict[str, list[dict[str, Any]]]:
    """For each side, a row for each stage of the game that the suite has."""

    def row(stage: int, part: list[Answer]) -> dict[str, Any]:
        errors = [answer.is_mistake for answer in part]
        counts = {heading: name_of(stage), "positions": len(part), "errors": sum(errors)}
        return counts | with_bounds("rate", rate_estimate(errors, _clusters(part)))

    return {
        side: [row(stage, part) for stage, part in _split(own, stage_of).items()]
        for side, own in _by_side(answers).items()
    }


def _band_of(problem: Problem) -> int:
    return -(-problem.position.in_hand // _BAND)


def _band_name(band: int) -> str:
    return f"{(band - 1) * _BAND + 1}-{band * _BAND}" if band else "0"


def _by_side(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    return _split(answers, lambda problem: str(Side(problem.position.turn)))


def _by_value(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    return _split(answers, lambda problem: VALUE_NAMES[problem.value or 0], VALUE_NAMES.values())


def _split(
    answers: Sequence[Answer], key_of: Callable[[Problem], Key], order: Iterable[Key] = ()
) -> dict[Key, list[Answer]]:
    """The answers under each key that has any, in `order` or else sorted."""
    parts = defaultdict(list)
    for answer in answers:
        parts[key_of(answer.problem)].append(answer)
    return {key: parts[key] for key in order or sorted(parts) if key in parts}
