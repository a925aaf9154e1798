"""Positions of a game as an agent and the table see them, with figures for each legal move."""

from collections.abc import Sequence

from ...agents.base import Decision
from ...arena.analysis import load_analyst
from ...env.board import Move
from ...env.game import Game, stages
from ...solver import find_table
from ...solver.table import VALUE_NAMES
from ...support.errors import InputError
from ..accuracy import exact_values
from .views import View, finite, move_view


def assess(game: Game, plies: Sequence[int], spec: str) -> list[View]:
    """A view of the position after each of `plies`. Values are for the side to move in it."""
    if not all(0 <= ply <= game.ply for ply in plies):
        raise InputError(f"This game has positions 0 to {game.ply}.")
    asked = [next(stages(game, ply)) for ply in plies]
    decisions = iter(load_analyst(spec, game.rules, 0).decide([each for each in asked if not each.outcome]))
    table = find_table(game.rules)
    views: list[View] = []
    for stage in asked:
        if stage.outcome:
            value = stage.outcome.value(stage.turn)
            views.append({"value": value, "exact": value if table else None, "line": [], "moves": []})
        else:
            exact = exact_values(stage, table) if table else {}
            played = game.moves[stage.ply] if stage.ply < game.ply else None
            views.append(_position_view(stage, next(decisions), exact, played))
    return views


def _position_view(stage: Game, decision: Decision, exact: dict[Move, int], played: Move | None) -> View:
    visits = decision.visits if decision.visits is not None and decision.visits.any() else None
    moves = [
        move_view(move)
        | {
            "policy": None if decision.policy is None else float(decision.policy[move.action]),
            "visits": None if visits is None else int(visits[move.action]),
            "value": None if decision.move_values is None else finite(decision.move_values.item(move.action)),
            "exact": exact.get(move),
        }
        for move in stage.legal_moves()
    ]
    moves.sort(
        key=lambda move: (move["name"] == decision.move.name, move["visits"], move["policy"], move["exact"]),
        reverse=True,
    )
    best, mistake = max(exact.values(), default=0), None
    if played and exact.get(played, best) < best:
        mistake = f"{played} turned a {VALUE_NAMES[best]} into a {VALUE_NAMES[exact[played]]}."
    return {
        "value": None if decision.value is None else float(decision.value),
        "exact": best if exact else None,
        "line": [move.name for move in decision.line or (decision.move,)],
        "moves": moves,
        "mistake": mistake,
    }
