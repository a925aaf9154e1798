"""An analysis as tables for the terminal."""

from collections.abc import Sequence
from typing import Any

from ..env.game import Side
from ..solver.table import VALUE_NAMES
from ..support.reporting import aligned
from .analysis import MoveAnalysis
from .records.record import GameRecord

LINE_PLIES = 6
SHOWN_OPTIMAL_MOVES = 5


def format_analysis(number: int, record: GameRecord, analyses: Sequence[MoveAnalysis]) -> str:
    """Game `number` with a row for each move. Values are the goats', so that a column reads as one curve."""
    goat, tiger = (record.headers.get(side, "?") for side in ("Goat", "Tiger"))
    ending = {"*": "unfinished", "draw": "draw"}.get(record.result, f"{record.result}s win")
    reason = f" ({record.reason})" if record.reason else ""
    exact = any(entry.exact_before is not None for entry in analyses)
    rows, changes = [["move", "before", "after", "exact" * exact, "best line"]], []
    for entry in analyses:
        sign, dots = (1, ".") if entry.side == Side.GOAT else (-1, "...")
        before, after = entry.exact_before or 0, entry.exact_after or 0
        label = f"{entry.number}{dots} {entry.move}{'??' * (after < before)}"
        values = (_value(value and sign * value) for value in (entry.decision.value, entry.value_after))
        winner = {1: "goat", 0: "draw", -1: "tiger"}[sign * after]
        rows.append([label, *values, winner * exact, " ".join(entry.report()["best_line"][:LINE_PLIES])])
        if entry.changed_result:
            change = f"  {label} turned the {entry.side}s' {VALUE_NAMES[before]} into a {VALUE_NAMES[after]}"
            changes.append(
                change + (f". Best: {_some(entry.optimal_moves)}." if after < before else ", by repetition.")
            )
    summary = ["Moves that changed the result:", *changes] if changes else ["No move changed the result."]
    title = f"Game {number}: {goat} (goats) against {tiger} (tigers), {ending}{reason}"
    key = "Values are for the goats, from -1 to +1, before and after each move."
    return "\n".join([title, key, aligned(rows, left=(0, 3, 4)), *(summary if exact else ())])


def format_problem(number: int, found: dict[str, Any]) -> str:
    """A result of `analyze_problem`, with a row for each move."""
    marks = {"optimal": found["optimal_moves"], "chosen": [found["best_move"]], "played": [found["played"]]}
    rows = [
        ["for the mover", "agent", "exact", ""],
        ["position", _value(found["value"]), found["exact"] or "-", ""],
    ]
    for move in found["moves"]:
        notes = ", ".join(mark for mark, names in marks.items() if move["move"] in names)
        rows.append([move["move"], _value(move["value"]), move["exact"] or "-", notes])
    return f"Position {number}: {found['position']}\n{aligned(rows, left=(0, 2, 3))}"


def _value(value: float | None) -> str:
    return "-" if value is None else f"{value:+z.2f}"


def _some(moves: Sequence[object]) -> str:
    hidden = len(moves) - SHOWN_OPTIMAL_MOVES
    return " ".join(map(str, moves[:SHOWN_OPTIMAL_MOVES])) + (f" and {hidden} more" if hidden > 0 else "")
