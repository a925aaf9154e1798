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

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return loky.cpu_count()


def memory_limit() -> int:
    """The bytes of memory in the machine, or fewer in a container or a job. Every cgroup above ours binds."""
    limit = psutil.virtual_memory().total
    cgroups = _OWN_CGROUPS.read_text() if _OWN_CGROUPS.exists() else ""
    for controller, own in re.findall(r"^\d+:(memory|):/(.*)", cgroups, re.MULTILINE):
        name = "memory.limit_in_bytes" if controller else "memory.max"  # in version 1, and in version 2
        for group in (own, *Path(own).parents):
            with suppress(OSError, ValueError):  # no such file, or it says "max"
                limit = min(limit, int((_CGROUPS / controller / group / name).read_text()))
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
