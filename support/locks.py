"""Keeping other processes out of a file or a folder."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from .errors import InputError

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)  # the last is Linux's own ENOTSUPP


@contextmanager
def locked(path: Path, refusal: str, wait_seconds: float = 0) -> Iterator[None]:
    """Hold the lock file `path`, or raise InputError(`refusal`). Even a killed process frees its lock.

    On a disk without locks, a marker names the holder. Only the holder's own machine can tell that it died.
    """
    marker = Path(f"{path}.held")
    try:
        try:
            held = FileLock(path, fallback_to_soft=False).acquire(timeout=wait_seconds)
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            held = SoftFileLock(marker).acquire(timeout=wait_seconds)
    except Timeout:
        with suppress(OSError):
            holder = re.match(r"(\d+)\s+([\w.-]+)", marker.read_text("ascii", "replace"))
            who = f"process {holder[1]} on {holder[2]}" if holder else "that process"
            refusal += f" If {who} has ended, delete {marker}."
        raise InputError(refusal) from None
    with held:
        yield
