"""An analysis as a table for the terminal."""

from collections.abc import Sequence

from ..env.game import Side
from ..solver.table import VALUE_NAMES
from .analysis import MoveAnalysis
from .records.record import GameRecord

LINE_PLIES = 6
SHOWN_OPTIMAL_MOVES = 5


def format_analysis(number: int, record: GameRecord, analyses: Sequence[MoveAnalysis]) -> str:
    """Game `number` with a row for each move. Values are the goats', so that a column reads as one curve."""
    goat, tiger = (record.headers.get(side, "?") for side in ("Goat", "Tiger"))
    ending = {"*": "unfinished", "draw": "draw"}.get(record.result, f"{record.result}s win")
    title = f"Game {number}: {goat} (goats) against {tiger} (tigers), {ending}"
    exact = any(entry.exact_before is not None for entry in analyses)
    lines = [
        title + (f" ({record.reason})" if record.reason else ""),
        "Values are for the goats, from -1 to +1, before and after each move.",
        f"{'move':<15} before  after  {'exact  ' * exact}best line",
    ]
    for entry in analyses:
        sign = 1 if entry.side == Side.GOAT else -1
        values = (
            "-" if value is None else f"{sign * value:+z.2f}"
            for value in (entry.decision.value, entry.value_after)
        )
        verdict = "" if entry.exact_after is None else f"{_winner(entry.exact_after, entry.side):<7}"
        line = " ".join(move.name for move in entry.decision.line[:LINE_PLIES] or (entry.decision.move,))
        lines.append(f"{_label(entry):<15}{''.join(value.rjust(7) for value in values)}  {verdict}{line}")
    if exact:
        changes = [_change(entry) for entry in analyses if entry.changed_result]
        lines += ["Moves that changed the result:", *changes] if changes else ["No move changed the result."]
    return "\n".join(lines)


def _winner(value: int, mover: Side) -> str:
    return "draw" if value == 0 else str(mover if value > 0 else mover.opponent)


def _threw_away(entry: MoveAnalysis) -> bool:
    return (entry.exact_after or 0) < (entry.exact_before or 0)


def _label(entry: MoveAnalysis) -> str:
    dots = "." if entry.side == Side.GOAT else "..."
    return f"{entry.number}{dots} {entry.move}{'??' * _threw_away(entry)}"


def _change(entry: MoveAnalysis) -> str:
    before, after = (VALUE_NAMES[value or 0] for value in (entry.exact_before, entry.exact_after))
    text = f"  {_label(entry)} turned the {entry.side}s' {before} into a {after}"
    if not _threw_away(entry):
        return f"{text}, by repetition."
    shown = " ".join(move.name for move in entry.optimal_moves[:SHOWN_OPTIMAL_MOVES])
    hidden = len(entry.optimal_moves) - SHOWN_OPTIMAL_MOVES
    return f"{text}. Best: {shown}{f' and {hidden} more' if hidden > 0 else ''}."
