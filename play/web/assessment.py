"""Positions of a game as an agent and the table see them, with a figure for each legal move."""

from collections.abc import Sequence

from ...agents.base import Decision
from ...agents.random_agent import RandomAgent
from ...agents.spec import load_agent
from ...arena.analysis import analyze_game
from ...env.game import Game, stages
from ...solver import Table, find_table
from ...solver.table import VALUE_NAMES
from ...support.errors import InputError
from .views import View, move_view


def assess(game: Game, plies: Sequence[int], spec: str) -> list[View]:
    """A view of the position after each of `plies`. Values are for the side to move in it."""
    if not all(0 <= ply <= game.ply for ply in plies):
        raise InputError(f"This game has positions 0 to {game.ply}.")
    asked = [next(stages(game, ply)) for ply in plies]
    decisions = iter(load_agent(spec, game.rules).decide([stage for stage in asked if not stage.outcome]))
    table = find_table(game.rules)
    views: list[View] = []
    for stage in asked:
        if stage.outcome:
            value = stage.outcome.value(stage.turn)
            views.append({"value": value, "exact": value if table else None, "line": [], "moves": []})
        else:
            views.append(_position_view(stage, next(decisions), table, game))
    return views


def _position_view(stage: Game, decision: Decision, table: Table | None, game: Game) -> View:
    exact = table.move_values(stage.position) if table else {}
    visits = decision.visits if decision.visits is not None and decision.visits.any() else None
    moves = [
        move_view(move)
        | {
            "policy": None if decision.policy is None else float(decision.policy[move.action]),
            "visits": None if visits is None else int(visits[move.action]),
            "exact": exact.get(move),
        }
        for move in stage.legal_moves()
    ]
    moves.sort(
        key=lambda move: (move["name"] == decision.move.name, move["visits"], move["policy"], move["exact"]),
        reverse=True,
    )
    return {
        "value": None if decision.value is None else float(decision.value),
        "exact": max(exact.values(), default=None),
        "line": [move.name for move in decision.line or (decision.move,)],
        "moves": moves,
        "mistake": _mistake(game, stage.ply, table) if table and stage.ply < game.ply else None,
    }


def _mistake(game: Game, ply: int, table: Table) -> str | None:
    """What the move made after `ply` plies threw away, as `baghzero analyze` judges it."""
    (entry,) = analyze_game(game, RandomAgent(0), table, ply, ply + 1)  # only the table's verdict is used
    before, after = entry.exact_before or 0, entry.exact_after or 0
    if after >= before:
        return None
    return f"{entry.move} turned a {VALUE_NAMES[before]} into a {VALUE_NAMES[after]}."
