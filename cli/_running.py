"""What commands do around their work: check the files they will write, choose the table, show progress."""

import codecs
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..support.errors import InputError

LOG_SECONDS = 10


def check_new_file(path: Path | None) -> None:
    """Find a bad path before the work, and never overwrite."""
    if path and (path.exists() or not path.parent.is_dir()):
        raise InputError(f"Cannot create {path}. Name a new file in a folder that exists.")


def check_record_file(path: Path | None) -> None:
    """Find a bad path before the games are played, and never append to another kind of file."""
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"Cannot record to {path}. Name a file in a folder that exists.")
    if path and path.is_file():
        with open(path, "rb") as file:
            if not b"[Format".startswith(file.read(10).removeprefix(codecs.BOM_UTF8)[:7]):
                raise InputError(f"{path} exists, and --record did not write it. Name another file.")


@contextmanager
def using_table(folder: Path | None) -> Iterator[None]:
    """Make `folder` the default, for `perfect` too and in the worker processes that start meanwhile."""
    before = os.environ.get("BAGHZERO_TABLE", "")
    os.environ["BAGHZERO_TABLE"] = str(folder or before)
    try:
        yield
    finally:
        os.environ["BAGHZERO_TABLE"] = before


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
