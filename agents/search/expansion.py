"""The kernels of the best-first search.

A simulation walks down by each move's value plus a bonus for exploration, expands one node, and backs up the
value of each node's best move. Expanding a node asks the network for its policy, and then for the value after
each move that the policy finds likely. The unlikely moves are valued when the node is visited again.

All the games of a search take their nodes and edges from the front of the pools, through the counters of
graph 0, so that what was written lately lies together in the processor's cache.
"""

import math

import numpy as np

from ...env.kernels import (
    TIGER,
    GameBatch,
    Position,
    board_actions,
    empty_points,
    final_value,
    judge,
    load,
    play,
    repetition_key,
    store,
)
from ...env.tables import Tables
from ...support.compiled import inline, kernel, lowest_point, subkernel
from .graph import NEAR_THE_LIMIT, add_node, edges_of, find_place, is_shared, position_of, repeats_on_path
from .memory import ENDLESS, NO_NODE, WON, Forest, Leaves, Record
from .nodes import Nodes
from .outcomes import expected_value

_UNVALUED = np.float32(-2)  # the value of a move that the network has not been asked about
_PROOF = np.float32(4)  # a proof outranks any value, and an unvalued move outranks a proven loss
_UNEXPANDED = -1  # the edge count of a new node
_VISITS_TO_VALUE_ALL = 4
_ONE = np.float32(1)


@subkernel
def _rank(edge: Record) -> np.float32:
    return edge.value + _PROOF * np.float32(edge.proof)


@subkernel
def _choose_edge(control: Record, node: Record, edges: np.ndarray) -> int:
    """The move with the highest  value + optimism * visits^(1/4) * f(prior) / sqrt(1 + its visits)."""
    bonus = control.optimism * math.sqrt(math.sqrt(np.float32(node.visits)))
    best, best_score = 0, np.float32(-np.inf)
    for index, edge in enumerate(edges):
        favour = _ONE + control.prior_weight * (math.sqrt(edge.prior) - _ONE)
        score = _rank(edge) + bonus * favour / math.sqrt(np.float32(1 + edge.visits))
        if score > best_score and edge.value != _UNVALUED:
            best, best_score = index, score
    return best


@subkernel
def _take_best_move(node: Record, edges: np.ndarray) -> None:
    """Give a node the value and the proof of its best move."""
    best, best_rank = 0, np.float32(-np.inf)
    for index, edge in enumerate(edges):
        if _rank(edge) > best_rank:
            best, best_rank = index, _rank(edge)
    node.value, node.proof = edges[best].value, edges[best].proof


@subkernel
def _back_up(forest: Forest, node: Record) -> None:
    """End a simulation at `node`, and revalue each node on its path."""
    discount = forest.control[0].discount
    while node.parent != NO_NODE:
        child, node = node, forest.nodes[node.parent]
        edge = forest.edges[node.followed]
        edge.value, edge.proof = -discount * max(child.value, -_ONE), -child.proof
        edge.visits += 1
        node.visits += 1
        _take_best_move(node, edges_of(forest, node))


@subkernel
def _node_for(forest: Forest, slot: int, position: Position) -> int:
    """The node of a game's graph that stands for `position`, which may be a new one."""
    shared = is_shared(forest.tables[0], forest.graphs[slot], position)
    place = find_place(forest, slot, position) if shared else 0
    if shared and forest.shared[slot, place] != NO_NODE:
        return forest.shared[slot, place]
    number = add_node(forest, forest.graphs[0], position)
    forest.nodes[number].edge_count = _UNEXPANDED
    if shared:
        forest.shared[slot, place] = number
    return number


