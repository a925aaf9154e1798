"""Whole games against perfect play, and the move at which each lost one went wrong."""

from collections.abc import Callable
from typing import Any

from ...agents.spec import resolve_rules
from ...env.game import Game, Side
from ...env.notation import format_position
from ...env.rules import Rules
from ...execution.executor import Executor
from ...solver.table import Table, open_table
from ..match.playing import play_match
from .suites import label


def play_perfect(
    agent: str,
    *,
    games: int,
    from_start: bool = False,
    rules: Rules | str | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Play half of `games` on each side against `perfect`, from the drawn openings or from the start.

    From the start, only the seeded tie-breaks of the two players make one game differ from the next.
    """
    rules = resolve_rules([agent], rules)
    table = open_table(rules=rules)
    result = play_match(
        agent,
        "perfect",
        games=games,
        rules=rules,
        seed=seed,
        openings="none" if from_start else "drawn",
        executor=executor,
        on_round=lambda so_far: progress(len(so_far.played), games),
    )
    losses = [
        {
            "side": str(played.first_side),
            "reason": played.reason,
            "first_losing_move": first_losing_move(
                table, played.game, played.first_side, played.opening_plies
            ),
            "moves": " ".join(map(str, played.game.moves)),
        }
        for played in result.played
        if played.score == 0
    ]
    return {
        "games": games,
        "distinct_games": result.report()["distinct_games"],
        "lost_as_tiger": sum(loss["side"] == "tiger" for loss in losses) / (games // 2),
        "lost_as_goat": sum(loss["side"] == "goat" for loss in losses) / (games // 2),
        "losses": losses,
    }


def first_losing_move(table: Table, game: Game, side: Side, from_ply: int = 0) -> dict[str, Any] | None:
    """The first move of `side` from a position that was not lost to one that is. `ply` counts from 1."""
    positions = game.positions
    values = table.values(positions)
    for ply in range(from_ply, game.ply):
        position = positions[ply]
        if position.turn == side and values[ply] >= 0 and values[ply + 1] > 0:
            return {
                "ply": ply + 1,
                "position": format_position(position, game.rules),
                "move": str(game.moves[ply]),
                "optimal_moves": list(map(str, label(table, [position])[0].optimal)),
            }
    return None
