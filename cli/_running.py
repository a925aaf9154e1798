"""What commands do around their work: choose the table, show progress, print the report."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from ..support.files import user_path
from ..support.machine import environment
from ..support.reporting import printable_lines

LOG_SECONDS = 10


def using_table(folder: Path | None) -> AbstractContextManager[object]:
    """Make `folder` the default, for `perfect` too and in the worker processes that start meanwhile."""
    from ..solver import open_table
    from ..solver.folders import tables_inside

    if folder and not tables_inside(user_path(folder)):
        open_table(folder)  # one that was asked for must not be missing in silence
    return environment({"BAGHZERO_TABLE": str(folder)} if folder else {})


@contextmanager
def progress(unit: str) -> Iterator[Callable[..., None]]:
    """Gives `show(done, total, note="")`: a bar on a terminal, and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import Progress

    logged = time.monotonic()
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(unit, total=None)

    def show(done: float, total: int, note: str = "") -> None:
        nonlocal logged
        line = f"{int(done)}/{total} {unit} {note}".rstrip()
        bar.update(task, completed=done, total=total, description=line)
        if not sys.stderr.isatty() and time.monotonic() - logged >= LOG_SECONDS:
            logged = time.monotonic()
            with suppress(BrokenPipeError):  # the work is worth finishing, even if nobody watches
                print(line, file=sys.stderr, flush=True)

    with bar if sys.stderr.isatty() else nullcontext():
        yield show


def note(text: str) -> None:
    print(f"Note: {printable_lines(text)}", file=sys.stderr)


def given(**flags: object) -> dict[str, object]:
    """The flags that the user set."""
    return {name: value for name, value in flags.items() if value is not None}


def print_report(report: object, summary: str, as_json: bool) -> None:
    """Print a report or its summary. Its names may be anybody's, so control codes are spelled out."""
    print(json.dumps(report, indent=2, allow_nan=False) if as_json else printable_lines(summary), flush=True)
