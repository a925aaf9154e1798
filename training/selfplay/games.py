"""Playing self-play's games side by side, one search for each ply."""

from typing import NamedTuple

import numpy as np

from ...agents.search.batched import Search
from ...agents.search.memory import SearchResult
from ...env.game import action_buffer
from ...env.kernels import (
    CAPTURED,
    IN_HAND,
    MOVE_LIMIT,
    ONGOING,
    TIGER,
    TURN,
    GameBatch,
    advance,
    final_value,
)
from ...env.rules import Rules
from ...env.tables import Tables
from ...support.compiled import kernel
from ..config import SelfPlaySettings
from .opponents import Opponent


class Ply(NamedTuple):
    """One move of each game that was still going."""

    games: np.ndarray
    positions: np.ndarray
    search: SearchResult
    played: np.ndarray  # a column of `search`
    endings: np.ndarray  # how each game stood after it
    results: np.ndarray  # where it ended, the value for the side that moved
    captures: int
    after: np.ndarray  # the positions that it led to
    by_opponent: np.ndarray  # where the move was not the search's


def play_games(
    search: Search,
    games: GameBatch,
    settings: SelfPlaySettings,
    rng: np.random.Generator,
    opponent: Opponent | None = None,
) -> list[Ply]:
    """Play every game to its end, or until `settings` cut it off.

    An opponent's turns are searched too, since the network must value them in its own searches.
    """
    plies: list[Ply] = []
    live = np.arange(len(games.ply))
    quiet = np.zeros(len(live), np.int64)
    while len(live):
        before = games.positions.copy()
        found, played = _choose_moves(search, games, live, len(plies), settings, rng)
        actions = found.actions[np.arange(len(live)), played]
        by_opponent = np.zeros(len(live), bool)
        if opponent:
            by_opponent = opponent.take_turns(games, live, actions)
            played = (found.actions == actions[:, None]).argmax(axis=1)
        endings, results = np.zeros((2, len(live)), np.int64)
        _advance_games(search.rules.tables, games, actions, endings, results, action_buffer())

        captured = games.positions[:, CAPTURED] != before[:, CAPTURED]
        placed = games.positions[:, IN_HAND] != before[:, IN_HAND]
        quiet[live] = np.where(captured | placed, 0, quiet[live] + 1)
        spent = (quiet[live] == settings.quiet_plies) | (len(plies) + 1 == settings.max_plies)
        endings[spent & (endings == ONGOING)] = MOVE_LIMIT
        if settings.capture_credit:
            share = settings.capture_credit * (endings == MOVE_LIMIT)[:, None]
            found.outcome[:] += share * (_outcome_by_captures(search.rules, before) - found.outcome)
        after = games.positions.copy()
        plies.append(
            Ply(live, before, found, played, endings, results, int(captured.sum()), after, by_opponent)
        )
        if not (going := endings == ONGOING).all():
            live = live[going]
            games = GameBatch(*(array[going] for array in games))
    return plies


def _choose_moves(
    search: Search,
    games: GameBatch,
    live: np.ndarray,
    ply: int,
    settings: SelfPlaySettings,
    rng: np.random.Generator,
) -> tuple[SearchResult, np.ndarray]:
    """Gumbel's noise is what samples a move. PUCT's only widens the search, so it stays on throughout."""
    sampled = settings.sampled_plies is None or ply < settings.sampled_plies
    is_puct = search.settings.algorithm == "puct"
    noise = search.sample_noise(rng, len(live)) if sampled or is_puct else None
    found = search.run(games, noise, slots=live, continued=ply > 0)
    if sampled and is_puct:
        return found, (found.policy / rng.standard_exponential(found.policy.shape)).argmax(axis=1)
    return found, found.choice


def _outcome_by_captures(rules: Rules, positions: np.ndarray) -> np.ndarray:
    """(value, draw probability) for the mover, if the tigers won as often as they are near to it."""
    chance = positions[:, CAPTURED] / rules.captures_to_win
    return np.stack([np.where(positions[:, TURN] == TIGER, chance, -chance), 1 - chance], axis=1)


def count_games(plies: list[Ply]) -> dict[str, int]:
    endings = np.concatenate([ply.endings for ply in plies])
    ended = endings != ONGOING
    positions = np.concatenate([ply.positions for ply in plies])[ended]
    results = np.concatenate([ply.results for ply in plies])[ended]
    for_tigers = np.where(positions[:, TURN] == TIGER, results, -results)
    cut_off = endings[ended] == MOVE_LIMIT
    return {
        "games": len(results),
        "tiger_wins": int((for_tigers > 0).sum()),
        "goat_wins": int((for_tigers < 0).sum()),
        "draws": int(((results == 0) & ~cut_off).sum()),
        "cut_off": int(cut_off.sum()),
        "captures": sum(ply.captures for ply in plies),
    }


@kernel
def _advance_games(
    tables: Tables,
    games: GameBatch,
    actions: np.ndarray,
    endings: np.ndarray,
    results: np.ndarray,
    legal: np.ndarray,
) -> None:
    for game in range(len(actions)):
        games.ply[game] += 1
        position, history = games.positions[game], games.history[game]
        ending, _ = advance(tables, position, history, games.ply[game], int(actions[game]), legal)
        endings[game] = ending
        results[game] = -final_value(ending, position[TURN])
