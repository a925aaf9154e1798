"""Self-play of a pattern network in one kernel, a whole game at a time.

It plays the same games as `play_side_by_side`, faster: a game's positions read nearly the same rows of
the tables, and its graph is small, so both stay in the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from ...agents.inference.patterns import CompiledNetwork, run_best_first
from ...agents.search.best_first import BestFirstSearch
from ...agents.search.expansion import describe_node, find_roots
from ...agents.search.memory import ENDLESS, Forest, Leaves, max_moves
from ...agents.search.nodes import Nodes
from ...env.kernels import ONGOING, GameBatch, load, store
from ...support.compiled import kernel
from ..context import Context
from .moves import PlayState, make_move, sample_move
from .trajectories import Trajectories


class _Record(NamedTuple):
    """The buffers in which the kernel writes the fields of `Trajectories`."""

    played: Nodes
    inner: Nodes
    lengths: np.ndarray
    move: np.ndarray
    is_random: np.ndarray
    positions: np.ndarray  # each game's first, and afterwards its last


def play_one_by_one(
    search: BestFirstSearch, network: CompiledNetwork, positions: np.ndarray, context: Context
) -> Trajectories:
    state = PlayState.of(len(positions), context)
    plies, moves = state.uniforms.size, max_moves(context.rules)
    nodes = plies * search.settings.sims
    record = _Record(
        played=Nodes.allocate(plies, plies * moves),
        inner=Nodes.allocate(nodes, nodes * moves),
        lengths=np.zeros(len(positions), np.int64),
        move=np.empty(plies, np.int64),
        is_random=np.empty(plies, bool),
        positions=positions.astype(np.int64),
    )
    game = GameBatch.allocate(1, context.rules.move_limit)
    search.forest.control["pause_at"] = search.settings.sims
    inner = _play(
        network, search.forest, search.leaves, search.is_inner, game, state, record, np.zeros(1, bool)
    )
    played = record.lengths.sum()
    return Trajectories(
        played=record.played.first(played),
        lengths=record.lengths,
        move=record.move[:played],
        is_random=record.is_random[:played],
        by_opponent=np.zeros(played, bool),
        inner=record.inner.first(inner),
        last_positions=record.positions,
        results=state.results,
        endings=state.endings,
    )


@kernel
def _play(
    network: CompiledNetwork,
    forest: Forest,
    leaves: Leaves,
    is_inner: np.ndarray,
    board: GameBatch,
    state: PlayState,
    record: _Record,
    continued: np.ndarray,
) -> int:
    """Play each game in turn on `board`, a batch of one game. Returns the count of inner nodes."""
    tables, graph, played = forest.tables[0], forest.graphs[0], record.played
    row = first_move = inner_row = first_inner_move = 0
    for game in range(len(record.lengths)):
        graph.next_node, graph.next_edge = ENDLESS + 1, 0
        store(board.positions[0], load(record.positions[game]))
        board.ply[0] = 0
        make_move(tables, state, game, board, 0, -1)
        while state.endings[game] == ONGOING:
            continued[0] = board.ply[0] > 0
            find_roots(board, forest, continued)
            run_best_first(network, board, forest, leaves, 1)
            is_inner[graph.root] = False
            end = describe_node(forest, graph.root, played, row, first_move)
            move, is_random = sample_move(
                state, game, board.ply[0], played.policy[first_move:end], played.choice[row]
            )
            make_move(tables, state, game, board, 0, played.actions[first_move + move] + 0)  # as int64
            record.move[row], record.is_random[row] = move, is_random
            row, first_move = row + 1, end
        record.lengths[game] = board.ply[0]
        store(record.positions[game], load(board.positions[0]))

        for node in range(ENDLESS + 1, graph.next_node):
            if is_inner[node] and forest.nodes[node].edge_count:
                first_inner_move = describe_node(forest, node, record.inner, inner_row, first_inner_move)
                inner_row += 1
            is_inner[node] = True
    return inner_row
