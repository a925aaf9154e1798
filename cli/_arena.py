"""What `pit` and `tournament` share."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

LOG_SECONDS = 10

OpeningsOption = Annotated[
    str | None,
    typer.Option(
        "--openings",
        help="drawn, sharp, random, none, or a file of positions. "
        "Default: drawn under the standard rules, and random under others.",
    ),
]
RecordOption = Annotated[Path | None, typer.Option("--record", help="Append the games to this file.")]


@contextmanager
def progress(unit: str) -> Iterator[Callable[[int, int, str], None]]:
    """Gives `show(done, total, note)`: a bar on a terminal, and a line now and then in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(unit, total=None)
            yield lambda done, total, note: bar.update(
                task, completed=done, total=total, description=f"{done}/{total} {unit} {note}"
            )
        return
    last = time.monotonic()

    def show(done: int, total: int, note: str) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            print(f"{done}/{total} {unit} {note}".rstrip(), file=sys.stderr, flush=True)

    yield show
