"""Grading an agent's moves and values against right answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...agents.base import AgentLike, Decision
from ...agents.spec import agent_name, resolve_rules
from ...env.game import Game, Side
from ...env.kernels import Position
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...solver.folders import values_hold
from ...solver.table import open_table
from ...support.errors import InputError
from ..match.entrant import Entrant
from .clusters import with_games
from .fresh import stand_in_suite
from .report import Answer, report_answers
from .suites import Problem, final_suite, has_shipped_suite, read_suite, sample_suite, shipped_suite

_UNIT_POSITIONS = 250


def grade(
    agent: AgentLike,
    *,
    suite: str | Path | Sequence[Problem] | None = None,
    sample: int | None = None,
    side: Side | str | None = None,
    rules: Rules | str | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """What `baghzero grade --json` says of an AGENT's moves and values: see docs/grading.md.

    `suite` is a file, "final" or problems. `side` keeps the positions with "goat" or "tiger" to move, and
    `sample` a fixed, balanced part of them. The executor does not change the result.
    """
    rules = gradable_rules(agent, rules)
    problems = select_problems(open_suite(suite, rules), side, sample)
    answers = answer_suite(agent, problems, rules=rules, seed=seed, executor=executor, progress=progress)
    return {"agent": agent_name(agent), **report_answers(answers)}


def select_problems(
    problems: Sequence[Problem], side: Side | str | None, sample: int | None
) -> list[Problem]:
    """Those with `side` to move, and of them a sample of that size. None keeps all."""
    turns = tuple(Side) if side is None else (Side.named(side),)
    chosen = [problem for problem in problems if problem.position.turn in turns]
    return chosen if sample is None else sample_suite(chosen, sample)


def answer_suite(
    agent: AgentLike,
    problems: Sequence[Problem],
    *,
    rules: Rules,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Answer]:
    """The answers to the critical positions, in order, and then to the others if the agent gives values."""
    portable = Entrant.named(agent).sent_to(executor or Executor())

    def ask(asked: list[Problem], search: bool) -> list[Answer]:
        positions = [problem.position for problem in asked]
        firsts = range(0, len(positions), _UNIT_POSITIONS)
        parts = (((seed, first), positions[first : first + _UNIT_POSITIONS]) for first in firsts)
        decisions: list[Decision] = []
        for _, part in run_units(executor or Executor(), partial(_decide, portable, rules, search), parts):
            decisions += part
            if search:
                progress(len(decisions), len(asked))
        pairs = zip(asked, decisions, strict=True)
        return [Answer(problem, each.move, each.wdl, each.value) for problem, each in pairs]

    answers = ask([problem for problem in problems if problem.optimal], search=True)
    if not answers or any(answer.has_value for answer in answers):
        answers += ask([problem for problem in problems if not problem.optimal], search=False)
    if not any(answer.problem.optimal or answer.has_value for answer in answers):
        raise InputError(
            f"The suite has nothing to grade {portable.name} on. Add positions in which a move can err."
        )
    return answers


def gradable_rules(agent: AgentLike, rules: Rules | str | None) -> Rules:
    """The rules that the agent would play by, unless no right answers are known for them."""
    rules = resolve_rules([agent], rules)
    if not has_shipped_suite(rules):
        open_table(rules=rules)
    return rules


def open_suite(suite: str | Path | Sequence[Problem] | None, rules: Rules) -> Sequence[Problem]:
    """The problems of the default suite, of "final", of a file, or those given. Each has its `game`."""
    if suite is None:
        return _default_suite(rules)
    if isinstance(suite, str) and suite.lower() == "final":
        if not values_hold(rules):
            raise InputError("The final suite is for the standard rules. Use --fresh N with a new --seed.")
        return final_suite()
    return with_games(read_suite(suite, rules) if isinstance(suite, str | Path) else suite)


@cache
def _default_suite(rules: Rules) -> tuple[Problem, ...]:
    return tuple(with_games(shipped_suite(rules) or stand_in_suite(rules)))


def _decide(
    portable: Entrant, rules: Rules, search: bool, part: tuple[tuple[int, int], list[Position]]
) -> list[Decision]:
    seed, positions = part
    if not search and portable.spec.path:  # a value head speaks before any search
        portable = replace(portable, spec=replace(portable.spec, options={"sims": 0}))
    agent = portable.load(rules, int(np.random.SeedSequence(seed).generate_state(1)[0]))
    return list(map(_graded_part, agent.decide([Game(position, rules=rules) for position in positions])))


def _graded_part(decision: Decision) -> Decision:
    """Only what a grade needs, as plain numbers: a user's agent may give arrays, or a value beyond 1."""
    if decision.wdl is not None:
        win, draw, loss = map(float, decision.wdl)
        return Decision(decision.move, wdl=(win, draw, loss))
    if decision.value is None or math.isnan(decision.value):
        return Decision(decision.move)
    return Decision(decision.move, value=max(-1.0, min(float(decision.value), 1.0)))
