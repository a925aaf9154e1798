"""What a worker reports of its shard's games, besides their samples."""

import numpy as np

from ...arena.records import GameRecord, format_games
from ...env.game import Game
from ..context import Context
from ..selfplay.trajectories import Trajectories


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
