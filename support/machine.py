"""The cores and the memory that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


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
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def free_memory() -> int:
    """In bytes."""
    return min(psutil.virtual_memory().available, memory_limit())


def memory_limit() -> int:
    """In bytes."""
    limit = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # a container may have less than its host
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit
