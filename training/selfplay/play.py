"""Playing a shard's games side by side, with one search for each ply."""

from collections import Counter

import numpy as np

from ...agents.inference.evaluators import make_evaluator, make_search, resolve_device
from ...agents.mlp_weights import Weights
from ...agents.search.base import Search
from ...agents.search.nodes import Nodes
from ...arena.match.entrant import PortableAgent
from ...env.game import action_buffer
from ...env.kernels import CAPTURED, IN_HAND, MOVE_LIMIT, ONGOING, TURN, GameBatch, advance, final_value
from ...env.tables import Tables
from ...support.compiled import kernel
from ..context import Context
from .opponents import AgentOpponent, LeagueOpponent, Opponent
from .trajectories import Trajectories


def play(
    weights: Weights, opponent: PortableAgent | Weights | None, positions: np.ndarray, context: Context
) -> tuple[Trajectories, Counter[str]]:
    """Play a game from each position with a network's `weights`. Also returns totals of the work and results."""
    config, rules, count = context.config, context.rules, len(positions)

    def search_with(weights: Weights) -> Search:
        device = resolve_device(config.selfplay.device)
        evaluator = make_evaluator(rules, config.network, weights, device, config.search.precision)
        return make_search(rules, config.search, evaluator, count, min(config.selfplay.max_plies, rules.move_limit))

    search = search_with(weights)
    other: Opponent | None = None
    if isinstance(opponent, PortableAgent):
        other = AgentOpponent(opponent, positions, context)
    elif opponent:
        other = LeagueOpponent(search_with(opponent), count, context)
    try:
        trajectories = play_games(search, positions, context, other)
    finally:
        if other:
            other.close()
    return trajectories, Counter(search.counts | trajectories.counts())


def play_games(
    search: Search, positions: np.ndarray, context: Context, opponent: Opponent | None = None
) -> Trajectories:
    """Play every game to its end, or until it is cut off.

    An opponent's turns are searched too, since the network must value them in its own searches.
    """
    settings, tables, count = context.config.selfplay, context.rules.tables, len(positions)
    history = np.zeros((count, context.rules.move_limit + 1), np.int64)
    games = GameBatch(positions.astype(np.int64), history, np.zeros(count, np.int64))
    endings, results, quiet_plies = np.zeros((3, count), np.int64)
    live, scratch = np.arange(count), action_buffer()
    _advance(tables, games, live, np.full(count, -1, np.int16), endings, results, quiet_plies, scratch)
    roots, plies = [], []
    for ply in range(settings.max_plies):
        found, move, is_random = _choose_moves(search, games, live, ply, context)
        actions = found.actions[found.first_moves + move]
        by_opponent = np.zeros(len(live), bool)
        if opponent:
            by_opponent = opponent.take_turns(games, live, actions)
            move = (found.padded("actions", -1) == actions[:, None]).argmax(axis=1)
        roots.append(found)
        plies.append((live, move, is_random & ~by_opponent, by_opponent))

        _advance(tables, games, live, actions, endings, results, quiet_plies, scratch)
        live = live[(endings[live] == ONGOING) & (quiet_plies[live] < settings.quiet_plies)]
        if len(live) == 0:
            break
    endings[endings == ONGOING] = MOVE_LIMIT
    game, move, is_random, by_opponent = map(np.concatenate, zip(*plies, strict=True))
    return Trajectories(
        played=Nodes.join(roots),
        game=game,
        following=_following_rows([live for live, *_ in plies]),
        move=move,
        is_random=is_random,
        by_opponent=by_opponent,
        inner=search.inner_nodes(),
        last_positions=games.positions,
        results=results,
        endings=endings,
    )


def _choose_moves(
    search: Search, games: GameBatch, live: np.ndarray, ply: int, context: Context
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    """Search the live games. Returns what was found, each one's move, and whether that is a random one."""
    settings, rng = context.config.selfplay, context.rng
    explores = settings.sampled_plies is None or ply < settings.sampled_plies
    # Gumbel's noise is what samples its move. PUCT's only widens the search, so it stays on throughout.
    is_gumbel = search.settings.algorithm == "gumbel"
    noise = search.draw_noise(rng, len(live)) if explores or not is_gumbel else None
    found = search.run(games, live, continued=ply > 0, noise=noise)
    move = found.sample(settings.temperature, rng) if explores and not is_gumbel else found.choice
    is_random = rng.random(len(live)) < settings.epsilon * explores
    return found, np.where(is_random, rng.integers(found.move_counts), move), is_random


def _following_rows(live_by_ply: list[np.ndarray]) -> np.ndarray:
    """For each row, the row of the same game at the next ply, or -1."""
    next_rows = np.full(len(live_by_ply[0]), -1)
    end = sum(map(len, live_by_ply))
    following = np.empty(end, np.int64)
    for live in reversed(live_by_ply):
        start = end - len(live)
        following[start:end] = next_rows[live]
        next_rows[live] = np.arange(start, end)
        end = start
    return following


@kernel
def _advance(
    tables: Tables,
    games: GameBatch,
    live: np.ndarray,
    actions: np.ndarray,
    endings: np.ndarray,
    results: np.ndarray,
    quiet_plies: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Play an action in each live game, or with -1 just begin it. A quiet ply neither places nor captures."""
    for index, game in enumerate(live):
        position, has_moved = games.positions[game], actions[index] >= 0
        before = position[IN_HAND], position[CAPTURED]
        games.ply[game] += has_moved
        endings[game] = advance(tables, position, games.history[game], games.ply[game], int(actions[index]), scratch)[0]
        results[game] = -final_value(endings[game], position[TURN])
        is_quiet = has_moved and before == (position[IN_HAND], position[CAPTURED])
        quiet_plies[game] = quiet_plies[game] + 1 if is_quiet else 0
