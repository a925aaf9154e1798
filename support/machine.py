"""The machine: the cores and the memory that this process may use, its environment and its shell."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import loky
import psutil

# A container's memory limit, under cgroup v2 and v1.
_MEMORY_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return loky.cpu_count()


def memory_limit() -> int:
    """The bytes of memory in the machine, or in the container if that has fewer."""
    limit = psutil.virtual_memory().total
    for file in _MEMORY_LIMIT_FILES:
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            limit = min(limit, int(Path(file).read_text()))
    return limit


def free_memory() -> int:
    """The bytes of memory that are free in the machine, up to `memory_limit`."""
    return min(psutil.virtual_memory().available, memory_limit())


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` means that memory ran out. torch says so only in the text of a RuntimeError."""
    said = re.search(r"DefaultCPUAllocator|out of memory|bad_alloc", str(error))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(said))


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables within a block, for this process and those that it starts there."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def shell_command(*words: str) -> str:
    """Quote a command for the user to paste. On Windows, cmd and PowerShell both take double quotes."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w./\\:-]+", word) else f'"{word}"' for word in words)
