"""Grading an agent's moves and its value head against right answers. The solver's table is not needed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...agents.spec import resolve_rules
from ...env.game import Game
from ...env.kernels import Position
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...solver.table import OTHER_RULES, VALUE_NAMES, find_table, values_hold
from ...support.errors import InputError
from ..match.entrant import Entrant, PortableAgent
from .suites import GROUPS, Problem, read_suite, sample_suite, shipped_suite

_UNIT_POSITIONS = 250


class _Answer(NamedTuple):
    action: int
    value: int | None
    """The result that the value head finds most likely."""


def grade(
    agent: str,
    *,
    suite: str | Path | Sequence[Problem] | None = None,
    sample: int | None = None,
    rules: Rules | str | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """The share of a suite's positions in which an AGENT plays an optimal move, in all and by group.

    `value_accuracy` is the share of wins, of draws and of losses that its value head gets right, or None if
    it has none. `sample` grades a fixed, balanced part of the suite. The executor does not change the result.
    """
    entrant = Entrant.named(agent)
    rules = gradable_rules(str(entrant.spec), rules, shipped=suite is None)
    if sample is not None and sample < 1:
        raise InputError(f"A sample needs at least 1 position, not {sample}.")
    if isinstance(suite, str | Path):
        suite = read_suite(suite, rules)
    problems = shipped_suite() if suite is None else suite
    problems = problems if sample is None else sample_suite(problems, sample)
    critical = [problem for problem in problems if problem.optimal]
    others = [problem for problem in problems if not problem.optimal]
    pool = executor or Executor()
    portable = entrant.portable

    def ask(asked: list[Problem], search: bool) -> list[_Answer]:
        positions = [problem.position for problem in asked]
        firsts = range(0, len(positions), _UNIT_POSITIONS)
        parts = (((seed, first), positions[first : first + _UNIT_POSITIONS]) for first in firsts)
        answers: list[_Answer] = []
        for _, part in run_units(pool, partial(_answer, portable, rules, search), parts):
            answers += part
            if search:
                progress(len(answers), len(asked))
        return answers

    answers = ask(critical, search=True)
    optimal = [
        (problem.group, any(move.action == answer.action for move in problem.optimal))
        for problem, answer in zip(critical, answers, strict=True)
    ]
    if not answers or any(answer.value is not None for answer in answers):
        answers += ask(others, search=False)
    judged = [
        (VALUE_NAMES[problem.value], answer.value == problem.value)
        for problem, answer in zip(critical + others, answers, strict=False)
        if problem.value is not None and answer.value is not None
    ]
    if not optimal and not judged:
        raise InputError(f"The suite has nothing to grade {agent} on. Add positions in which a move can err.")
    return {
        "agent": agent,
        "positions": len(optimal),
        "optimal": sum(right for _, right in optimal) / len(optimal) if optimal else None,
        "by_group": _rates(optimal, GROUPS),
        "value_positions": len(judged),
        "value_accuracy": _rates(judged, VALUE_NAMES.values()) or None,
    }


def gradable_rules(agent: str, rules: Rules | str | None, shipped: bool = True) -> Rules:
    """The rules that the agent would play by, unless no right answers can be known for them."""
    rules = resolve_rules([agent], rules)
    if not values_hold(rules) and (shipped or not find_table(rules)):
        raise InputError(OTHER_RULES)
    return rules


def _rates(marks: list[tuple[str, bool]], names: Iterable[str]) -> dict[str, float]:
    """The share of right answers under each name that has any."""
    by_name = {name: [right for kind, right in marks if kind == name] for name in names}
    return {name: sum(rights) / len(rights) for name, rights in by_name.items() if rights}


def _answer(
    portable: PortableAgent, rules: Rules, search: bool, part: tuple[tuple[int, int], list[Position]]
) -> list[_Answer]:
    seed, positions = part
    if not search and portable.spec.path:  # a value head speaks before any search
        portable = replace(portable, spec=replace(portable.spec, options={"sims": 0}))
    agent = portable.load(rules, int(np.random.SeedSequence(seed).generate_state(1)[0]))
    return [
        _Answer(decision.move.action, None if decision.wdl is None else 1 - int(np.argmax(decision.wdl)))
        for decision in agent.decide([Game(position, rules=rules) for position in positions])
    ]
