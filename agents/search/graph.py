"""Which paths of a search share a node, and what a game's graph keeps from one move to the next.

A shared node must be worth the same however it is reached. While goats are in hand nothing can recur, so in
MCTS a node stands for a whole symmetry class. After that a repetition tells a position from its images, so
each has its own node. Where the rest of the history matters, nothing is shared, and the search is a plain
tree.
"""

import numba
import numpy as np

from ...env.kernels import GameBatch, Position, earlier_occurrences, load, play, transform
from ...env.tables import Tables
from ...support.compiled import kernel, subkernel
from .memory import NO_NODE, Forest, Record

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_LOW_HALF = (1 << 32) - 1
NEAR_THE_LIMIT = 24  # plies from the move limit within which a position's worth depends on its ply


@numba.njit(inline="always")  # pasted into its callers, because a kernel cannot return an array
def edges_of(forest: Forest, node: Record) -> np.ndarray:
    return forest.edges[node.first_edge : node.first_edge + node.edge_count]


@subkernel
def position_of(node: Record) -> Position:
    tigers, goats = node.pieces & _LOW_HALF, node.pieces >> 32 & _LOW_HALF
    return Position(tigers, goats, node.in_hand + 0, node.captured + 0, node.turn + 0)  # as int64


@subkernel
def key_of(position: Position) -> tuple[int, int]:
    """The two words that tell positions apart: the pieces, and the counts. The captures follow from them."""
    return position.tigers | position.goats << 32, position.in_hand * 2 + position.turn


@subkernel
def hash_of(position: Position) -> int:
    """Multiplicative hashing: the shifts put all of the key low enough to reach the product's top bits."""
    pieces, counts = key_of(position)
    return (pieces ^ pieces >> 29 ^ counts << 26) * _HASH_MULTIPLIER >> 40


@subkernel
def is_shared(tables: Tables, graph: Record, position: Position) -> bool:
    return graph.shares and not (tables.repeats_forbidden and position.in_hand == 0)


@subkernel
def find_place(forest: Forest, slot: int, position: Position) -> int:
    """Where a graph's hash table holds the node of `position`, or else would hold it."""
    shared = forest.shared[slot]
    pieces, counts = key_of(position)
    place = hash_of(position) & len(shared) - 1
    while shared[place] != NO_NODE:
        node = forest.nodes[shared[place]]
        if node.pieces == pieces and node.in_hand * 2 + node.turn == counts:
            break
        place = place + 1 & len(shared) - 1
    return place


@subkernel
def add_node(forest: Forest, graph: Record, position: Position) -> int:
    node = forest.nodes[graph.next_node]
    node.pieces = key_of(position)[0]
    node.in_hand, node.captured, node.turn = position.in_hand, position.captured, position.turn
    node.parent = NO_NODE
    node.edge_count = node.tried = node.proof = node.visits = 0
    node.untried_prior = -1
    graph.next_node += 1
    return graph.next_node - 1


@subkernel
def repeats_on_path(history: np.ndarray, root_ply: int, ply: int) -> bool:
    """Whether the position at `ply` is also earlier on the path from the root."""
    return history[ply] != 0 and earlier_occurrences(history[root_ply:], ply - root_ply, history[ply]) > 0


@subkernel
def _just_repeated(history: np.ndarray, ply: int) -> bool:
    """Whether either of the last two positions is a repeat. Older nodes do not know that a third draws."""
    before = max(ply - 1, 0)
    return (
        earlier_occurrences(history, ply, history[ply])
        + earlier_occurrences(history, before, history[before])
        > 0
    )


@kernel
def plant_roots(games: GameBatch, forest: Forest, continued: np.ndarray) -> None:
    """Give each game a new root for MCTS, and keep its graph if it is `continued` and there is room.

    A root is never shared, because noise and sequential halving shape its priors and visits.
    """
    tables, control = forest.tables[0], forest.control[0]
    for game in range(len(games.ply)):
        slot, ply = forest.slots[game], games.ply[game]
        graph = forest.graphs[slot]
        graph.shares = control.graph and tables.move_limit - ply > NEAR_THE_LIMIT
        nodes_needed = control.sims + 1
        full = (
            graph.next_node + nodes_needed > graph.first_node + control.node_room
            or graph.next_edge + nodes_needed * forest.noise.shape[1] > graph.first_edge + control.edge_room
        )
        if full or not (continued[game] and graph.shares) or _just_repeated(games.history[game], ply):
            graph.next_node, graph.next_edge = graph.first_node, graph.first_edge
            forest.shared[slot, :] = NO_NODE
        graph.root = add_node(forest, graph, load(games.positions[game]))


@subkernel
def _symmetry_between(tables: Tables, stored: Position, real: Position) -> int:
    for symmetry in range(tables.symmetries):
        same_tigers = transform(tables, symmetry, stored.tigers) == real.tigers
        if same_tigers and transform(tables, symmetry, stored.goats) == real.goats:
            return symmetry
    return 0


@subkernel
def _is_better(edge: Record, other: Record) -> bool:
    return (edge.proof, edge.visits, edge.value) > (other.proof, other.visits, other.value)


@kernel
def trace_line(forest: Forest, game: int, column: int, line: np.ndarray, seen: np.ndarray) -> int:
    """Write the actions from a root's move in `column` on, by the best-known replies. Returns their count."""
    tables = forest.tables[0]
    root = forest.nodes[forest.graphs[forest.slots[game]].root]
    position = position_of(root)
    edge = forest.edges[root.first_edge + column]
    line[0] = edge.action
    count = 1
    while edge.child != NO_NODE and forest.nodes[edge.child].visits > 0 and count < len(line):
        for earlier in seen[: count - 1]:
            if earlier == edge.child:
                return count
        seen[count - 1] = edge.child
        node = forest.nodes[edge.child]
        position = play(tables, position, line[count - 1])
        edge = forest.edges[node.first_edge]
        for reply in edges_of(forest, node)[: node.tried]:
            if _is_better(reply, edge):
                edge = reply
        line[count] = tables.action_image[_symmetry_between(tables, position_of(node), position), edge.action]
        count += 1
    return count
