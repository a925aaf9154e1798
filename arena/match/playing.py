"""A match between two agents."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from operator import call
from pathlib import Path

from ...agents.base import AgentLike
from ...agents.outside.python_host import fresh_hosts
from ...agents.spec import resolve_rules
from ...env.game import Side
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...support.errors import InputError
from ..stats.sprt import Sprt
from .batch import BATCH_GAMES, BOTH_SIDES, play_batch
from .entrant import Entrant, on_a_clock
from .openings import OpeningBook
from .result import MatchResult

MAX_GAMES = 200_000


@fresh_hosts()
def play_match(
    first: AgentLike,
    second: AgentLike,
    *,
    games: int = 100,
    rules: Rules | str | None = None,
    seed: int = 0,
    side: Side | str | None = None,
    openings: str | Path | None = None,
    executor: Executor | None = None,
    sprt: Sprt | None = None,
    on_round: Callable[[MatchResult], None] | None = None,
    move_time: int | None = None,
) -> MatchResult:
    """Play `games` games between two AGENTs, or fewer if `sprt` decides first.

    Each opening is played twice with sides swapped, unless `side` ("goat" or "tiger") fixes the first
    agent's. `openings` is "drawn", "sharp", "random", "none" or a file. `on_round` sees the result so far
    after each opening. `move_time` is the milliseconds for a move, for agents that can use a clock. The games
    of named agents do not depend on the executor; without one, they are played in this process.
    """
    sides = BOTH_SIDES if side is None else (Side.named(side),)
    rounds = count_rounds(games, len(sides))
    executor = executor or Executor()
    rules = resolve_rules([first, second], rules)
    entrants = [Entrant.named(agent, move_time).sent_to(executor) for agent in (first, second)]
    book = OpeningBook(openings, rules, seed)
    batches = (
        partial(play_batch, entrants, rules, [book[number] for number in numbers], sides, (seed, index))
        for index, numbers in enumerate(_split(rounds, BATCH_GAMES // len(sides)))
    )
    names = entrants[0].name, entrants[1].name
    is_timed = on_a_clock(entrants, move_time)
    result = MatchResult(*names, rules, seed, book.name, sides, games, sprt, move_time, is_timed)
    for _, played in run_units(executor, call, batches, ahead=2 if sprt else 8):
        for start in range(0, len(played), len(sides)):
            result.add_round(played[start : start + len(sides)])
            if on_round:
                on_round(result)
            if sprt and sprt.decision(result.evidence):
                return result
    return result


def count_rounds(games: int, games_per_round: int) -> int:
    if not 1 <= games <= MAX_GAMES:
        raise InputError(f"--games must be from {games_per_round} to {MAX_GAMES:,}, not {games}.")
    if games % games_per_round:
        raise InputError(f"Each opening is played from both sides, so --games must be even: try {games + 1}.")
    return games // games_per_round


def _split(rounds: int, most: int) -> list[range]:
    """An even number of nearly equal parts where there can be, so that two cores finish together."""
    parts = min(rounds, 2 * math.ceil(rounds / (2 * most)))
    return [range(*ends) for ends in pairwise(rounds * part // parts for part in range(parts + 1))]
