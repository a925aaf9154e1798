"""Where self-play's games begin. Games from the start alone are nearly all alike, and teach little."""

import numpy as np

from ...env.game import action_buffer
from ...env.kernels import GameBatch, advance, judge, load, play, store
from ...env.rules import Rules
from ...env.tables import Tables
from ...support.compiled import kernel
from ..config import SelfPlaySettings


def scattered_positions(rules: Rules, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 5) positions with the pieces anywhere. In half of them all goats have been placed."""
    board = rules.board
    tigers = len(board.tiger_starts)
    captured = rng.integers(rules.captures_to_win, size=count)
    in_hand = rng.integers(board.goats - captured) * rng.integers(2, size=count)
    in_hand = np.maximum(in_hand, board.goats - captured - (board.points - tigers))  # the rest must fit
    rank = rng.random((count, board.points)).argsort(axis=1)
    bits = 1 << np.arange(board.points)
    is_goat = (rank >= tigers) & (rank < tigers + (board.goats - captured - in_hand)[:, None])
    return np.stack(
        [(rank < tigers) @ bits, is_goat @ bits, in_hand, captured, rng.integers(2, size=count)], 1
    )


def start_games(
    rules: Rules, settings: SelfPlaySettings, replayed: np.ndarray, rng: np.random.Generator
) -> GameBatch:
    """A shard's unfinished games. The first begin from `replayed` positions."""
    count = settings.games
    positions = np.tile(np.array(rules.start, np.int64), (count, 1))
    positions[: len(replayed)] = replayed
    scattered = min(round(settings.random_starts * count), count - len(replayed))
    positions[count - scattered :] = scattered_positions(rules, scattered, rng)
    history = np.zeros((count, rules.move_limit + 1), np.int64)
    games = GameBatch(positions, history, np.zeros(count, np.int64))
    moves = rng.integers(settings.random_moves + 1, size=count)
    luck = rng.random((count, settings.random_moves))
    _wander(rules.tables, games, np.array(rules.start, np.int64), moves, luck, action_buffer())
    return games


@kernel
def _wander(
    tables: Tables,
    games: GameBatch,
    start: np.ndarray,
    moves: np.ndarray,
    luck: np.ndarray,
    legal: np.ndarray,
) -> None:
    """Make random moves that do not end the game, and that stay out of its history."""
    for game in range(len(moves)):
        row, history = games.positions[game], games.history[game]
        if judge(tables, load(row), history, 0, legal)[1] == 0:
            store(row, load(start))
        for move in range(moves[game]):
            count = judge(tables, load(row), history, 0, legal)[1]
            after = play(tables, load(row), legal[int(luck[game, move] * count)])
            if judge(tables, after, history, 0, legal)[1] > 0:
                store(row, after)
        advance(tables, row, history, 0, -1, legal)
