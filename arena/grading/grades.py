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
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...solver.folders import values_hold
from ...solver.table import open_table
from ...support.errors import InputError, suggestion
from ...support.files import write_atomically
from ...support.outputs import check_output
from ...support.reporting import check_plot_name
from ..match.entrant import Entrant
from ..match.playing import count_rounds
from .clusters import with_games
from .fresh import draw_suite, stand_in_suite
from .report import Answer
from .result import OPPONENTS, STARTS, Grade
from .suites import Problem, final_suite, format_suite, read_suite, sample_suite, shipped_suite
from .versus_perfect import play_perfect

GAMES = 100
_UNIT_POSITIONS = 250


def grade(
    agent: AgentLike,
    *,
    suite: str | Path | Sequence[Problem] | None = None,
    fresh: int | None = None,
    sample: int | None = None,
    side: Side | str | None = None,
    against: AgentLike | None = None,
    games: int | None = None,
    opponent: str | None = None,
    save_suite: str | Path | None = None,
    mistakes: str | Path | None = None,
    plot: str | Path | None = None,
    force: bool = False,
    rules: Rules | str | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[int, int, str], None] = lambda done, total, unit: None,
) -> Grade:
    """Grade an AGENT against perfect play. The arguments are the flags of `baghzero grade`: see grading.md.

    Games are played only if `games` or `opponent` asks for them. The executor does not change the result.
    """
    if fresh is not None and suite is not None:
        raise InputError("--suite and --fresh each give the positions. Keep one.")
    if save_suite and fresh is None:
        raise InputError("--save-suite saves a fresh suite. Add --fresh N.")
    opponent = opponent and opponent.lower()
    if opponent not in (None, *OPPONENTS):
        raise InputError(f"Unknown opponent {opponent!r}. {suggestion(str(opponent), OPPONENTS)}")
    _check_outputs([save_suite, mistakes, plot], force, inputs=[agent, against, suite, rules])
    if plot:
        check_plot_name(Path(plot))
    names = agent_name(agent), None if against is None else agent_name(against)
    agent, against = _pinned(agent), against and _pinned(against)
    rules = resolve_rules([agent], rules)
    resolve_rules([against or agent], rules)
    games = (GAMES if opponent else 0) if games is None else games
    if games:
        count_rounds(games, 2 if side is None else 1)
        open_table(rules=rules)

    def stage(unit: str) -> dict[str, Any]:
        shared = {"rules": rules, "seed": seed, "executor": executor}
        return shared | {"progress": lambda done, total: progress(done, total, unit)}

    problems = open_suite(suite, rules) if fresh is None else draw_suite(fresh, **stage("positions drawn"))
    if save_suite:
        write_atomically(Path(save_suite), format_suite(problems, rules))
    if side is not None:
        problems = [problem for problem in problems if problem.position.turn == Side.named(side)]
    problems = problems if sample is None else sample_suite(problems, sample)
    critical = [problem for problem in problems if problem.optimal]
    if not critical and (against or mistakes or plot):
        raise InputError("--against, --mistakes and --plot are about moves, and this suite lists none.")

    answers = answer_suite(agent, problems, **stage("positions"))
    if mistakes:
        wrong = [answer for answer in answers if answer.problem.optimal and not answer.is_optimal]
        listed = [each.problem._replace(played=each.move.name) for each in wrong]
        write_atomically(Path(mistakes), format_suite(listed, rules))
    for index, other in enumerate(answer_suite(against, critical, **stage("positions")) if against else ()):
        answers[index] = answers[index]._replace(other_is_optimal=other.is_optimal)
    result = Grade(*names, answers)
    if plot:
        result.plot(plot)
    for name in [opponent] if opponent else OPPONENTS:
        play = partial(play_perfect, agent, opponent=name, side=side, **stage(f"games against {name}"))
        for start in STARTS if games else ():
            result.add_match(name, start, play(games=games, from_start=start == "from_start"))
    return result


def _check_outputs(outputs: list[str | Path | None], force: bool, inputs: list[object]) -> None:
    paths = [Path(output) for output in outputs if output]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--save-suite, --mistakes and --plot each need a file of their own.")
    for path in paths:
        check_output(path, force, [each for each in inputs if isinstance(each, str | Path)])


def _pinned(agent: AgentLike) -> AgentLike:
    """The agent, with a run in progress held to its present checkpoint."""
    spec = Entrant.named(agent).spec
    return str(spec) if spec.path else agent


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
    executor = executor or Executor()
    entrant = Entrant.named(agent).sent_to(executor)
    answers: list[Answer] = []

    def ask(player: Entrant, asked: list[Problem]) -> None:
        total, firsts = len(answers) + len(asked), range(0, len(asked), _UNIT_POSITIONS)
        parts = (((seed, first), asked[first : first + _UNIT_POSITIONS]) for first in firsts)
        for _, part in run_units(executor, partial(_answer_part, player, rules), parts):
            answers.extend(part)
            progress(len(answers), total)

    ask(entrant, [problem for problem in problems if problem.optimal])
    if not answers or any(answer.value is not None for answer in answers):
        if entrant.spec.path:  # a value head speaks before any search
            entrant = replace(entrant, spec=replace(entrant.spec, options={"sims": 0}))
        ask(entrant, [problem for problem in problems if not problem.optimal])
    if not any(answer.problem.optimal or answer.value is not None for answer in answers):
        raise InputError(
            f"The suite has nothing to grade {entrant.name} on. Add positions in which a move can err."
        )
    return answers


def _answer_part(player: Entrant, rules: Rules, part: tuple[Any, list[Problem]]) -> list[Answer]:
    seed, problems = part
    agent = player.load(rules, int(np.random.SeedSequence(seed).generate_state(1)[0]))
    decisions = agent.decide([Game(problem.position, rules=rules) for problem in problems])
    return [_answer(problem, decision) for problem, decision in zip(problems, decisions, strict=True)]


def _answer(problem: Problem, decision: Decision) -> Answer:
    """The decision in plain numbers: a user's agent may give arrays, or a value beyond 1."""
    if decision.wdl is not None:
        wdl = tuple(map(float, decision.wdl))
        return Answer(problem, decision.move, wdl, wdl[0] - wdl[2])
    if decision.value is None or math.isnan(decision.value):
        return Answer(problem, decision.move)
    return Answer(problem, decision.move, value=max(-1.0, min(float(decision.value), 1.0)))
