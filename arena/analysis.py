"""What an agent thinks of a game's moves or of a suite's positions, and what the solution knows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ..agents.base import Agent, Decision
from ..agents.spec import load_agent, parse_spec, resolve_rules
from ..env.board import Move
from ..env.game import Game, Side, Termination, stages
from ..env.rules import Rules
from ..solver.table import VALUE_NAMES, Table
from .grading.suites import Problem
from .records.record import move_number

BATCH_SIZE = 64


@dataclass(frozen=True)
class MoveAnalysis:
    """One move. Every value is for the side that made it, from -1 (a loss) to 1 (a win)."""

    ply: int
    """How many plies came before it."""
    number: int
    side: Side
    position: str
    """The position in which it was made."""
    move: Move
    decision: Decision
    """The agent's own choice in that position, with its value and best line."""
    value_after: float | None
    """The agent's value once the move is made, or the game's outcome if it ended there."""
    exact_before: int | None = None
    exact_after: int | None = None
    optimal_moves: tuple[Move, ...] = ()

    @property
    def changed_result(self) -> bool | None:
        """None without the table."""
        return None if self.exact_before is None else self.exact_before != self.exact_after

    def report(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return {
            "ply": self.ply,
            "number": self.number,
            "side": str(self.side),
            "position": self.position,
            "move": self.move.name,
            "value": _plain(self.decision.value),
            "value_after": self.value_after,
            "best_move": self.decision.move.name,
            "best_line": [move.name for move in self.decision.line or (self.decision.move,)],
            "exact_before": _named(self.exact_before),
            "exact_after": _named(self.exact_after),
            "changed_result": self.changed_result,
            "optimal_moves": None if self.exact_before is None else [m.name for m in self.optimal_moves],
        }


@dataclass(frozen=True)
class _WithoutHistory:
    """Shows an agent each position alone, under its own rules."""

    agent: Agent
    rules: Rules

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        return self.agent.decide([Game(game.position, rules=self.rules) for game in games])


def load_analyst(spec: str, rules: Rules, seed: int) -> Agent:
    """`load_agent`, except that a network also takes games that played on past its repetition rule."""
    own = resolve_rules([spec], None)
    played_on = own.repetition == "threefold" and replace(own, repetition="allowed").same_game(rules)
    if played_on and parse_spec(spec).is_network:
        return _WithoutHistory(load_agent(spec, own, seed), own)
    return load_agent(spec, rules, seed)


def analyze_game(
    game: Game, agent: Agent, table: Table | None = None, start: int = 0, stop: int | None = None
) -> list[MoveAnalysis]:
    """An entry for each of `game.moves[start:stop]`. `table` is from `solver.find_table`."""
    plies = range(game.ply)[start:stop]
    analyses = []
    for first in range(plies.start, plies.stop, BATCH_SIZE):
        moves = game.moves[first : min(first + BATCH_SIZE, plies.stop)]
        batch = list(islice(stages(game, first), len(moves) + 1))
        decisions = agent.decide([stage for stage in batch if not stage.outcome])
        values = [decision.value for decision in decisions]
        if outcome := batch[-1].outcome:
            values.append(outcome.value(batch[-1].turn))
        for stage, move, decision, reply in zip(batch, moves, decisions, values[1:], strict=False):
            after = None if reply is None else 0.0 - float(reply)  # plain negation would give -0.0
            number = move_number(game, stage.ply)
            entry = MoveAnalysis(stage.ply, number, stage.turn, str(stage), move, decision, after)
            analyses.append(entry if table is None else _with_exact_values(entry, stage, table))
    return analyses


def _with_exact_values(entry: MoveAnalysis, stage: Game, table: Table) -> MoveAnalysis:
    values = table.move_values(stage.position)
    before = max(values.values())
    # The table knows no history, so the move that ends a game by repetition is corrected here.
    outcome = stage.after(entry.move).outcome
    if outcome and outcome.termination == Termination.REPETITION:
        values[entry.move] = 0
    optimal = tuple(move for move, value in values.items() if value == max(values.values()))
    return replace(entry, exact_before=before, exact_after=values[entry.move], optimal_moves=optimal)


def analyze_problem(problem: Problem, rules: Rules, agent: Agent, table: Table | None) -> dict[str, Any]:
    """The agent's and the exact value of each move in a suite's position, with the agent's choice first."""
    game = Game(problem.position, rules=rules)
    (decision,) = agent.decide([game])
    values = {} if decision.value is None else {decision.move: decision.value}
    if (tried := decision.move_values) is not None:
        values |= {
            move: tried[move.action] for move in game.legal_moves() if not math.isnan(tried[move.action])
        }
    exact: Mapping[Move, Any] = (
        table.move_values(game.position) if table else dict.fromkeys(problem.optimal, problem.value)
    )
    moves = sorted(game.legal_moves(), key=lambda move: (move != decision.move, -values.get(move, -2)))
    return {
        "position": str(game),
        "played": problem.played or None,
        "best_move": decision.move.name,
        "value": _plain(decision.value),
        "exact": _named(max(exact.values()) if table else problem.value),
        "optimal_moves": [move.name for move in problem.optimal],
        "moves": [
            {"move": move.name, "value": _plain(values.get(move)), "exact": _named(exact.get(move))}
            for move in moves
        ],
    }


def _plain(value: float | None) -> float | None:
    return None if value is None else float(value)


def _named(value: int | None) -> str | None:
    return None if value is None else VALUE_NAMES[value]
