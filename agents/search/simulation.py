"""The kernels of MCTS: `select` finds leaves, and `back_up` takes in their evaluations."""

import math

import numpy as np

from ...env.kernels import TIGER, GameBatch, canonical, final_value, judge, play, repetition_key, store
from ...support.compiled import kernel, subkernel
from .graph import add_node, edges_of, find_place, is_shared, position_of, repeats_on_path
from .memory import DELAY, ENDLESS, LOST, NO_NODE, WON, Forest, Leaves, Record
from .selection import add_root_noise, choose_edge

_LEAST_PRIOR = 1e-12  # keeps every legal move's logit finite


@subkernel
def _reassess(node: Record, edges: np.ndarray) -> None:
    """Work out a node's value afresh from its tried moves, so that a refuted one stops counting at once.

    Moves are weighed by their own visits, not their nodes', which is what makes this sound on a graph.
    """
    weight, value = 1.0, float(node.network_value)
    lost = best = 0
    for index, edge in enumerate(edges[: node.tried]):
        if edge.proof == WON:
            node.proof, node.value = WON, edge.value
            return
        if edge.proof == LOST:
            lost += 1
            best = index if edge.value > edges[best].value else best
        else:
            weight += edge.visits
            value += edge.visits * edge.value
    if lost == len(edges):
        node.proof, node.value = LOST, edges[best].value
        return
    node.value = value / weight


@subkernel
def _propagate(forest: Forest, node: Record, reached: Record) -> None:
    """Count a simulation whose last move, from `node`, led to `reached`, all the way to its root."""
    control = forest.control[0]
    control.simulations += 1
    while True:
        edge = forest.edges[node.followed]
        edge.visits += 1
        edge.value = -control.discount * reached.value
        edge.proof = -reached.proof
        node.visits += 1
        _reassess(node, edges_of(forest, node))
        if node.parent == NO_NODE:
            return
        node, reached = forest.nodes[node.parent], node


@subkernel
def _open_root(forest: Forest, game: int, root: Record) -> None:
    """Add a root's noise, and back up every win that the kept graph has proven, so the quickest is played."""
    tables, slot = forest.tables[0], forest.slots[game]
    root.tried = root.edge_count
    root.untried_prior = 0
    add_root_noise(forest, game, root)
    if forest.graphs[slot].root == forest.graphs[slot].first_node:
        return
    for index, edge in enumerate(edges_of(forest, root)):
        after = play(tables, position_of(root), edge.action)
        after = canonical(tables, after)[0] if after.in_hand > 0 else after
        edge.child = forest.shared[slot, find_place(forest, slot, after)]
        if edge.child != NO_NODE and forest.nodes[edge.child].proof == LOST:
            root.followed = root.first_edge + index
            _propagate(forest, root, forest.nodes[edge.child])


@subkernel
def _descend(games: GameBatch, forest: Forest, game: int) -> tuple[int, int, bool]:
    """Walk down from a root. Returns the node reached, its ply, and whether it is new."""
    tables, slot = forest.tables[0], forest.slots[game]
    graph, history = forest.graphs[slot], games.history[game]
    index, ply = graph.root, games.ply[game]
    while True:
        node = forest.nodes[index]
        node.followed = node.first_edge + choose_edge(forest, game, node)
        edge = forest.edges[node.followed]
        position = play(tables, position_of(node), edge.action)
        ply += 1
        history[ply] = repetition_key(position)
        shared = is_shared(tables, graph, position)
        if shared and (ply >= tables.move_limit or repeats_on_path(history, games.ply[game], ply)):
            # Endless play is a draw. That depends on the path, so it is the move's value only until the
            # move is next followed, and it is never a proof.
            forest.nodes[ENDLESS].parent = index
            return ENDLESS, ply, False

        place = 0
        if edge.child == NO_NODE and shared:
            position = canonical(tables, position)[0] if position.in_hand > 0 else position
            place = find_place(forest, slot, position)
            edge.child = forest.shared[slot, place]
        is_new = edge.child == NO_NODE
        if is_new:
            edge.child = add_node(forest, graph, position)
            if shared:
                forest.shared[slot, place] = edge.child
        child = forest.nodes[edge.child]
        child.parent = index
        index = edge.child
        if is_new or child.edge_count == 0 or child.proof != 0:
            return index, ply, is_new


