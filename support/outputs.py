"""The guard on files that users name for output: only a file of the same kind is ever written over."""

import mmap
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import InputError


class FileKind(NamedTuple):
    description: str
    recognises: Callable[[Any], object]
    """Whether a file's content, mapped as bytes, is of this kind."""

    @staticmethod
    def matching(description: str, pattern: bytes) -> "FileKind":
        return FileKind(description, re.compile(pattern, re.DOTALL).match)


# matplotlib names itself in a PNG or an SVG, and has a second line of its own in a PDF.
PLOT = FileKind.matching(
    "an earlier plot", rb"(\x89PNG|<\?xml).{,2000}Matplotlib|%PDF-1.4\n%\xac\xdc \xab\xba"
)


def check_output(path: Path, kind: FileKind | None, source: str | Path | None = None) -> None:
    """Refuse a path that cannot be written, is `source` ("-" is standard input), or holds another kind.

    Without a `kind`, the file must be new.
    """
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
    if not path.is_file() or not path.stat().st_size:  # new, empty, a pipe or a device
        return
    if source is not None and _is_same_file(path, source):
        raise InputError(f"{path} is the file being read. Name another to write.")
    if kind is None:
        raise InputError(f"{path} exists. Name a new file.")
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if not kind.recognises(content):
            raise InputError(f"{path} exists, and is not {kind.description}. Move it, or write elsewhere.")


def _is_same_file(path: Path, source: str | Path) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(path.stat(), os.stat(sys.stdin.fileno() if source == "-" else source))
    return False
