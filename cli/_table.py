"""What the commands that use the solver's table share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

TableOption = Annotated[
    Path | None,
    typer.Option(
        "--table", help="The solver's table. Default: $BAGHZERO_TABLE, or else `table` in the cache folder."
    ),
]


@contextmanager
def using_table(folder: Path | None) -> Iterator[None]:
    """Make `folder` the default, for `perfect` too and in the worker processes that start meanwhile."""
    before = os.environ.get("BAGHZERO_TABLE", "")
    os.environ["BAGHZERO_TABLE"] = str(folder or before)
    try:
        yield
    finally:
        os.environ["BAGHZERO_TABLE"] = before


def check_new_file(path: Path | None) -> None:
    """Find a bad path before the work, and never overwrite."""
    from ..env import InputError

    if path and (path.exists() or not path.parent.is_dir()):
        raise InputError(f"Cannot create {path}. Name a new file in a folder that exists.")
