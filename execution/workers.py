"""Choosing where units of work run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..support.errors import InputError
from ..support.machine import core_count
from .executor import Executor
from .local import LocalExecutor

MAX_WORKERS = 1024


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Open an executor with `workers` processes, by default one for each core, or with a Dask scheduler's.

    With 0 workers, units run in the calling process.
    """
    workers = core_count() if workers is None else workers
    if not 0 <= workers <= MAX_WORKERS:
        raise InputError(f"The number of workers must be from 0 to {MAX_WORKERS}, not {workers}.")
    if scheduler is None:
        with closing(LocalExecutor(workers) if workers else Executor()) as executor:
            yield executor
        return
    if workers == 0:
        raise InputError("--workers 0 runs everything in this process, and --scheduler elsewhere. Give one.")
    try:
        from .cluster import open_cluster
    except ModuleNotFoundError as error:
        raise InputError("--scheduler needs Dask: pip install 'baghzero[cluster]'.") from error
    with open_cluster(scheduler, workers) as executor:
        yield executor
