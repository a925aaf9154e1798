"""What is learned from a shard's games: the targets of the value, the policy and the other heads."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...agents.search.nodes import Nodes
from ...env.kernels import CAPTURED, TIGER, TURN, Position
from ...support.compiled import kernel
from ...support.errors import InputError
from ..context import Context
from .samples import UNKNOWN_DELAY, Samples
from .trajectories import Trajectories


def default_targets(trajectories: Trajectories, context: Context) -> Samples:
    """Every ply is a sample, with a λ-return as its value, and so is every inner node."""
    return make_samples(trajectories, value_targets(trajectories, context), context)


def value_targets(trajectories: Trajectories, context: Context) -> np.ndarray:
    """For each ply, a λ-return with hindsight:

        G = (1 - λ) * search value + λ * max(-discount * the next ply's G, another move's value - margin)

    The max keeps a blunder that was made to explore out of the targets before it. The other move was only
    searched, never played out, so it pays a margin; else the search's errors would always favour the mover.
    An opponent's moves count as they were played, since its mistakes are there to be learned.
    """
    settings, played = context.config.selfplay, trajectories.played
    alternatives = np.full(len(played.value), -np.inf, np.float32)
    if settings.weighting == "hindsight":
        # MCTS knows little of a move with few visits, while a best-first search has valued every move alike.
        least_share = 0.0 if context.config.search.algorithm == "best-first" else 0.5
        _best_other_values(played, trajectories.move, least_share, alternatives)
        alternatives -= np.float32(settings.hindsight_margin) * ~trajectories.is_random
        alternatives[trajectories.by_opponent] = -np.inf

    targets = played.value.copy()
    last = np.cumsum(trajectories.lengths) - 1
    cut_off = last[trajectories.cut_off & settings.bootstrap]
    by_captures = played.positions[cut_off, CAPTURED] / context.rules.captures_to_win
    by_captures *= np.where(played.positions[cut_off, TURN] == TIGER, 1, -1)
    targets[cut_off] += settings.capture_credit * (by_captures - targets[cut_off])

    lambdas = np.full(len(targets), settings.td_lambda, np.float32)
    lambdas[cut_off] = 0
    _lambda_returns(
        targets, last, trajectories.results, alternatives, lambdas, context.config.search.discount
    )
    return targets


@kernel
def _best_other_values(played: Nodes, moves: np.ndarray, least_share: float, best: np.ndarray) -> None:
    """The best value of a move that was not played, among those with `least_share` of the most visits."""
    first = 0
    for row, count in enumerate(played.move_counts):
        max_visits = 0
        for move in range(first, first + count):
            max_visits = max(max_visits, played.visits[move])
        for move in range(first, first + count):
            is_candidate = move != first + moves[row] and played.visits[move] >= least_share * max_visits
            if is_candidate and played.move_values[move] > best[row]:
                best[row] = played.move_values[move]
        first += count


@kernel
def _lambda_returns(
    values: np.ndarray,
    last_rows: np.ndarray,
    results: np.ndarray,
    alternatives: np.ndarray,
    lambdas: np.ndarray,
    discount: float,
) -> None:
    """Turn the search's `values` into returns, from each game's last ply back."""
    for game, last in enumerate(last_rows):
        later = float(results[game])
        for row in range(last, last_rows[game - 1] if game else -1, -1):
            values[row] += lambdas[row] * (max(discount * later, alternatives[row]) - values[row])
            later = -values[row]


def make_samples(trajectories: Trajectories, values: np.ndarray, context: Context) -> Samples:
    """A sample for each ply with these `values`, followed by one for each inner node with the search's value.

    Inner nodes with fewer than `selfplay.min_visits` are left out. The policy's target is the search's.
    """
    played, inner = trajectories.played, trajectories.inner
    if (min_visits := context.config.selfplay.min_visits) > 1:
        visits = 1 + np.add.reduceat(inner.visits, inner.first_moves)  # the first one expanded the node
        inner = inner.take(np.flatnonzero(visits >= min_visits))
    if np.shape(values) != played.value.shape:
        raise InputError(
            f"make_samples needs a value for each of {len(played.value)} plies, not {np.shape(values)}."
        )
    auxiliary = np.zeros((len(values), 0))
    if context.heads:
        auxiliary = np.vstack([head_targets(game, context) for game in trajectories.games()])
    delay = _delay_targets(trajectories, context.config.search.discount)
    unknown = np.full((len(inner.value), auxiliary.shape[1]), np.nan)
    return Samples.join(
        [
            _samples_of(played, values, delay=delay, auxiliary=auxiliary),
            _samples_of(inner, inner.value, auxiliary=unknown),
        ]
    )


def _samples_of(nodes: Nodes, values: np.ndarray, **others: np.ndarray) -> Samples:
    surprise = np.abs(values - nodes.network_value)
    return Samples.of(
        nodes.positions, values, nodes.move_counts, nodes.actions, nodes.policy, surprise=surprise, **others
    )


def _delay_targets(trajectories: Trajectories, discount: float) -> np.ndarray:
    """For each ply, 1 - discount^(plies to the result). It is unknown unless a side won the game."""
    shares = 1 - discount ** np.arange(1, trajectories.lengths.max() + 1)
    return np.where(
        trajectories.results[trajectories.game] != 0, shares[trajectories.plies_left], UNKNOWN_DELAY
    )


def head_targets(positions: Sequence[Position], context: Context) -> np.ndarray:
    """The auxiliary heads' targets, side by side, for each position of a game but its last."""
    columns = [np.zeros((len(positions) - 1, 0), np.float32)]
    for name, (function, outputs) in context.heads.items():
        columns.append(column := np.full((len(positions) - 1, outputs), np.nan, np.float32))
        for ply, row in enumerate(column):
            if (answer := function(positions[ply:])) is None:
                continue
            with suppress(TypeError, ValueError), np.errstate(over="ignore"):
                row[:] = np.reshape(answer, outputs)
            if not np.isfinite(row).all():
                raise InputError(
                    f"The head {name!r} needs {outputs} finite numbers or None, not {answer!r:.60}."
                )
    return np.hstack(columns)
