"""Endings and errors in words for someone at the board, who has typed no command."""

import re
from typing import NamedTuple

from ..arena.records import GameRecord
from ..arena.records.headers import one_line
from ..env.game import Termination

RESIGNATION = "resignation"


class Ending(NamedTuple):
    headline: str
    reason: str


def ending_of(record: GameRecord) -> Ending | None:
    """How the game ended, in plain words."""
    if record.result == "*":
        return None
    headline = "A draw" if record.result == "draw" else f"{record.result.title()}s win"
    rules = record.game.rules
    loser = "goat" if record.result == "tiger" else "tiger"
    goats = f"{rules.captures_to_win} goat{'s' * (rules.captures_to_win > 1)}"
    reasons: dict[str, str] = {
        Termination.CAPTURES: f"The tigers have captured {goats}.",
        Termination.TIGERS_BLOCKED: "The tigers are trapped: none has a legal move.",
        Termination.GOATS_BLOCKED: "It is the goats' turn, and none has a legal move.",
        Termination.REPETITION: "The same position has come up three times.",
        Termination.MOVE_LIMIT: f"Nobody had won after {rules.move_limit} plies, the move limit.",
        RESIGNATION: f"The {loser}s resigned.",
        "": "The record does not say why.",
    }
    return Ending(headline, reasons.get(record.reason, f"The record says: {record.reason}"))


def explain(problem: Exception | str) -> str:
    """An error or a note, without error numbers and without advice on command-line flags.

    >>> explain(PermissionError(13, "Permission denied", "a.json"))
    'Cannot use a.json: Permission denied.'
    >>> explain("obx drops the rules; read it back with --rules. Leave --side out. Give --from pgn.")
    'obx drops the rules. Give the notation pgn.'
    """
    if isinstance(problem, OSError) and problem.strerror:
        problem = f"Cannot use {problem.filename or 'a file'}: {problem.strerror}."
    text = one_line(str(problem)).replace(" --from ", " the notation ")
    first, *later = re.split(r"(?=[.;] )", text)
    kept = [clause for clause in later if not re.search(r" --[a-z]", clause)]
    return text if kept == later else "".join([first, *kept]).removesuffix(".") + "."
