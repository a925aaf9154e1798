"""Sampling and making self-play's moves: the kernels that `play` and `compiled_play` share."""

from typing import NamedTuple

import numpy as np

from ...agents.search.nodes import Nodes
from ...env.game import action_buffer
from ...env.kernels import CAPTURED, IN_HAND, MOVE_LIMIT, ONGOING, TURN, GameBatch, advance, final_value
from ...env.tables import Tables
from ...support.compiled import kernel, subkernel
from ..context import Context


class PlayState(NamedTuple):
    """The settings that sample a shard's moves and cut off its games, and the state of each game."""

    uniforms: np.ndarray  # (games, max plies) float32: a uniform random number for each move
    sampled_plies: int
    epsilon: float
    power: float  # 1 / temperature, or 0 to play the search's own choice
    max_quiet_plies: int
    quiet_plies: np.ndarray  # (games,): in a row, without a placement or a capture
    endings: np.ndarray  # (games,)
    results: np.ndarray  # (games,): for the side that moved last
    scratch: np.ndarray

    @staticmethod
    def of(games: int, context: Context) -> "PlayState":
        settings = context.config.selfplay
        plies = min(settings.max_plies, context.rules.move_limit)
        is_gumbel = context.config.search.algorithm == "gumbel"  # its noise has drawn its choice already
        return PlayState(
            context.rng.random((games, plies), np.float32),
            plies if settings.sampled_plies is None else settings.sampled_plies,
            float(settings.epsilon),
            0.0 if is_gumbel else 1 / settings.temperature,
            settings.quiet_plies,
            quiet_plies=np.zeros(games, np.int64),
            endings=np.zeros(games, np.int64),
            results=np.zeros(games, np.int64),
            scratch=action_buffer(),
        )


@subkernel
def sample_move(state: PlayState, game: int, ply: int, policy: np.ndarray, choice: int) -> tuple[int, bool]:
    """Sample a move from `policy`, or with chance epsilon uniformly. Also returns if it was the latter."""
    uniform = state.uniforms[game, ply]
    if ply < state.sampled_plies and uniform < state.epsilon:
        return int(uniform / state.epsilon * len(policy)), True
    if ply >= state.sampled_plies or state.power == 0:
        return choice, False
    # Weighted reservoir sampling, which rescales the one random number after each move.
    uniform = (uniform - state.epsilon) / (1 - state.epsilon)
    move, total = choice, 0.0
    for index, chance in enumerate(policy):
        weight = (chance / policy[choice]) ** np.float32(state.power)
        if weight > 0:
            total += weight
            share = weight / total
            move, uniform = (
                (index, uniform / share) if uniform < share else (move, (uniform - share) / (1 - share))
            )
    return move, False


@subkernel
def make_move(tables: Tables, state: PlayState, game: int, games: GameBatch, row: int, action: int) -> None:
    """Play `action` in a game, which is that `row` of `games`. An action of -1 just begins its history."""
    position = games.positions[row]
    before = position[IN_HAND], position[CAPTURED]
    games.ply[row] += action >= 0
    ending = advance(tables, position, games.history[row], games.ply[row], action, state.scratch)[0]
    is_quiet = action >= 0 and before == (position[IN_HAND], position[CAPTURED])
    state.quiet_plies[game] = state.quiet_plies[game] + 1 if is_quiet else 0
    is_spent = state.quiet_plies[game] == state.max_quiet_plies or games.ply[row] == state.uniforms.shape[1]
    state.endings[game] = MOVE_LIMIT if ending == ONGOING and is_spent else ending
    state.results[game] = -final_value(ending, position[TURN])


@kernel
def sample_moves(
    state: PlayState, live: np.ndarray, ply: int, found: Nodes, moves: np.ndarray, is_random: np.ndarray
) -> None:
    first = 0
    for row, count in enumerate(found.move_counts):
        moves[row], is_random[row] = sample_move(
            state, live[row], ply, found.policy[first : first + count], found.choice[row]
        )
        first += count


@kernel
def make_moves(
    tables: Tables, state: PlayState, games: GameBatch, live: np.ndarray, actions: np.ndarray
) -> None:
    for row, game in enumerate(live):
        make_move(tables, state, game, games, game, actions[row] + 0)  # as int64
