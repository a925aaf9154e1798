"""The compiled halves of a search step: `select` finds leaves, and `back_up` takes in their evaluations."""

import math

import numpy as np

from ...env.kernels import (
    TIGER,
    GameBatch,
    Position,
    canonical,
    final_value,
    judge,
    load,
    play,
    repetition_key,
    store,
)
from ...env.tables import Tables
from ...support.compiled import inline, kernel
from .selection import add_root_noise, choose_edge, edges_of
from .tree import CACHED_MOVES, LOST, NO_NODE, WON, Forest, Leaves, Record

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_LEAST_PRIOR = 1e-12  # keeps every legal move's logit finite


@inline
def _reassess(node: Record, edges: np.ndarray) -> None:
    """Work out a node's value afresh from its moves, so that a refuted move stops counting at once."""
    weight, value, draw = 1.0, float(node.network_value), float(node.network_draw)
    lost = best = 0
    for index, edge in enumerate(edges):
        if edge.proof == WON:
            node.proof, node.value, node.draw = WON, edge.value, edge.draw
            return
        if edge.proof == LOST:
            lost += 1
            best = index if edge.value > edges[best].value else best
        elif edge.visits > 0:
            weight += edge.visits
            value += edge.visits * edge.value
            draw += edge.visits * edge.draw
    if lost == len(edges):
        node.proof, node.value, node.draw = LOST, edges[best].value, edges[best].draw
        return
    node.value, node.draw = value / weight, draw / weight


@inline
def _propagate(forest: Forest, node_index: int) -> None:
    """Count one simulation that ended at a node, all the way to its root."""
    control, node = forest.control[0], forest.nodes[node_index]
    if node.parent == NO_NODE:
        add_root_noise(forest, node_index)
        return
    control.simulations += 1
    while node.parent != NO_NODE:
        edge = forest.edges[node.parent_edge]
        edge.visits += 1
        edge.value = -control.discount * node.value
        edge.draw = 1 - control.discount * (1 - node.draw)
        edge.proof = -node.proof
        node = forest.nodes[node.parent]
        node.visits += 1
        _reassess(node, edges_of(forest, node))


@inline
def _descend(tables: Tables, games: GameBatch, forest: Forest, game: int) -> tuple[int, Position, int, bool]:
    """Walk down from a root. Returns the node reached, its position and ply, and whether it is new."""
    node_index, position, ply = game, load(games.positions[game]), games.ply[game]
    node = forest.nodes[node_index]
    if node.edge_count == 0:
        return node_index, position, ply, True
    while node.edge_count > 0 and node.proof == 0:
        edge_index = node.first_edge + choose_edge(forest, node_index)
        edge = forest.edges[edge_index]
        position, ply = play(tables, position, edge.action), ply + 1
        games.history[game, ply] = repetition_key(position)
        if edge.child == NO_NODE:
            edge.child = forest.control[0].nodes_used
            forest.control[0].nodes_used += 1
            child = forest.nodes[edge.child]
            child.parent, child.parent_edge = node_index, edge_index
            child.edge_count = child.proof = child.visits = 0
            return int(edge.child), position, ply, True
        node_index = int(edge.child)
        node = forest.nodes[node_index]
    return node_index, position, ply, False


@inline
def _set_outcome(node: Record, value: float, draw: float) -> None:
    node.value = node.network_value = value
    node.draw = node.network_draw = draw


@inline
def _cache_key(image: Position) -> tuple[int, int]:
    """The two words that tell positions apart: see CACHE_ENTRY. The captures follow from them."""
    return image.tigers | image.goats << 32, image.in_hand * 2 + image.turn


