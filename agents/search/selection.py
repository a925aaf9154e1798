"""Which move a simulation of MCTS follows, and which one a finished search plays.

Gumbel is from Danihelka et al., "Policy improvement by planning with Gumbel" (2022); PUCT is AlphaZero's.
"""

import math
from functools import lru_cache

import numpy as np

from ...env.kernels import store
from ...support.compiled import kernel, subkernel
from .graph import edges_of, position_of
from .memory import LOST, NO_NODE, Forest, Record
from .nodes import Nodes

_VISIT_OFFSET = 50  # the paper's c_visit
_UNVISITED_PENALTY = 0.2  # PUCT takes an unvisited move to be up to this much worse than its node


@lru_cache(maxsize=4)
def halving_schedule(max_considered: int, sims: int) -> np.ndarray:
    """[m, n]: with m moves considered, simulation n goes to the best root move with this many visits."""
    schedule = np.tile(np.arange(sims, dtype=np.int32), (max_considered + 1, 1))
    for considered in range(2, max_considered + 1):
        phases = math.ceil(math.log2(considered))
        alive = considered
        visits = done = 0
        while done < sims:
            rounds = max(1, sims // (phases * alive))
            phase = np.repeat(np.arange(visits, visits + rounds), alive)[: sims - done]
            schedule[considered, done : done + len(phase)] = phase
            alive = max(2, alive // 2)
            visits += rounds
            done += len(phase)
    return schedule


@subkernel
def _completion(control: Record, node: Record, edges: np.ndarray) -> tuple[float, float, float]:
    """The value given to unvisited moves (appendix D), the highest value, and logits per unit of value."""
    prior_mass = weighted = 0.0
    lowest, highest, most_visits = 1.0, -1.0, 0
    for edge in edges:
        if edge.visits > 0:
            prior_mass += edge.prior
            weighted += edge.prior * edge.value
            lowest, highest = min(lowest, edge.value), max(highest, edge.value)
            most_visits = max(most_visits, edge.visits)
    mixed = (node.network_value + node.visits * weighted / max(prior_mass, 1e-35)) / (node.visits + 1)
    lowest, highest = min(lowest, mixed), max(highest, mixed)
    scale = (_VISIT_OFFSET + most_visits) * control.value_scale / max(highest - lowest, control.value_floor)
    return mixed, highest, scale


@subkernel
def _boost(scale: float, shortfall: float) -> float:
    """exp(scale * shortfall), with a floor that keeps the sum of a node's weights above zero in float32."""
    return math.exp(np.float32(max(scale * shortfall, -40.0))) if shortfall < 0 else 1.0


@subkernel
def _improved_weights(
    control: Record, node: Record, edges: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Write softmax(logits + sigma(completed values)) for the tried `edges`, unnormalised.

    Returns the sum over all the node's moves, and the weight of an untried one for each unit of its prior.
    """
    mixed, highest, scale = _completion(control, node, edges)
    unvisited = _boost(scale, mixed - highest)
    total = node.untried_prior * unvisited
    for index, edge in enumerate(edges):
        boost = _boost(scale, edge.value - highest) if edge.visits > 0 else unvisited
        weights[index] = edge.prior * boost * (edge.proof != LOST)
        total += weights[index]
    return total, unvisited


@subkernel
def _gumbel_interior(forest: Forest, node: Record, edges: np.ndarray) -> int:
    """The move whose share of visits lags the improved policy most (section 5)."""
    weights, tried = forest.weights, edges[: node.tried]
    total, unvisited = _improved_weights(forest.control[0], node, tried, weights)
    per_visit = total / (1 + node.visits)
    best = len(tried)
    best_score = edges[best].prior * unvisited if best < len(edges) else -np.inf
    for index, edge in enumerate(tried):
        score = weights[index] - per_visit * edge.visits
        if score > best_score and edge.proof != LOST:
            best, best_score = index, score
    return best


@subkernel
def _gumbel_root(forest: Forest, game: int, root: Record, visits: int, lost_too: bool) -> int:
    """The best move by noise + logit + sigma(value), among those with exactly `visits` visits."""
    edges = edges_of(forest, root)
    mixed, _, scale = _completion(forest.control[0], root, edges)
    best, best_score = 0, -np.inf
    for index, edge in enumerate(edges):
        if edge.visits == visits and (lost_too or edge.proof != LOST):
            # `noise` holds noise + logit from the moment that the root is expanded.
            score = forest.noise[game, index] + scale * (edge.value if visits > 0 else mixed)
            if score > best_score:
                best, best_score = index, score
    return best


@subkernel
def _puct(control: Record, node: Record, edges: np.ndarray) -> int:
    explored = 0.0
    for edge in edges[: node.tried]:
        explored += edge.prior * (edge.visits > 0)
    unvisited = node.value - _UNVISITED_PENALTY * math.sqrt(explored)
    bonus = control.exploration * math.sqrt(node.visits + 1)
    best, best_score = 0, -np.inf
    for index, edge in enumerate(edges[: node.tried + 1]):
        score = (edge.value if edge.visits > 0 else unvisited) + bonus * edge.prior / (1 + edge.visits)
        if score > best_score and edge.proof != LOST:
            best, best_score = index, score
    return best


@subkernel
def _line_up_untried(node: Record, untried: np.ndarray) -> None:
    """Put the likeliest untried move first. They differ only in their priors, so no other can be next."""
    node.untried_prior = 0
    if len(untried) == 0:
        return
    likeliest = 0
    total = highest = np.float32(0)
    for index, edge in enumerate(untried):
        total += edge.prior
        likeliest = index if edge.prior > highest else likeliest
        highest = max(highest, edge.prior)
    first, chosen = untried[0], untried[likeliest]
    first.action, chosen.action = chosen.action, first.action
    first.prior, chosen.prior = chosen.prior, first.prior
    node.untried_prior = total


@subkernel
def choose_edge(forest: Forest, game: int, node: Record) -> int:
    """The index, among a node's own edges, of the one to follow."""
    control, edges = forest.control[0], edges_of(forest, node)
    if control.gumbel and node.parent == NO_NODE:
        due = forest.schedule[min(control.considered, len(edges)), node.visits]
        return _gumbel_root(forest, game, node, due, True)
    if node.untried_prior < 0:
        _line_up_untried(node, edges[node.tried :])
    chosen = 0
    if node.tried > 0:
        chosen = _gumbel_interior(forest, node, edges) if control.gumbel else _puct(control, node, edges)
    if chosen == node.tried:
        node.tried += 1
        node.untried_prior = -1
    return chosen


@subkernel
def add_root_noise(forest: Forest, game: int, root: Record) -> None:
    edges, noise = edges_of(forest, root), forest.noise[game]
    total = 0.0
    for index in range(len(edges)):
        total += noise[index]
    for index, edge in enumerate(edges):
        if forest.control[0].gumbel:
            noise[index] += math.log(edge.prior)
        elif total > 0:  # gamma samples over their sum are Dirichlet
            edge.prior += forest.control[0].noise_share * (noise[index] / total - edge.prior)


@kernel
def summarise(forest: Forest, roots: np.ndarray, found: Nodes) -> None:
    """Write each root's policy, value and move."""
    control = forest.control[0]
    first = 0
    for game, number in enumerate(roots):
        root = forest.nodes[number]
        edges = edges_of(forest, root)
        policy = found.policy[first : first + len(edges)]
        choice, best_score = 0, -np.inf
        for index, edge in enumerate(edges):
            found.actions[first + index], found.priors[first + index] = edge.action, edge.prior
            found.visits[first + index] = edge.visits
            found.move_values[first + index] = edge.value if edge.visits > 0 else np.nan
            policy[index] = (edge.visits + 1e-3 * edge.prior) * (edge.proof != LOST)
            # Where all is proven, the value prefers the quickest win or the slowest loss.
            score = 4 * edge.proof + edge.value if root.proof else policy[index]
            if score > best_score:
                choice, best_score = index, score
        if root.proof:
            for index, edge in enumerate(edges):
                policy[index] = edge.proof == root.proof and edge.value == edges[choice].value
        elif control.gumbel:
            _improved_weights(control, root, edges, policy)
            choice = _gumbel_root(forest, game, root, edges[choice].visits, False)

        total = visited = value = 0.0
        for index, edge in enumerate(edges):
            total += policy[index]
            if edge.visits > 0:
                visited += policy[index]
                value += policy[index] * edge.value
        for index in range(len(edges)):
            policy[index] /= total
        store(found.positions[game], position_of(root))
        found.value[game] = value / visited if visited > 0 else root.network_value
        found.network_value[game] = root.network_value
        found.choice[game], found.move_counts[game] = choice, len(edges)
        first += len(edges)
