"""Playing a shard's games."""

from collections import Counter
from contextlib import closing, nullcontext

import numpy as np

from ...agents.inference.evaluators import make_evaluator, make_search, resolve_device
from ...agents.inference.patterns import PatternEvaluator
from ...agents.mlp_weights import Weights
from ...agents.search.base import Evaluator, Search
from ...agents.search.best_first import BestFirstSearch
from ...agents.search.nodes import Nodes
from ...arena.match.entrant import Entrant
from ...env.kernels import ONGOING, GameBatch
from ..context import Context
from .compiled_play import play_one_by_one
from .moves import PlayState, make_moves, sample_moves
from .opponents import AgentOpponent, LeagueOpponent, Opponent
from .trajectories import Trajectories


def play(
    weights: Weights, opponent: Entrant | Weights | None, positions: np.ndarray, context: Context
) -> tuple[Trajectories, Counter[str]]:
    """Play a game from each position with a network's `weights`. Also returns the games' totals."""
    config, rules, count = context.config, context.rules, len(positions)
    plies = min(config.selfplay.max_plies, rules.move_limit)

    def evaluator_of(weights: Weights) -> Evaluator:
        device = resolve_device(config.selfplay.device)
        return make_evaluator(rules, config.network, weights, device, config.search.precision)

    evaluator = evaluator_of(weights)
    if isinstance(evaluator, PatternEvaluator) and config.search.algorithm == "best-first" and not opponent:
        alone = BestFirstSearch(rules, config.search, evaluator, 1, plies)
        trajectories = play_one_by_one(alone, evaluator.network, positions, context)
        return trajectories, Counter(alone.counts | trajectories.counts())

    search = make_search(rules, config.search, evaluator, count, plies)
    other: Opponent | None = None
    if isinstance(opponent, Entrant):
        other = AgentOpponent(opponent, positions, context)
    elif opponent:
        other = LeagueOpponent(
            make_search(rules, config.search, evaluator_of(opponent), count, plies), count, context
        )
    with closing(other) if other else nullcontext():
        trajectories = play_side_by_side(search, positions, context, other)
    return trajectories, Counter(search.counts | trajectories.counts())


def play_side_by_side(
    search: Search, positions: np.ndarray, context: Context, opponent: Opponent | None = None
) -> Trajectories:
    """Play every game to its end or its cut-off, with one search of them all for each ply.

    An opponent's turns are searched too, since the network must value them in its own searches.
    """
    tables, count = context.rules.tables, len(positions)
    state = PlayState.of(count, context)
    games = GameBatch.allocate(count, context.rules.move_limit)
    games.positions[:] = positions
    live = np.arange(count)
    make_moves(tables, state, games, live, np.full(count, -1, np.int16))
    roots: list[Nodes] = []
    plies = []
    while len(live):
        ply = len(roots)
        # Gumbel's noise is what samples its move. PUCT's only widens the search, so it stays on throughout.
        is_noisy = ply < state.sampled_plies or search.settings.algorithm == "puct"
        noise = search.sample_noise(context.rng, len(live)) if is_noisy else None
        found = search.run(games, live, continued=ply > 0, noise=noise)
        move, is_random = np.empty_like(found.choice), np.empty(len(live), bool)
        sample_moves(state, live, ply, found, move, is_random)
        actions = found.actions[found.first_moves + move]
        by_opponent = np.zeros(len(live), bool)
        if opponent:
            by_opponent = opponent.take_turns(games, live, actions)
            move = (found.padded("actions", -1) == actions[:, None]).argmax(axis=1)
        roots.append(found)
        plies.append((live, move, is_random & ~by_opponent, by_opponent))
        make_moves(tables, state, games, live, actions)
        live = live[state.endings[live] == ONGOING]

    game, move, is_random, by_opponent = map(np.concatenate, zip(*plies, strict=True))
    by_game = np.argsort(game, kind="stable")
    return Trajectories(
        played=Nodes.join(roots).take(by_game),
        lengths=games.ply,
        move=move[by_game],
        is_random=is_random[by_game],
        by_opponent=by_opponent[by_game],
        inner=search.inner_nodes(),
        last_positions=games.positions,
        results=state.results,
        endings=state.endings,
    )
