"""Counting the leaves of the game tree, to check the move generator."""

import numpy as np

from ..support.compiled import kernel
from ..support.errors import InputError
from .game import Game, action_buffer, batch_games
from .kernels import advance, load, store
from .tables import Tables

MAX_DEPTH = 64


def perft(game: Game, depth: int) -> int:
    """The number of move sequences of `depth` plies from here. A game that ends earlier adds nothing."""
    if not 0 <= depth <= MAX_DEPTH:
        raise InputError(f"The depth must be from 0 to {MAX_DEPTH}, not {depth}.")
    if depth == 0:
        return 1
    if depth > 6:  # come back to Python now and then, so that Ctrl-C works
        return sum(perft(game.after(move), depth - 1) for move in game.legal_moves())
    batch = batch_games([game])
    rows = np.repeat(batch.positions, depth, axis=0)
    untried = np.zeros(depth, np.int64)
    return _count_leaves(game.rules.tables, rows, batch.history[0], game.ply, action_buffer(depth), untried)


@kernel
def _count_leaves(
    tables: Tables, rows: np.ndarray, history: np.ndarray, ply: int, actions: np.ndarray, untried: np.ndarray
) -> int:
    leaves = 0
    level = 0
    untried[0] = advance(tables, rows[0], history, ply, -1, actions[0])[1]
    while level >= 0:
        if level == len(rows) - 1 or untried[level] == 0:
            leaves += untried[level]
            level -= 1
            continue
        untried[level] -= 1
        action = int(actions[level, untried[level]])
        store(rows[level + 1], load(rows[level]))
        level += 1
        untried[level] = advance(tables, rows[level], history, ply + level, action, actions[level])[1]
    return leaves
