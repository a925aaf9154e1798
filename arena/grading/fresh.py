"""Drawing a new suite from games, and labelling it from the solver's table."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

from ...agents.minimax.agent import MinimaxAgent
from ...env.game import Game
from ...env.kernels import Position, canonical
from ...env.rules import STANDARD, Rules
from ...execution.executor import Executor, run_units
from ...solver.folders import values_hold
from ...solver.table import VALUE_NAMES, open_table
from ...support.errors import InputError
from .suites import GROUPS, Problem, final_suite, label, sample_suite

MAX_SIZE = 100_000
SHIPPED_SEED = 2**32  # beyond what --seed takes, so that no fresh suite comes from the same games
_STAND_IN_SIZE = 1000
_GAMES_PER_UNIT = 256
_PLIES = 70
_RANDOM_MOVES = 0.05
_PER_GAME_AND_KIND = 5  # positions of one game are much alike
_PATIENCE = 3  # units in a row that add nothing


def draw_suite(
    size: int,
    *,
    seed: int = 0,
    rules: Rules = STANDARD,
    avoid: Iterable[Problem] | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Problem]:
    """`size` critical positions, even over the groups, and a quarter as many lost ones for a value head.

    All are distinct under symmetry, from each other and from `avoid`. By default that is the final suite, so
    that nothing is tuned on it unawares. They depend on the seed, and not on the executor.
    """
    if not len(GROUPS) <= size <= MAX_SIZE:
        raise InputError(f"A fresh suite needs {len(GROUPS)} to {MAX_SIZE:,} positions, not {size}.")
    open_table(rules=rules)
    if avoid is None:
        avoid = final_suite() if values_hold(rules) else ()
    taken = {canonical(rules.tables, problem.position)[0] for problem in avoid}
    wanted = {group: len(range(first, size, len(GROUPS))) for first, group in enumerate(GROUPS)}
    wanted[VALUE_NAMES[-1]] = size // 4
    total = sum(wanted.values())
    chosen: list[Problem] = []
    idle = 0
    units = run_units(executor or Executor(), partial(_play_unit, rules, seed), count(), ahead=2)
    while len(chosen) < total:
        idle += 1
        if idle > _PATIENCE:
            raise InputError(f"The games gave only {len(chosen)} of {total} positions. Ask for fewer.")
        _, problems = next(units)
        for problem in problems:
            if wanted[_kind(problem)] and (key := canonical(rules.tables, problem.position)[0]) not in taken:
                wanted[_kind(problem)] -= 1
                taken.add(key)
                chosen.append(problem)
                idle = 0
        progress(len(chosen), total)
    return sorted(chosen, key=lambda problem: (problem.game, -problem.position.in_hand))


def stand_in_suite(rules: Rules) -> tuple[Problem, ...]:
    """The default suite of rules that have none shipped. A small game may not fill it, or every group."""
    problems = _play_unit(rules, SHIPPED_SEED, 0)
    distinct = {canonical(rules.tables, problem.position)[0]: problem for problem in problems}
    return tuple(sample_suite(list(distinct.values()), _STAND_IN_SIZE))


def _kind(problem: Problem) -> str:
    return problem.group if problem.optimal else VALUE_NAMES[-1]


def _play_unit(rules: Rules, seed: int, number: int) -> list[Problem]:
    """Games between minimax agents of depth 1 to 4. Every second game keeps to optimal moves.

    They advance together, so that one read of the table's blocks serves many games.
    """
    table = open_table(rules=rules)
    chance = random.Random(f"{seed} {number}")
    agents = [MinimaxAgent(depth, seed=chance.getrandbits(32)) for depth in (1, 2, 3, 4)]
    games = [Game(rules=rules) for _ in range(_GAMES_PER_UNIT)]
    by_side = [chance.choices(agents, k=2) for _ in games]
    seen: dict[tuple[int, str], dict[Position, Problem]] = defaultdict(dict)
    for _ in range(_PLIES):
        live = {index: game for index, game in enumerate(games) if not game.outcome}
        problems = label(table, [game.position for game in live.values()])
        for (index, game), problem in zip(live.items(), problems, strict=True):
            if problem.optimal or problem.value == -1:
                seen[index, _kind(problem)][problem.position] = problem
            moves = (index % 2 and problem.optimal) or game.legal_moves()
            if len(moves) == 1 or chance.random() < _RANDOM_MOVES:
                game.play(chance.choice(moves))
            else:
                game.play(by_side[index][game.turn].choose(game, moves).move)
    kept = [
        problem._replace(game=number * _GAMES_PER_UNIT + index)
        for (index, _), found in seen.items()
        for problem in chance.sample(list(found.values()), min(len(found), _PER_GAME_AND_KIND))
    ]
    chance.shuffle(kept)  # so that a small suite draws on many games
    return kept
