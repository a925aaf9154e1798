"""The executors on this machine, and the choice between them and a cluster."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from ..support.errors import InputError
from ..support.machine import core_count
from .executor import Executor, Result
from .units import ATTEMPTS, pack, run_unit, unpack, workers_keep_dying
from .worker_process import failed_start, kill_workers, start_worker, stop_if_importing_script

MAX_WORKERS = 1024


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Worker processes here (default: one for each core), or those of a Dask scheduler."""
    stop_if_importing_script()
    workers = core_count() if workers is None else workers
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"The number of workers must be from 1 to {MAX_WORKERS}, not {workers}.")
    executor: Executor
    if scheduler is None:
        executor = LocalExecutor(workers)
    else:
        try:
            from .cluster import ClusterExecutor
        except ModuleNotFoundError as error:
            raise InputError("--scheduler needs Dask: pip install 'baghzero[cluster]'.") from error
        executor = ClusterExecutor(scheduler, workers)
    with closing(executor):
        yield executor


class _Worker:
    """A process, as its parent sees it."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = start_worker(_serve, theirs)
        self._ready = False

    def run(self, unit: bytes) -> bytes | None:
        """The unit's packed result, or None if the process is dead."""
        try:
            # On Windows, the pipe of a process that dies while starting stays open.
            if not self._ready and self._connection not in wait([self._connection, self.process.sentinel]):
                raise EOFError
            self._ready = self._ready or self._connection.recv()
            self._connection.send_bytes(unit)
            return self._connection.recv_bytes()
        except (EOFError, OSError):
            self.process.join(5)
            if not self._ready and self.process.exitcode in (0, 1, 2):  # by itself, not by a signal
                raise failed_start() from None
            return None

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self._connection.close()


def _serve(connection: Any) -> None:
    with suppress(EOFError, OSError):
        connection.send(True)
        while True:
            connection.send_bytes(run_unit(connection.recv_bytes()))


class LocalExecutor(Executor):
    """A pool of threads, each of which hands its units to a spawned process of its own."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._threads = ThreadPoolExecutor(workers)
        self._by_thread: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Future[Result]:
        return self._threads.submit(self._run, pack(function, *args))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            kill_workers([worker.process for worker in self._by_thread.values()])
        self._threads.shutdown()
        while self._by_thread:
            self._by_thread.popitem()[1].stop()

    def _run(self, unit: bytes) -> Any:
        thread = threading.get_ident()
        for _ in range(ATTEMPTS):
            with self._lock:
                if self._closed:
                    raise RuntimeError("The executor is closed.")
                if thread not in self._by_thread:
                    self._by_thread[thread] = _Worker()
            if (outcome := self._by_thread[thread].run(unit)) is not None:
                return unpack(outcome)
            with self._lock:
                self._by_thread.pop(thread).stop()
        raise workers_keep_dying()
