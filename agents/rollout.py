"""Monte Carlo tree search with random playouts and no network: UCT (Kocsis and Szepesvári, 2006).

Wins and losses that the tree proves are passed up as certain (Winands and others, "MCTS-Solver", 2008).
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..env.game import Game, action_buffer, batch_games
from ..env.kernels import ONGOING, Position, final_value, judge, load, play, repetition_key
from ..env.tables import Tables
from ..support.compiled import inline, kernel
from .base import Decision, require_unfinished
from .settings import MAX_SIMULATIONS

EXPLORATION = math.sqrt(2)
_SIMULATIONS_BETWEEN_CHECKS = 128  # of the clock, and for Ctrl-C

# Node 0 is the root, so 0 in a link means none. Results are for the side that moved into the node.
_NODE = np.dtype(
    [
        (name, np.int32)
        for name in (
            *("action", "parent", "newest_child", "older_sibling"),
            *("moves", "children", "first_move"),  # children are added in turn from a random first move
            *("visits", "total", "proven"),  # proven: 1 a certain win, -1 a certain loss, 0 neither
        )
    ]
)


class Tree(NamedTuple):
    nodes: np.ndarray  # (simulations + 1,) _NODE: simulation n adds node n, if any
    history: np.ndarray  # (move_limit + 1,) int64
    actions: np.ndarray  # room for the legal actions
    random_state: np.ndarray  # (1,) int64


class RolloutAgent:
    """Runs `sims` simulations a move, or fewer once the result is proven, and plays the most visited move."""

    def __init__(self, sims: int = 800, seed: int = 0) -> None:
        self._simulations = sims
        self._random_state = np.random.default_rng(seed).integers(2**63, size=1)

    def decide(
        self, games: Sequence[Game], *, sims: int | None = None, ms: int | None = None
    ) -> list[Decision]:
        """If `sims` or `ms` is given, the two replace the agent's own limit for this call."""
        require_unfinished(games)
        sims = sims or (MAX_SIMULATIONS if ms else self._simulations)
        return [self._choose(game, sims, ms) for game in games]

    def _choose(self, game: Game, sims: int, ms: int | None) -> Decision:
        deadline = time.perf_counter() + ms / 1000 if ms else math.inf
        batch, moves = batch_games([game]), game.rules.board.moves
        nodes = np.zeros(sims + 1, _NODE)
        tree = Tree(nodes, batch.history[0], action_buffer(), self._random_state)
        for first in range(1, len(nodes), _SIMULATIONS_BETWEEN_CHECKS):
            stop = min(first + _SIMULATIONS_BETWEEN_CHECKS, len(nodes))
            _simulate(game.rules.tables, tree, batch.positions[0], game.ply, first, stop)
            if time.perf_counter() > deadline:
                break

        path = [0]
        while children := _children(nodes, path[-1]):
            path.append(max(children, key=lambda child: nodes[["proven", "visits", "total"]][child].item()))
        replies, best = nodes[_children(nodes, 0)], nodes[path[1]]
        visits = np.zeros(len(moves), np.int32)
        visits[replies["action"]] = replies["visits"]
        line = tuple(moves[action] for action in nodes["action"][path[1:]])
        value = float(-nodes[0]["proven"] or best["total"] / best["visits"])
        return Decision(line[0], policy=visits / visits.sum(), value=value, visits=visits, line=line)


def _children(nodes: np.ndarray, parent: int) -> list[int]:
    children, child = [], nodes["newest_child"][parent]
    while child:
        children.append(child)
        child = nodes["older_sibling"][child]
    return children


@kernel
def _simulate(tables: Tables, tree: Tree, row: np.ndarray, root_ply: int, first: int, stop: int) -> None:
    nodes = tree.nodes
    for fresh in range(first, stop):
        if nodes[0].proven:
            return
        position, ply, index = load(row), root_ply, 0
        ending, count = judge(tables, position, tree.history, ply, tree.actions)
        while ending == ONGOING and index != fresh:
            if nodes[index].children < count:
                index = _add_child(tree, index, fresh, count)
            else:
                index = _select(nodes, index)
            position, ply = play(tables, position, nodes[index].action), ply + 1
            tree.history[ply] = repetition_key(position)
            ending, count = judge(tables, position, tree.history, ply, tree.actions)
        if ending != ONGOING:
            nodes[index].proven = -final_value(ending, position.turn)
        _back_up(nodes, index, -_play_out(tables, tree, position, ply))


@inline
def _random_below(state: np.ndarray, limit: int) -> int:
    """Knuth's 64-bit linear congruential generator, of which only the high 31 bits are used."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return (state[0] >> 33 & 0x7FFFFFFF) * limit >> 31


@inline
def _add_child(tree: Tree, index: int, fresh: int, count: int) -> int:
    parent, child = tree.nodes[index], tree.nodes[fresh]
    if parent.children == 0:
        parent.moves, parent.first_move = count, _random_below(tree.random_state, count)
    child.action = tree.actions[(parent.first_move + parent.children) % count]
    child.parent, child.older_sibling = index, parent.newest_child
    parent.newest_child = fresh
    parent.children += 1
    return fresh


@inline
def _select(nodes: np.ndarray, index: int) -> int:
    """The child with the highest upper confidence bound, of those not proven to lose."""
    log_visits = math.log(nodes[index].visits)
    chosen, highest, child = 0, -math.inf, int(nodes[index].newest_child)
    while child:
        node = nodes[child]
        bound = node.total / node.visits + EXPLORATION * math.sqrt(log_visits / node.visits)
        if bound > highest and not node.proven:
            chosen, highest = child, bound
        child = node.older_sibling
    return chosen


@inline
def _play_out(tables: Tables, tree: Tree, position: Position, ply: int) -> int:
    """The result of random play from here, for the side to move here."""
    sign = 1
    while True:
        ending, count = judge(tables, position, tree.history, ply, tree.actions)
        if ending != ONGOING:
            return sign * final_value(ending, position.turn)
        position = play(tables, position, tree.actions[_random_below(tree.random_state, count)])
        ply, sign = ply + 1, -sign
        tree.history[ply] = repetition_key(position)


@inline
def _back_up(nodes: np.ndarray, index: int, result: int) -> None:
    while True:
        node = nodes[index]
        node.visits += 1
        node.total += result
        if index == 0:
            return
        index, result = node.parent, -result
        if node.proven == 1:
            nodes[index].proven = -1
        elif node.proven == -1 and _every_move_loses(nodes, index):
            nodes[index].proven = 1


@inline
def _every_move_loses(nodes: np.ndarray, index: int) -> bool:
    child = nodes[index].newest_child
    while child and nodes[child].proven == -1:
        child = nodes[child].older_sibling
    return child == 0 and nodes[index].children == nodes[index].moves
