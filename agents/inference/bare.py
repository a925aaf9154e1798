"""A network's own answers, without a search."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...env.kernels import GameBatch, canonical, judge, load, store
from ...env.rules import Rules
from ...env.tables import Tables
from ...support.compiled import kernel
from ...support.errors import InputError
from ..search.base import Evaluator
from ..search.memory import DELAY, Leaves, max_moves
from ..search.nodes import Nodes
from ..search.outcomes import undiscounted

_MAX_LOGIT = 1e12  # far above a mask's 1e9, and far enough below overflow to vouch for the rest of a search


class BareAnswers(NamedTuple):
    nodes: Nodes
    """As a search of no simulations would describe the positions."""
    wdl: np.ndarray
    """(n, 3): the chances of a win, a draw and a loss, without the discount."""


def ask_network(
    rules: Rules, evaluator: Evaluator, games: GameBatch, name: str = "The network"
) -> BareAnswers:
    """The policy and the outcome in unfinished games. The network is shown canonical images."""
    count = len(games.ply)
    leaves = Leaves.allocate(count, max_moves(rules))
    actions = np.zeros_like(leaves.actions)
    _list_moves(rules.tables, games, actions, leaves.action_counts)
    leaves.positions[:], leaves.actions[:] = games.positions, actions
    make_canonical(rules.tables, leaves.positions, leaves.actions)
    evaluator.evaluate(leaves, count)

    legal = np.arange(actions.shape[1]) < leaves.action_counts[:, None]
    if not all((np.abs(logits) < _MAX_LOGIT).all() for logits in (leaves.logits[legal], leaves.outcomes)):
        raise InputError(f"{name} overflows: its outputs are beyond ±{_MAX_LOGIT:.0e}. Use other weights.")
    policy = softmax(np.where(legal, leaves.logits, -np.inf), axis=1)
    chances = softmax(leaves.outcomes[:, :DELAY].astype(float), axis=1)
    value = (chances[:, 0] - chances[:, 2]).astype(np.float32)
    priors = policy[legal]
    nodes = Nodes(
        positions=games.positions,
        value=value,
        network_value=value,
        choice=policy.argmax(axis=1),
        move_counts=leaves.action_counts,
        actions=actions[legal],
        priors=priors,
        visits=np.zeros(len(priors), np.int32),
        move_values=np.full_like(priors, np.nan),
        policy=priors,
    )
    return BareAnswers(nodes, np.stack(undiscounted(chances.T, leaves.outcomes[:, DELAY]), axis=1))


@kernel
def _list_moves(tables: Tables, games: GameBatch, actions: np.ndarray, counts: np.ndarray) -> None:
    for game in range(len(counts)):
        position = load(games.positions[game])
        counts[game] = judge(tables, position, games.history[game], games.ply[game], actions[game])[1]


@kernel
def make_canonical(tables: Tables, positions: np.ndarray, actions: np.ndarray) -> None:
    """Replace each position by its canonical image, and its row of actions likewise, but for any of -1."""
    for row in range(len(positions)):
        image, symmetry = canonical(tables, load(positions[row]))
        store(positions[row], image)
        for column in range(actions.shape[1]):
            if actions[row, column] >= 0:
                actions[row, column] = tables.action_image[symmetry, actions[row, column]]
