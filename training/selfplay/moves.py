"""Sampling and making self-play's moves: the kernels that `play` and `compiled_play` share."""

from typing import NamedTuple

import numpy as np

from ...agents.search.nodes import Nodes
from ...env.game import action_buffer
from ...env.kernels import CAPTURED, IN_HAND, MOVE_LIMIT, ONGOING, TURN, GameBatch, advance, final_value
from ...env.tables import Tables
from ...support.compiled import kernel, part
from ..context import Context


class Course(NamedTuple):
    """The settings that sample a shard's moves and cut off its games, and the state of each game."""

    luck: np.ndarray  # (games, max plies) float32: a uniform random number for each move
    sampled_plies: int
    epsilon: float
    power: float  # 1 / temperature, or 0 to play the search's own choice
    max_quiet_plies: int
    quiet_plies: np.ndarray  # (games,): in a row, without a placement or a capture
    endings: np.ndarray  # (games,)
    results: np.ndarray  # (games,): for the side that moved last
    scratch: np.ndarray

    @staticmethod
    def of(games: int, context: Context) -> "Course":
        settings = context.config.selfplay
        plies = min(settings.max_plies, context.rules.move_limit)
        is_gumbel = context.config.search.algorithm == "gumbel"  # its noise has drawn its choice already
        return Course(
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


@part
def draw_move(course: Course, game: int, ply: int, policy: np.ndarray, choice: int) -> tuple[int, bool]:
    """Sample a move from `policy`, or with chance epsilon uniformly. Also returns if it was the latter."""
    luck = course.luck[game, ply]
    if ply < course.sampled_plies and luck < course.epsilon:
        return int(luck / course.epsilon * len(policy)), True
    if ply >= course.sampled_plies or course.power == 0:
        return choice, False
    # Weighted reservoir sampling, which rescales the one random number after each move.
    luck = (luck - course.epsilon) / (1 - course.epsilon)
    move, total = choice, 0.0
    for index, chance in enumerate(policy):
        weight = (chance / policy[choice]) ** np.float32(course.power)
        if weight > 0:
            total += weight
            share = weight / total
            move, luck = (index, luck / share) if luck < share else (move, (luck - share) / (1 - share))
    return move, False


@part
def make_move(tables: Tables, course: Course, game: int, games: GameBatch, row: int, action: int) -> None:
    """Play `action` in a game, which is that `row` of `games`. An action of -1 just begins its history."""
    position = games.positions[row]
    before = position[IN_HAND], position[CAPTURED]
    games.ply[row] += action >= 0
    ending = advance(tables, position, games.history[row], games.ply[row], action, course.scratch)[0]
    is_quiet = action >= 0 and before == (position[IN_HAND], position[CAPTURED])
    course.quiet_plies[game] = course.quiet_plies[game] + 1 if is_quiet else 0
    is_spent = course.quiet_plies[game] == course.max_quiet_plies or games.ply[row] == course.luck.shape[1]
    course.endings[game] = MOVE_LIMIT if ending == ONGOING and is_spent else ending
    course.results[game] = -final_value(ending, position[TURN])


@kernel
def draw_moves(
    course: Course, live: np.ndarray, ply: int, found: Nodes, moves: np.ndarray, is_random: np.ndarray
) -> None:
    first = 0
    for row, count in enumerate(found.move_counts):
        moves[row], is_random[row] = draw_move(
            course, live[row], ply, found.policy[first : first + count], found.choice[row]
        )
        first += count


@kernel
def make_moves(
    tables: Tables, course: Course, games: GameBatch, live: np.ndarray, actions: np.ndarray
) -> None:
    for row, game in enumerate(live):
        make_move(tables, course, game, games, game, actions[row] + 0)  # as int64
