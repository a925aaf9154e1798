"""Which moves gave something away, and how well one side played a game."""

from collections.abc import Mapping
from typing import Literal

from ..agents.minimax.agent import MinimaxAgent
from ..env.board import Move
from ..env.game import Game, Side, Termination, stages
from ..solver import Table, find_table

Judge = Literal["table", "minimax"]
_DEPTH = 4
_TOLERANCE = 0.15  # about half a goat in minimax's values, and less than any step in the table's


def exact_values(game: Game, table: Table) -> dict[Move, int]:
    """The table's value of each move, corrected where the move or a reply to it draws by repetition."""
    values = table.move_values(game.position)
    if game.position.in_hand:  # no position can recur yet
        return values
    for move in values:
        after = game.after(move)
        if _is_repeated(after):
            values[move] = 0
        elif any(_is_repeated(after.after(reply)) for reply in after.legal_moves()):
            values[move] = min(values[move], 0)
    return values


def _is_repeated(game: Game) -> bool:
    return game.outcome is not None and game.outcome.termination == Termination.REPETITION


def judge_moves(game: Game, side: Side) -> tuple[list[bool], Judge]:
    """Whether each of `side`'s moves gave nothing away, leaving out forced moves and lost positions."""
    table = find_table(game.rules)
    minimax = MinimaxAgent(depth=_DEPTH)

    def move_values(stage: Game) -> Mapping[Move, float]:
        if table:
            return exact_values(stage, table)
        return {move: minimax.choose(stage, among=[move]).value or 0.0 for move in stage.legal_moves()}

    sound = []
    for stage, move in zip(stages(game), game.moves, strict=False):
        if stage.turn == side:
            values = move_values(stage)
            best = max(values.values())
            if len(values) > 1 and best > -1:
                sound.append(values[move] >= best - _TOLERANCE)
    return sound, "table" if table else "minimax"
