"""The rule for output files: none is replaced without `--force`, and an input never is."""

import codecs
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from .errors import InputError

Inputs = Iterable[str | Path | None]
"""The arguments that may name a file to read, with or without `:options`. "-" is standard input."""


def check_output(path: Path | None, force: bool | None = None, inputs: Inputs = ()) -> None:
    """Refuse a path that cannot be written, is an input, or holds something and is not forced.

    `force` is None where the user has no way to give it.
    """
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
    if not _has_content(path):
        return
    if any(_names(str(source), path) for source in inputs if source):
        raise InputError(f"{path} is the file being read. Name another to write.")
    if not force:
        advice = "" if force is None else ", or replace it with --force"
        raise InputError(f"{path} exists. Name a new file{advice}.")


def check_record_file(path: Path | None, inputs: Inputs = ()) -> None:
    """Refuse to append games to an input, or to a file that lacks the `Format` header of our records."""
    check_output(path, force=True, inputs=inputs)
    if path and _has_content(path):
        with open(path, "rb") as file:
            start = file.read(10).removeprefix(codecs.BOM_UTF8)[:7]
        if not b"[Format".startswith(start):  # a crash may have cut the header short
            raise InputError(f"{path} exists, and is not a file of baghzero's game records. Name another.")


def free_name(path: Path, force: bool) -> Path:
    """Choose the path of an output that the user did not name: `a.png`, or else `a-2.png`, and so on."""
    if force or not os.path.lexists(path):
        return path
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in numbered if not os.path.lexists(candidate))


def _has_content(path: Path) -> bool:
    """A pipe, a device or an empty file has nothing to lose."""
    return path.is_file() and path.stat().st_size > 0


def _names(argument: str, path: Path) -> bool:
    for name in (argument, argument.rpartition(":")[0]):
        with suppress(OSError, ValueError):
            source = sys.stdin.fileno() if name == "-" else os.path.expanduser(name)
            if os.path.samestat(path.stat(), os.stat(source)):
                return True
    return False