@subkernel
def _step_down(games: GameBatch, forest: Forest, slot: int, node: Record) -> None:
    """Move a game's simulation along the most promising edge of `node`."""
    tables, control, graph = forest.tables[0], forest.control[0], forest.graphs[slot]
    node.followed = node.first_edge + _choose_edge(control, node, edges_of(forest, node))
    edge = forest.edges[node.followed]
    position = play(tables, position_of(node), edge.action)
    graph.ply += 1
    games.history[slot, graph.ply] = repetition_key(position)
    endless = graph.ply >= tables.move_limit or repeats_on_path(
        games.history[slot], graph.first_ply, graph.ply
    )
    child = ENDLESS  # a draw that depends on the path, so it lasts only until the move is next followed
    if not (endless and is_shared(tables, graph, position)):
        if edge.child == NO_NODE:
            edge.child = _node_for(forest, slot, position)
        child = edge.child
        if forest.nodes[child].edge_count == _UNEXPANDED:
            forest.nodes[child].network_value = -edge.value / control.discount
    forest.nodes[child].parent = graph.at
    graph.at = child


@subkernel
def _expand(games: GameBatch, forest: Forest, slot: int, node: Record, leaves: Leaves, row: int) -> bool:
    """Give a new node its edges, and ask for their priors in `row`. Returns False if its game is over."""
    position, actions, pool = position_of(node), leaves.actions[row], forest.graphs[0]
    ending, count = judge(forest.tables[0], position, games.history[slot], forest.graphs[slot].ply, actions)
    node.first_edge = pool.next_edge
    node.edge_count = node.tried = count
    if count == 0:
        node.value = node.proof = final_value(ending, position.turn)
        return False
    pool.next_edge += count
    node.value = _UNVALUED
    node.untried_prior = 1
    for index, edge in enumerate(edges_of(forest, node)):
        edge.action, edge.child, edge.value = actions[index], NO_NODE, _UNVALUED
        edge.proof = edge.visits = 0
    store(leaves.positions[row], position)
    leaves.action_counts[row] = count
    leaves.wants_outcome[row] = node.parent == NO_NODE  # any other's value is known from the move to it
    leaves.owners[row] = forest.graphs[slot].at
    return True


@subkernel
def _has_lost(tables: Tables, position: Position, scratch: np.ndarray) -> bool:
    """Whether the side to move has lost, by captures or by being blocked."""
    if position.captured >= tables.captures_to_win:
        return True
    empty = empty_points(tables, position)
    if position.turn != TIGER and position.in_hand > 0:
        return empty == 0
    # A step joins a piece and an empty point. Look for one from whichever of those are few.
    few, others = (position.tigers, empty) if position.turn == TIGER else (empty, position.goats)
    beside_few = 0
    while few:
        beside_few |= tables.neighbours[np.uint64(lowest_point(few))]
        few &= few - 1
    return beside_few & others == 0 and board_actions(tables, position, scratch) == 0


@subkernel
def _ask_for_values(forest: Forest, node: Record, leaves: Leaves, row: int) -> int:
    """List the positions after the node's moves that are now due to be valued. Returns the next free row.

    If there are none, the node's own value is up to date.
    """
    tables, control = forest.tables[0], forest.control[0]
    if node.untried_prior < 1:
        _take_best_move(node, edges_of(forest, node))
    least_prior = control.prune / np.float32((1 + node.visits) ** 2)
    all_valued_moves_lose = node.value == _UNVALUED and node.untried_prior < 1
    if node.visits > _VISITS_TO_VALUE_ALL or all_valued_moves_lose:
        least_prior = np.float32(0)
    if node.untried_prior < least_prior:
        return row
    position, first_row = position_of(node), row
    node.untried_prior = -1
    for index, edge in enumerate(edges_of(forest, node)):
        if edge.value != _UNVALUED:
            continue
        after = play(tables, position, edge.action)
        if _has_lost(tables, after, leaves.actions[row]):
            edge.value, edge.proof = control.discount, WON
        elif edge.prior < least_prior:
            node.untried_prior = max(node.untried_prior, edge.prior)
        else:
            store(leaves.positions[row], after)
            leaves.action_counts[row] = 0
            leaves.wants_outcome[row] = True
            leaves.owners[row] = node.first_edge + index
            row += 1
    if row == first_row:
        _take_best_move(node, edges_of(forest, node))
    return row


