"""How well one side played a game."""

from collections.abc import Mapping
from typing import Literal

from ..agents.minimax.agent import MinimaxAgent
from ..env.board import Move
from ..env.game import Game, Side, stages
from ..solver import find_table

Judge = Literal["table", "minimax"]
_DEPTH = 4
_TOLERANCE = 0.15  # about half a goat in minimax's values, and less than any step in the table's


def accuracy(game: Game, side: Side) -> tuple[float | None, Judge]:
    """The share of `side`'s moves that gave nothing away, leaving out forced moves and lost positions."""
    table = find_table(game.rules)
    minimax = MinimaxAgent(depth=_DEPTH)

    def move_values(stage: Game) -> Mapping[Move, float]:
        if table:
            return table.move_values(stage.position)
        return {move: minimax.choose(stage, among=[move]).value or 0.0 for move in stage.legal_moves()}

    sound = []
    for stage, move in zip(stages(game), game.moves, strict=False):
        if stage.turn == side:
            values = move_values(stage)
            best = max(values.values())
            if len(values) > 1 and best > -1:
                sound.append(values[move] >= best - _TOLERANCE)
    return (sum(sound) / len(sound) if sound else None), ("table" if table else "minimax")
