"""Where self-play's games begin. Games from the start alone are nearly all alike, and teach little."""

from functools import lru_cache

import numpy as np

from ...arena.match.openings import read_openings
from ...env.batches import are_possible, expand
from ...env.kernels import CAPTURED, IN_HAND
from ...env.rules import Rules
from ...support.errors import InputError
from ...support.files import user_path
from ..context import Context
from .samples import Samples

_ATTEMPTS = {"lead": 30, "surprise": 200}  # samples that are tried for each restart; few are surprising
_DECIDED = 0.8  # a position with a larger |value| than this has little left to teach
_OPEN = 0.4  # a sample's chance of being taken rises with its |value| or its surprise, up to this
_SLIGHT = 1e-4  # the weight of a sample that is taken only when there is no better
_BAND = 4  # the numbers of goats in hand that belong to one stage


def default_starts(samples: Samples, count: int, context: Context) -> np.ndarray:
    """Most games restart from recent samples, and the rest from the beginning or from scattered pieces.

    Each first makes up to `selfplay.random_moves` random moves. `selfplay.start_positions` replaces all that.
    """
    settings, rules, rng = context.config.selfplay, context.rules, context.rng
    if settings.start_positions:
        return rng.choice(positions_in(settings.start_positions, rules), count)
    positions = np.tile(np.array(rules.start, np.int64), (count, 1))
    lot = rng.random(count)
    if samples.size:
        restarts = lot < settings.replay_starts
        choose_rows = rows_by_stage if settings.restart_by == "stage" else restart_rows
        positions[restarts] = samples.positions[choose_rows(samples, restarts.sum(), context)]
    if settings.uncapture:  # good tigers soon capture, so self-play seldom sees a full board without captures
        chosen = rng.random(count) < settings.uncapture
        most = 1 + rng.integers(rules.captures_to_win, size=count)
        goats = chosen * np.minimum(positions[:, CAPTURED], most)
        positions[:, CAPTURED] -= goats
        positions[:, IN_HAND] += goats
    scattered = lot >= 1 - settings.random_starts
    positions[scattered] = scattered_positions(rules, scattered.sum(), rng)
    positions[_is_over(rules, positions)] = rules.start

    moves = rng.integers(settings.random_moves + 1, size=count)
    for move, uniforms in enumerate(rng.random((count, settings.random_moves)).T):
        moving = moves > move
        positions[moving] = _move_at_random(rules, positions[moving], uniforms[moving])
    return positions


def restart_rows(samples: Samples, count: int, context: Context) -> np.ndarray:
    """The rows of the samples to restart from.

    Games drift into long draws with many goats gone, and restarts would follow them there. So each restart
    first draws a phase and a limit on the captures. It then takes the first of some random samples that fits
    those and is not yet decided, with a chance that `selfplay.restart_by` sets. If none fits, it takes any.
    """
    settings, rng = context.config.selfplay, context.rng
    sliding = rng.random(count) < settings.sliding_starts
    max_captured = rng.integers(context.rules.captures_to_win, size=count)
    rows = np.empty(count, np.int64)
    wanted = np.arange(count)
    for _ in range(_ATTEMPTS[settings.restart_by]):
        rows[wanted] = tried = rng.integers(samples.size, size=len(wanted))
        positions, lead = samples.positions[tried], np.abs(samples.value[tried])
        fits = ((positions[:, IN_HAND] == 0) == sliding[wanted]) & (
            positions[:, CAPTURED] <= max_captured[wanted]
        )
        if settings.restart_by == "surprise":
            chance = samples.surprise[tried] / _OPEN
        else:
            chance = 0.2 + 0.8 * np.minimum(lead / _OPEN, 1)
        wanted = wanted[~fits | (lead >= _DECIDED) | (rng.random(len(wanted)) >= chance)]
    return rows


def rows_by_stage(samples: Samples, count: int, context: Context) -> np.ndarray:
    """The rows of the samples to restart from: by surprise, but equally many from each stage of the game.

    A stage is a number of captures and a band of goats in hand. Good play seldom reaches some of them, such
    as three captures early on, and a network makes most of its errors there.
    """
    sliding_share = context.config.selfplay.sliding_starts
    in_hand, captured = samples.positions[:, IN_HAND], samples.positions[:, CAPTURED]
    stages = -(-in_hand // _BAND) * context.rules.captures_to_win + captured
    weights = np.clip(samples.surprise / _OPEN, _SLIGHT, 1).astype(np.float64)
    weights[np.abs(samples.value) >= _DECIDED] = _SLIGHT
    # A stage with only a few samples gets less than its share, or many games would start alike.
    weights /= np.maximum(np.bincount(stages, weights), 1 + count / 100)[stages]
    for phase, share in (in_hand == 0, sliding_share), (in_hand > 0, 1 - sliding_share):
        weights[phase] *= max(share, _SLIGHT) / weights[phase].sum().clip(_SLIGHT)
    return context.rng.choice(samples.size, count, p=weights / weights.sum())


def scattered_positions(rules: Rules, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 5) positions with the pieces anywhere. In half of them all goats have been placed."""
    board = rules.board
    tigers = len(board.tiger_starts)
    captured = rng.integers(rules.captures_to_win, size=count)
    in_hand = rng.integers(board.goats - captured) * rng.integers(2, size=count)
    in_hand = np.maximum(in_hand, board.goats - captured - (board.points - tigers))  # the rest must fit
    rank = rng.random((count, board.points)).argsort(axis=1)
    bits = 1 << np.arange(board.points)
    is_goat = (rank >= tigers) & (rank < tigers + (board.goats - captured - in_hand)[:, None])
    return np.stack(
        [(rank < tigers) @ bits, is_goat @ bits, in_hand, captured, rng.integers(2, size=count)], 1
    )


def positions_in(name: str, rules: Rules) -> np.ndarray:
    """The positions in a file of positions, or where each game in a file of games ends."""
    if not (path := user_path(name)).is_file():
        raise InputError(f"There is no file at {path}. Give selfplay.start_positions positions or openings.")
    return _read_positions(str(path), path.stat().st_mtime_ns, rules)


@lru_cache(maxsize=1)
def _read_positions(path: str, _modified: int, rules: Rules) -> np.ndarray:
    return np.array([opening.game(rules).position for opening in read_openings(path, rules)], np.int64)


def checked_starts(given: np.ndarray, rules: Rules) -> np.ndarray:
    """What the part `starts` returned, if a game can start from each row. Kernels check no bounds."""
    positions = np.array(given)
    if (
        positions.ndim != 2
        or positions.shape[1] != 5
        or not len(positions)
        or positions.dtype.kind not in "iu"
    ):
        raise InputError(f"The part `starts` must return a (games, 5) array of integers, not {given!r:.60}.")
    positions = positions.astype(np.int64)
    wrong = ~are_possible(rules, positions)
    if wrong.any() or (wrong := _is_over(rules, positions)).any():
        raise InputError(
            f"The part `starts` returned {positions[wrong][0].tolist()}, from which no game can start."
        )
    return positions


def _is_over(rules: Rules, positions: np.ndarray) -> np.ndarray:
    return np.bincount(expand(rules, positions).parents, minlength=len(positions)) == 0


def _move_at_random(rules: Rules, positions: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Each position after the move that its uniform number picks, unless that would end the game."""
    moves = expand(rules, positions)
    counts = np.bincount(moves.parents)
    picked = np.cumsum(counts) - counts + (uniforms * counts).astype(np.int64)
    return np.where(moves.finished[picked, None], positions, moves.positions[picked])
