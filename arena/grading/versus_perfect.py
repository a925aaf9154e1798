"""Whole games against perfect play, and the move at which each lost one went wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...agents.base import AgentLike
from ...agents.spec import resolve_rules
from ...env.game import Game, Side
from ...env.notation import format_position
from ...env.rules import Rules
from ...execution.executor import Executor
from ...solver.table import VALUE_NAMES, Table, open_table
from ..match.batch import PlayedGame
from ..match.openings import drawn_openings
from ..match.playing import play_match
from ..stats.rates import share_estimate
from .report import with_bounds
from .suites import label


def play_perfect(
    agent: AgentLike,
    *,
    games: int,
    opponent: str = "perfect",
    from_start: bool = False,
    side: Side | str | None = None,
    rules: Rules | str | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Play `perfect` or `hunter` from the drawn openings or the start, on `side` or else on each in turn.

    From the start, only the two players' seeded choices make one game differ from the next. A game that is
    replayed move for move adds no certainty to the intervals. Rules with no drawn openings get random ones.
    """
    rules = resolve_rules([agent], rules)
    table = open_table(rules=rules)
    openings = "none" if from_start else "drawn" if drawn_openings(rules) else "random"
    result = play_match(
        agent,
        opponent,
        games=games,
        rules=rules,
        seed=seed,
        side=side,
        openings=openings,
        executor=executor,
        on_round=lambda so_far: progress(len(so_far.played), games),
    )
    report: dict[str, Any] = {"games": games, "distinct_games": result.report()["distinct_games"]}
    report |= {"openings": openings, "start": VALUE_NAMES[table.values([rules.start])[0]]}
    for each in (Side.TIGER, Side.GOAT):
        own = [played for played in result.played if played.first_side == each]
        for name, holds in (
            ("lost", lambda played: played.score == 0),
            ("fell_short", partial(_fell_short, table)),
        ):
            share = share_estimate(sum(map(holds, own)) / len(own), len(set(own))) if own else None
            report |= with_bounds(f"{name}_as_{each}", share)
    return report | {"losses": [_loss(table, played) for played in result.played if played.score == 0]}


def _loss(table: Table, played: PlayedGame) -> dict[str, Any]:
    mistake = first_losing_move(table, played.game, played.first_side, played.opening_plies)
    moves = " ".join(map(str, played.game.moves))
    return {
        "side": str(played.first_side),
        "reason": played.reason,
        "first_losing_move": mistake,
        "moves": moves,
    }


def _fell_short(table: Table, played: PlayedGame) -> bool:
    """Whether the agent got less than the exact value of its opening. From a draw, that is a loss."""
    opening = played.game.positions[played.opening_plies]
    value = int(table.values([opening])[0])
    return 2 * played.score - 1 < (value if opening.turn == played.first_side else -value)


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
