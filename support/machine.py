"""The machine: the cores and the memory that this process may use, and its shell."""

import math
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_MEMORY_FILES = (  # the limit, the use, and the prefix in memory.stat: of cgroup v2, then v1
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for a while, for this process and those that it starts meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    cores = os.cpu_count() or 1
    with suppress(AttributeError, psutil.Error):  # macOS has no affinity
        cores = len(psutil.Process().cpu_affinity())
    for group in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def memory_limit() -> int:
    """In bytes: the machine's, or less in a container or a job."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_allowances())])


def free_memory() -> int:
    """In bytes: what is left of `memory_limit`."""
    left = (max(0, limit - used) for limit, used in _memory_allowances())
    return min([psutil.virtual_memory().available, *left])


def is_out_of_memory(error: BaseException) -> bool:
    """torch tells of it only in the text of a RuntimeError, except on CUDA."""
    said = re.search(r"DefaultCPUAllocator|out of memory|bad_alloc", str(error))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(said))


def shell_command(*words: str) -> str:
    """A command for the user to paste. On Windows, cmd and PowerShell both take double quotes."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w./\\:-]+", word) else f'"{word}"' for word in words)


def _memory_allowances() -> Iterator[tuple[int, int]]:
    """Each limit on this process, with the bytes of it in use. Cached files give way, and do not count."""
    for group in _cgroups("memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            try:
                limit = int((group / limit_file).read_text())
            except (OSError, ValueError):  # the other version's file, or "max"
                continue
            used = 0
            with suppress(OSError, ValueError):
                stat = (group / "memory.stat").read_text()
                cached = re.findall(rf"^{prefix}(?:in)?active_file (\d+)", stat, re.MULTILINE)
                used = int((group / use_file).read_text()) - sum(map(int, cached))
            yield limit, used


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups and of all above them, since each one's limit binds."""
    try:
        lines = _OWN_CGROUPS.read_text().splitlines()
    except OSError:  # not Linux
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = _CGROUPS / controller if controllers else _CGROUPS
            own = Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))