@inline
def find_roots(games: GameBatch, forest: Forest, continued: np.ndarray) -> None:
    """Make each game's position the root of its graph, which is kept if the game is `continued`."""
    for game, slot in enumerate(forest.slots[: len(continued)]):
        graph = forest.graphs[slot]
        graph.ply = games.ply[slot]
        graph.shares = forest.control[0].graph and forest.tables[0].move_limit - graph.ply > NEAR_THE_LIMIT
        if not continued[game]:
            graph.first_ply = graph.ply
            forest.shared[slot, :] = NO_NODE
        graph.root = graph.at = _node_for(forest, slot, load(games.positions[slot]))
        graph.done = 0
        forest.nodes[graph.root].parent = NO_NODE


@inline
def select(games: GameBatch, forest: Forest, leaves: Leaves, first: int, end: int) -> int:
    """Search some games until each needs the network. Returns the count of leaves; 0 ends the search."""
    control = forest.control[0]
    waiting = 0
    for slot in forest.slots[first:end]:
        graph = forest.graphs[slot]
        while graph.done < control.pause_at:
            node = forest.nodes[graph.at]
            if node.edge_count == _UNEXPANDED and _expand(games, forest, slot, node, leaves, waiting):
                waiting += 1
                break
            if node.edge_count > 0:
                asked = _ask_for_values(forest, node, leaves, waiting)
                if asked > waiting:
                    waiting = asked
                    break
                if node.visits > 0 and node.proof == 0:
                    _step_down(games, forest, slot, node)
                    continue
                node.visits = max(node.visits, 1)
            _back_up(forest, node)
            control.simulations += 1
            graph.done = control.pause_at if forest.nodes[graph.root].proof else graph.done + 1
            graph.at, graph.ply = graph.root, games.ply[slot]
    return waiting


@inline
def take_evaluations(forest: Forest, leaves: Leaves, waiting: int) -> None:
    """Store the network's answers. Priors are kept as shares of their node's highest."""
    control = forest.control[0]
    control.evaluations += waiting
    for row in range(waiting):
        if leaves.action_counts[row] == 0:
            forest.edges[leaves.owners[row]].value = -control.discount * expected_value(leaves.outcomes[row])
            continue
        node, logits = forest.nodes[leaves.owners[row]], leaves.logits[row, : leaves.action_counts[row]]
        highest = logits[0]
        for logit in logits:
            highest = max(highest, logit)
        for index, edge in enumerate(edges_of(forest, node)):
            edge.prior = math.exp(logits[index] - highest)
        if leaves.wants_outcome[row]:
            node.network_value = expected_value(leaves.outcomes[row])


@inline
def describe_node(forest: Forest, number: int, found: Nodes, row: int, first: int) -> int:
    """Write what is known of a node in `row`, and of its moves from `first` on. Returns where those end.

    The policy is a softmax of the moves' values.
    """
    control = forest.control[0]
    node = forest.nodes[number]
    edges = edges_of(forest, node)
    store(found.positions[row], position_of(node))
    found.value[row], found.network_value[row] = max(node.value, -_ONE), node.network_value
    found.move_counts[row] = len(edges)
    best_score = np.float32(-np.inf)
    priors = weights = np.float32(0)
    for index, edge in enumerate(edges):
        doubt = control.caution / math.sqrt(np.float32(1 + edge.visits)) * np.float32(edge.proof == 0)
        score = _rank(edge) - doubt
        if score > best_score:
            found.choice[row], best_score = index, score
        found.policy[first + index] = score
        priors += edge.prior
    for index in range(first, first + len(edges)):
        shortfall = (found.policy[index] - best_score) / control.softness
        found.policy[index] = math.exp(shortfall) if shortfall > -16 else 0
        weights += found.policy[index]
    for index, edge in enumerate(edges):
        found.actions[first + index], found.visits[first + index] = edge.action, edge.visits
        found.move_values[first + index] = np.nan if edge.value == _UNVALUED else edge.value
        found.priors[first + index] = edge.prior / priors
        found.policy[first + index] /= weights
    return first + len(edges)


@kernel
def describe(forest: Forest, numbers: np.ndarray, found: Nodes) -> None:
    first = 0
    for row, number in enumerate(numbers):
        first = describe_node(forest, number, found, row, first)
