"""Keeping other processes out of a file or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InputError


@contextmanager
def locked(path: Path, refusal: str, wait_seconds: float = 0) -> Iterator[None]:
    """Hold the lock file `path`, or raise InputError(`refusal`). Even a killed process frees its lock."""
    try:
        held = FileLock(path).acquire(timeout=wait_seconds)
    except Timeout:
        raise InputError(refusal) from None
    with held:
        yield
