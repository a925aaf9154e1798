"""The executors on this machine, and the choice between them and a cluster."""

import atexit
import copy
import multiprocessing
import queue
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any, Generic

from ..support.errors import InputError
from ..support.machine import core_count
from .executor import Executor, Pending, Result
from .units import ATTEMPTS, Shared, Unit, run_unit, workers_keep_dying
from .worker_process import failed_start, start_worker, stop_if_importing_script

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


class InlineExecutor:
    """Runs each unit in this process, when its result is first asked for."""

    workers = 1

    def __init__(self) -> None:
        self._turn = threading.RLock()  # one unit at a time, however many threads ask

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Pending[Result]:
        return _Deferred(lambda: function(*args), self._turn)

    def share(self, value: Any) -> Any:
        return copy.deepcopy(value)  # as on other executors, later changes must not reach the units

    def close(self) -> None:
        """There is nothing to stop."""


class _Deferred(Generic[Result]):
    def __init__(self, call: Callable[[], Result], turn: AbstractContextManager[Any]) -> None:
        self._call: Callable[[], Result] | None = call
        self._turn = turn

    def result(self) -> Result:
        with self._turn:
            if self._call is not None:
                self._value, self._call = self._call(), None
        return self._value


class _Worker:
    """A process, as its parent sees it."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = start_worker(_serve, theirs)
        self._holds: weakref.WeakSet[Shared] = weakref.WeakSet()
        self._ready = False

    def run(self, unit: Unit) -> bytes | None:
        """The unit's packed result, or None if the process is dead."""
        try:
            # On Windows, the pipe of a process that dies while starting stays open.
            if not self._ready and self._connection not in wait([self._connection, self.process.sentinel]):
                raise EOFError
            self._ready = self._ready or self._connection.recv()
            new = {shared.key: shared.packed for shared in unit.shared if shared not in self._holds}
            self._holds.update(unit.shared)
            self._connection.send((unit.call, new, [shared.key for shared in self._holds]))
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
    held: dict[str, bytes] = {}
    with suppress(EOFError, OSError):
        connection.send(True)
        while True:
            call, new, still_wanted = connection.recv()
            held = {key: new.get(key) or held[key] for key in still_wanted}
            connection.send_bytes(run_unit(call, held))


class LocalExecutor:
    """Spawned processes, started as they are needed. A thread for each feeds it from one queue."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._queue: queue.SimpleQueue[Unit | None] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._started: list[_Worker] = []
        self._feeders: list[threading.Thread] = []
        self._unfinished = 0
        self._closed = False
        atexit.register(self.close)

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Pending[Result]:
        unit = Unit(function, args)
        with self._lock:
            self._require_open()
            if len(self._started) < min(self._unfinished + 1, self.workers):
                self._started.append(_Worker())
                feeder = threading.Thread(target=self._feed, args=(len(self._started) - 1,), daemon=True)
                feeder.start()
                self._feeders.append(feeder)
            self._unfinished += 1
            self._queue.put(unit)
        return unit

    def share(self, value: Any) -> Any:
        return Shared(value)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._started:
                worker.process.kill()
                self._queue.put(None)
        for feeder in self._feeders:
            feeder.join()
        atexit.unregister(self.close)

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("The executor is closed.")

    def _feed(self, index: int) -> None:
        while unit := self._queue.get():
            outcome: bytes | Exception
            try:
                outcome = self._run(index, unit)
            except Exception as error:
                outcome = error
            with self._lock:
                self._unfinished -= 1
            unit.finish(outcome)
        self._started[index].stop()

    def _run(self, index: int, unit: Unit) -> bytes:
        for attempt in range(ATTEMPTS):
            with self._lock:
                self._require_open()
                if attempt > 0:
                    self._started[index].stop()
                    self._started[index] = _Worker()
            if (packed := self._started[index].run(unit)) is not None:
                return packed
        raise workers_keep_dying()
