"""Perfect play from the solver's table. Grades are measured against it, so its choices must not change."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..env.board import Move
from ..env.game import Game, Termination
from ..env.rules import STANDARD, Rules
from ..solver.folders import require_solvable, values_hold
from ..solver.table import Solution, Table, open_table
from ..support.errors import InputError
from .base import Decision, require_unfinished
from .minimax.agent import MinimaxAgent

TIE_BREAK_DEPTH = 4


class PerfectAgent:
    """Keeps the result, wins by the shortest way and loses by the longest.

    Among equal moves it plays the one that seeded alpha-beta likes best, which sets traps that a random
    choice would not. Distances are known only once all goats are placed; until then every move is progress.
    """

    def __init__(self, rules: Rules = STANDARD, seed: int = 0, table: Table | None = None) -> None:
        self._table = table or open_table(rules=rules)
        require_solved(self._table, rules)
        self._tie_break = MinimaxAgent(TIE_BREAK_DEPTH, seed=seed)

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        decisions = []
        for game, (value, equal) in zip(games, best_moves(self._table, games), strict=True):
            move = equal[0] if len(equal) == 1 else self._tie_break.choose(game, equal).move
            decisions.append(Decision(move, value=float(value), line=(move,)))
        return decisions


class BestMoves(NamedTuple):
    """A position's exact value, and its equally good best moves."""

    value: int
    moves: list[Move]


def best_moves(table: Table, games: Sequence[Game]) -> list[BestMoves]:
    """For each game, the moves that keep its result, and among those the soonest wins or latest losses."""
    require_unfinished(games)
    for game in games:
        require_solved(table, game.rules)
    return list(map(_best, games, table.solve_moves([game.position for game in games])))


def require_solved(table: Table, rules: Rules) -> None:
    """Raise `InputError` unless the table's values are right under these rules."""
    if not values_hold(rules, table.rules):
        require_solvable(rules)
        raise InputError("This agent's table is for other rules. Load the agent with the rules of the game.")


def _best(game: Game, solutions: dict[Move, Solution]) -> BestMoves:
    if game.position.in_hand == 0 and max(Counter(game.positions).values()) > 1:
        solutions = {move: _with_history(game, move, solution) for move, solution in solutions.items()}
    best = max(solutions.values(), key=_merit)
    equal = [move for move, solution in solutions.items() if _merit(solution) == _merit(best)]
    return BestMoves(best.value, equal)


def _merit(solution: Solution) -> tuple[int, int]:
    return solution.value, -solution.value * (solution.plies or 0)


def _with_history(game: Game, move: Move, solution: Solution) -> Solution:
    """A move's solution, changed to a draw if it repeats a position a third time or lets the loser do so.

    The shortest win never repeats, as its distance falls with each move. So this matters only in games taken
    over from another player, and in lost ones in which the winner has wasted moves.
    """
    if solution.value == 0:
        return solution
    after = game.after(move)
    ways = [after, *map(after.after, after.legal_moves())] if solution.value > 0 else [after]
    drawn = any(way.outcome and way.outcome.termination == Termination.REPETITION for way in ways)
    return Solution(0, None) if drawn else solution