@subkernel
def _expand(forest: Forest, leaves: Leaves, row: int, graph: Record, node: Record, count: int) -> None:
    """Give a node an edge for each action in `row`, and make its canonical image that row's leaf."""
    tables, actions = forest.tables[0], leaves.actions[row]
    node.first_edge, node.edge_count = graph.next_edge, count
    graph.next_edge += count
    edges = edges_of(forest, node)
    image, symmetry = canonical(tables, position_of(node))
    for index, edge in enumerate(edges):
        edge.action, edge.child = actions[index], NO_NODE
        edge.proof = edge.visits = 0
        edge.value = 0.0
        actions[index] = tables.action_image[symmetry, actions[index]]
    store(leaves.positions[row], image)
    leaves.action_counts[row] = count


@subkernel
def _settle(
    games: GameBatch, forest: Forest, leaves: Leaves, row: int, game: int, node: Record, ply: int
) -> bool:
    """Value a new node by the rules, and return True. Failing that, it is the leaf in `row`."""
    tables, control = forest.tables[0], forest.control[0]
    position, actions = position_of(node), leaves.actions[row]
    ending, count = judge(tables, position, games.history[game], ply, actions)
    if count == 0:
        value = final_value(ending, position.turn)
        node.value = node.network_value = value
        node.proof = value * control.proofs
        return True
    last_capture = position.turn == TIGER and position.captured + 1 == tables.captures_to_win
    if last_capture and control.proofs and node.parent != NO_NODE and tables.over[actions[count - 1]] != 0:
        node.value = node.network_value = control.discount  # jumps come last, so there is one
        node.proof = WON
        return True
    _expand(forest, leaves, row, forest.graphs[forest.slots[game]], node, count)
    return False


@kernel
def select(games: GameBatch, forest: Forest, leaves: Leaves, first: int, end: int) -> int:
    """Search some games until each needs the network. Returns the count of leaves; 0 ends the search."""
    waiting = 0
    for game in range(first, end):
        root_index = forest.graphs[forest.slots[game]].root
        root = forest.nodes[root_index]
        while root.edge_count == 0 or (root.visits < forest.control[0].pause_at and root.proof == 0):
            index, ply, is_new = root_index, games.ply[game], True
            if root.edge_count > 0:
                index, ply, is_new = _descend(games, forest, game)
            node = forest.nodes[index]
            if is_new and not _settle(games, forest, leaves, waiting, game, node, ply):
                leaves.games[waiting], leaves.owners[waiting] = game, index
                waiting += 1
                break
            _propagate(forest, forest.nodes[node.parent], node)
    return waiting


@subkernel
def _softmax(logits: np.ndarray, temperature: float) -> None:
    highest, total = logits[0], np.float32(0)
    for logit in logits:
        highest = max(highest, logit)
    for index in range(len(logits)):
        logits[index] = math.exp((logits[index] - highest) / np.float32(temperature))
        total += logits[index]
    for index in range(len(logits)):
        share = logits[index] / total
        logits[index] = share if share > _LEAST_PRIOR else _LEAST_PRIOR  # a NaN would derail the selection


@kernel
def back_up(forest: Forest, leaves: Leaves, waiting: int) -> None:
    """Take the evaluations of the first `waiting` leaves into the graphs."""
    control = forest.control[0]
    control.evaluations += waiting
    for row in range(waiting):
        node, count = forest.nodes[leaves.owners[row]], leaves.action_counts[row]
        priors, outcome = leaves.logits[row, :count], leaves.outcomes[row]
        _softmax(priors, control.prior_temperature)
        _softmax(outcome[:DELAY], 1.0)
        node.value = node.network_value = outcome[0] - outcome[2]
        for index, edge in enumerate(edges_of(forest, node)):
            edge.prior = priors[index]
        if node.parent == NO_NODE:
            _open_root(forest, leaves.games[row], node)
        else:
            _propagate(forest, forest.nodes[node.parent], node)
