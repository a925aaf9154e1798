"""Which rules can have a table, which share one, and where it is kept."""

import hashlib
import os
from pathlib import Path

from ..env.rules import BOARDS, STANDARD, Rules
from ..support.errors import InputError
from ..support.files import cache_folder, user_path
from .cubes import BIT_AXES
from .layout import count_axes
from .storage import MANIFEST, Manifest


def values_hold(rules: Rules, solved: Rules = STANDARD) -> bool:
    """Whether the values of one game are right for another. Only forbidding repeats changes them."""
    same = (solved.board, solved.captures_to_win) == (rules.board, rules.captures_to_win)
    return same and rules.repetition != "forbidden"


def require_solvable(rules: Rules) -> None:
    if rules.repetition == "forbidden":
        raise InputError(
            "Where repeats are forbidden, a position's value depends on the game before it, so no table can "
            "hold it. Use rules that allow them, such as the standard rules."
        )
    if count_axes(rules) < BIT_AXES:
        raise InputError(f"The solver needs a board with {BIT_AXES} points or more besides the tigers'.")


def table_folder(folder: str | Path | None = None, rules: Rules | None = None) -> Path:
    """Where the table for `rules` is, or will be built.

    The home of tables is `folder`, or else BAGHZERO_TABLE, or else `table` in the cache folder. The standard
    table is in the home itself, and any other in a folder inside it. Naming that folder will do as well.
    With no `rules` it is the home's own table, or else the only one inside a `folder` that was given.
    """
    home = user_path(folder or os.environ.get("BAGHZERO_TABLE") or cache_folder() / "table")
    if rules is None:
        inside = tables_inside(home) if folder and not (home / MANIFEST).exists() else []
        return inside[0] if len(inside) == 1 else home
    name = table_name(rules)
    try:
        in_home = values_hold(rules, Manifest.load(home).rules)
    except InputError:  # opening the table, or solving it, will say what is wrong
        in_home = values_hold(rules) or home.name == name
    return home if in_home else home / name


def tables_inside(home: Path) -> list[Path]:
    return [manifest.parent for manifest in home.glob(f"*-captures/{MANIFEST}")]


def table_name(rules: Rules) -> str:
    """Its folder's name, which is part of the stored format. A user's board goes by its shape."""
    board = rules.board
    shape = repr((board.rows, board.lines, board.tiger_starts, board.goats))
    own_name = f"board-{hashlib.sha256(shape.encode()).hexdigest()[:12]}"
    name = next((name for name, built_in in BOARDS.items() if built_in == board), own_name)
    return f"{name}-{rules.captures_to_win}-captures"
