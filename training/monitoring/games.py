"""What a worker reports of its shard's games, besides their samples."""

import numpy as np
from scipy.special import rel_entr

from ...arena.records import GameRecord, format_games
from ...env.game import Game
from ..context import Context
from ..selfplay.trajectories import Trajectories

_MIN_PRIOR = 1e-30  # float32 can round a prior to 0
_PROBED_PLIES = 2000


def log_search_kl(trajectories: Trajectories, context: Context) -> None:
    """Log how far the search moves the policy, as KL(search's policy ‖ prior) over the first plies."""
    plies = trajectories.played.first(_PROBED_PLIES)
    divergence = rel_entr(plies.policy, plies.priors.clip(min=_MIN_PRIOR)).sum()
    context.log("selfplay/search_kl", divergence / len(plies.positions))


def recorded_games(trajectories: Trajectories, context: Context) -> str:
    """The shard's share of `selfplay.record_games`, as PGN with the search's value at each move."""
    settings, played = context.config.selfplay, trajectories.played
    share = len(range(context.stream, settings.record_games, settings.shards or 1))
    actions, texts = trajectories.actions, []
    for end, length in zip(np.cumsum(trajectories.lengths[:share]), trajectories.lengths, strict=False):
        rows = range(end - length, end)
        game = Game(played.positions[rows[0]], rules=context.rules, moves=actions[rows])
        record = GameRecord(game, {"Event": "self-play", "Iteration": str(context.iteration)})
        for ply, row in enumerate(rows, 1):
            note = " random" if trajectories.is_random[row] else ""
            record.annotations[ply] = [f"{{{played.value[row]:+.2f}{note}}}"]
        texts.append(format_games([record]) + "\n")
    return "".join(texts)