@inline
def _expand(
    tables: Tables, forest: Forest, leaves: Leaves, row: int, node_index: int, position: Position, count: int
) -> bool:
    """Give a node an edge for each action in `row`. Returns whether the cache had its evaluation."""
    control, node, actions = forest.control[0], forest.nodes[node_index], leaves.actions[row]
    node.first_edge, node.edge_count = control.edges_used, count
    control.edges_used += count
    edges = edges_of(forest, node)
    image, symmetry = canonical(tables, position)
    for index, edge in enumerate(edges):
        edge.action, edge.child = actions[index], NO_NODE
        edge.proof = edge.visits = 0
        edge.value = edge.draw = 0.0
        actions[index] = tables.action_image[symmetry, actions[index]]

    slot = -1
    # Where history can forbid moves, the same position does not always have the same priors.
    if count <= CACHED_MOVES and not (tables.repeats_forbidden and position.in_hand == 0):
        pieces, counts = _cache_key(image)
        # Multiplicative hashing: the shifts put all of the key low enough to reach the product's top bits.
        mixed = (pieces ^ pieces >> 29 ^ counts << 26) * _HASH_MULTIPLIER
        slot = mixed >> 40 & len(forest.cache) - 1
        entry = forest.cache[slot]
        if entry.pieces == pieces and entry.counts == counts:
            for index in range(count):
                forest.by_action[entry.actions[index]] = entry.priors[index]
            for index, edge in enumerate(edges):
                edge.prior = forest.by_action[actions[index]]
            _set_outcome(node, entry.value, entry.draw)
            control.cache_hits += 1
            return True
    store(leaves.positions[row], image)
    leaves.action_counts[row], leaves.nodes[row], leaves.cache_slots[row] = count, node_index, slot
    return False


@kernel
def select(games: GameBatch, forest: Forest, leaves: Leaves) -> int:
    """Run each game's search until it needs the network. Returns the count of leaves; 0 ends the search."""
    tables, control, waiting = forest.tables[0], forest.control[0], 0
    for game in range(control.games):
        root = forest.nodes[game]
        while root.edge_count == 0 or (root.visits < control.sims and root.proof == 0):
            node_index, position, ply, is_new = _descend(tables, games, forest, game)
            if is_new:
                node, actions = forest.nodes[node_index], leaves.actions[waiting]
                ending, count = judge(tables, position, games.history[game], ply, actions)
                if count == 0:
                    value = final_value(ending, position.turn)
                    _set_outcome(node, value, value == 0)
                    node.proof = value * control.proofs
                elif (
                    control.proofs
                    and node_index != game
                    and position.turn == TIGER
                    and position.captured + 1 == tables.captures_to_win
                    and tables.over[actions[count - 1]] != 0  # jumps come last
                ):
                    _set_outcome(node, control.discount, 1 - control.discount)
                    node.proof = WON
                elif not _expand(tables, forest, leaves, waiting, node_index, position, count):
                    waiting += 1
                    break
            _propagate(forest, node_index)
    return waiting


@inline
def _softmax(logits: np.ndarray, count: int) -> None:
    highest, total = logits[0], np.float32(0)
    for index in range(1, count):
        highest = max(highest, logits[index])
    for index in range(count):
        logits[index] = math.exp(logits[index] - highest)
        total += logits[index]
    for index in range(count):
        logits[index] = max(logits[index] / total, _LEAST_PRIOR)


@kernel
def back_up(forest: Forest, leaves: Leaves, waiting: int) -> None:
    """Take the evaluations of the first `waiting` leaves into the trees and the cache."""
    forest.control[0].evaluations += waiting
    for row in range(waiting):
        node, count = forest.nodes[leaves.nodes[row]], leaves.action_counts[row]
        priors, outcome = leaves.logits[row], leaves.outcome_logits[row]
        _softmax(priors, count)
        _softmax(outcome, 3)
        _set_outcome(node, outcome[0] - outcome[2], outcome[1])
        for index, edge in enumerate(edges_of(forest, node)):
            edge.prior = priors[index]
        if leaves.cache_slots[row] >= 0:
            entry, image = forest.cache[leaves.cache_slots[row]], load(leaves.positions[row])
            entry.pieces, entry.counts = _cache_key(image)
            entry.value, entry.draw = node.value, node.draw
            for index in range(count):
                entry.actions[index], entry.priors[index] = leaves.actions[row, index], priors[index]
        _propagate(forest, leaves.nodes[row])
