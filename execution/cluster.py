"""The executor for many machines, on Dask distributed.

Units wait here and go one at a time to a free worker, by name. Left to itself, Dask would send them to the
worker that already holds the weights, and to workers with another version of this package.
"""

import asyncio
import atexit
import itertools
import logging
import pkgutil
import re
import tempfile
import threading
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import Any

import dask.config
from distributed import Client, Future, Scheduler, Worker
from distributed.utils import silence_logging_cmgr

from .. import __version__
from ..support.errors import InputError
from .executor import Pending, Result
from .units import ATTEMPTS, Shared, Unit, run_unit, workers_keep_dying
from .worker_process import failed_start, start_worker

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
"""A scheduler that does not answer for this long is lost."""
_POLL_SECONDS = 0.25

# Without a host, Dask listens on every interface and aims a socket at a public address to learn its own.
_LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "port": 0,
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",
}
_NO_PAGES_OR_PROFILER = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}

_log = logging.getLogger(__name__)


class ClusterExecutor:
    """Runs units on the scheduler at `address`. For `local`, it starts one with `local_workers` workers.

    Dask's client has an event loop in a thread of its own, so that work goes on while the caller computes.
    """

    def __init__(self, address: str, local_workers: int) -> None:
        self._address = _checked_address(address)
        self._local_workers = local_workers if self._address == "local" else 0
        self._order = itertools.count()
        self._queue: asyncio.PriorityQueue[tuple[int, int, Unit]] = asyncio.PriorityQueue()  # order, attempts
        self._unfinished: set[Unit] = set()
        self._uploads: weakref.WeakKeyDictionary[Shared, Future] = weakref.WeakKeyDictionary()
        self._accepted: set[str] = set()
        self._refused: set[str] = set()
        self._lock = threading.Lock()
        self._failure: Exception | None = None
        self._ready = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._main = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()
        atexit.register(self.close)
        try:
            while not self._ready.wait(0.5):
                pass
            if self._failure:
                raise self._failure
        except BaseException:
            self.close()
            raise

    @property
    def workers(self) -> int:
        return self._local_workers or max(len(self._accepted), 1)

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Pending[Result]:
        unit = Unit(function, args)
        with self._lock:
            if self._failure:
                raise self._failure
            self._unfinished.add(unit)
            self._loop.call_soon_threadsafe(self._queue.put_nowait, (next(self._order), 0, unit))
        return unit

    def share(self, value: Any) -> Any:
        return Shared(value)

    def close(self) -> None:
        with self._lock:
            if not self._failure:
                self._loop.call_soon_threadsafe(self._main.cancel)
        self._fail(RuntimeError("The executor is closed."))
        self._thread.join(CONNECT_SECONDS)
        atexit.unregister(self.close)

    def _fail(self, error: Exception) -> None:
        with self._lock:
            self._failure = self._failure or error
            while self._unfinished:
                self._unfinished.pop().finish(self._failure)
        self._ready.set()

    def _finish(self, unit: Unit, outcome: bytes | Exception) -> None:
        with self._lock:
            if unit in self._unfinished:
                self._unfinished.remove(unit)
                unit.finish(outcome)

    def _run_loop(self) -> None:
        with (
            _dask_silenced(),
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}),  # weights are large
            suppress(asyncio.CancelledError),
            asyncio.Runner(loop_factory=lambda: self._loop),
        ):
            self._loop.run_until_complete(self._main)

    async def _run(self) -> None:
        async with AsyncExitStack() as stack:
            try:
                address = self._address
                if self._local_workers:
                    address = await stack.enter_async_context(_local_cluster(self._local_workers, self._fail))
                await self._follow_workers(await _connect(address, stack))
            except Exception as error:
                self._fail(error)

    async def _follow_workers(self, client: Client) -> None:
        """Keep one feeder for each worker that the scheduler has."""
        feeders: dict[str, asyncio.Task[None]] = {}
        waiting = False
        try:
            while not self._failure:
                present = await self._list_workers(client)
                for worker, feeder in list(feeders.items()):
                    if worker not in present or feeder.done():
                        feeders.pop(worker).cancel()
                self._refused &= present
                self._accepted &= present
                for worker in present - self._refused - feeders.keys():
                    feeders[worker] = asyncio.create_task(self._feed(client, worker))
                if self._accepted and (self._local_workers or self._accepted | self._refused == present):
                    self._ready.set()
                if not self._local_workers and waiting != (present == self._refused):
                    waiting = not waiting
                    advice = f"No workers: waiting for one. Start some with `dask worker {self._address}`."
                    _log.warning(advice if waiting else "A worker has joined.")
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            for feeder in feeders.values():
                feeder.cancel()

    async def _list_workers(self, client: Client) -> set[str]:
        with suppress(OSError):
            if client.status == "running":
                answer = asyncio.ensure_future(client.nthreads())
                # Polls are counted, not seconds, so that a suspended process does not give up on waking.
                for _ in range(int(SILENCE_SECONDS / _POLL_SECONDS)):
                    await asyncio.wait([answer], timeout=_POLL_SECONDS)
                    if answer.done():
                        return set(answer.result())
                    if client.status != "running":
                        break
                answer.cancel()
        raise ConnectionError(
            f"Lost the Dask scheduler at {self._address}. Start it again, then resume: finished work is kept."
        )

    async def _feed(self, client: Client, worker: str) -> None:
        """Errors here are the cluster's, not a unit's. `_follow_workers` finds the cause or starts again."""
        with suppress(Exception):
            if await self._admit(client, worker):
                while True:
                    await self._run_next(client, worker)

    async def _admit(self, client: Client, worker: str) -> bool:
        try:  # the standard library asks, because the worker may lack this package
            version = await client.submit(
                pkgutil.resolve_name, "baghzero:__version__", workers=worker, pure=False
            )
        except (ImportError, AttributeError):
            version = "missing"
        if version != __version__:
            _log.warning(
                f"Refused the worker {worker}: its baghzero is {version}. Install {__version__} there."
            )
        (self._accepted if version == __version__ else self._refused).add(worker)
        return version == __version__

    async def _run_next(self, client: Client, worker: str) -> None:
        order, attempts, unit = await self._queue.get()
        try:
            keys, uploads = [shared.key for shared in unit.shared], self._upload(client, unit)
            task = client.submit(_run_unit, unit.call, keys, *uploads, workers=worker, pure=False)
            try:
                self._finish(unit, await task)
            finally:
                task.release()
        except BaseException:
            if attempts + 1 < ATTEMPTS:
                self._queue.put_nowait((order, attempts + 1, unit))
            else:
                self._finish(unit, workers_keep_dying())
            raise

    def _upload(self, client: Client, unit: Unit) -> list[Future]:
        """Send each shared value once: as a task, which unlike scattered data outlives its workers."""
        for shared in unit.shared:
            if shared not in self._uploads:
                self._uploads[shared] = client.submit(bytes, shared.packed, key=f"shared-{shared.key}")
        return [self._uploads[shared] for shared in unit.shared]


def _run_unit(call: bytes, keys: list[str], *values: bytes) -> bytes:
    return run_unit(call, dict(zip(keys, values, strict=True)))


def _checked_address(address: str) -> str:
    address = address.strip()
    if address.lower() == "local":
        return "local"
    parts = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", address)
    if not parts or not 0 < int(parts[1]) < 2**16:
        raise InputError(f"{address!r} is not a scheduler. Give tcp://HOST:PORT, tls://HOST:PORT or local.")
    return address


async def _connect(address: str, stack: AsyncExitStack) -> Client:
    client = Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS)
    stack.push_async_callback(client.close, timeout=2)
    try:
        return await client
    except (OSError, RuntimeError, TypeError) as error:  # the last two are how Dask refuses TLS settings
        raise InputError(
            f"Cannot connect to a Dask scheduler at {address}. Check the address, that `dask scheduler` "
            f"runs there, and that both ends have the same TLS settings.\n{str(error).splitlines()[0]}"
        ) from error


@asynccontextmanager
async def _local_cluster(workers: int, fail: Callable[[Exception], None]) -> AsyncIterator[str]:
    """A scheduler on loopback, with worker processes that are replaced when they die."""
    with dask.config.set(_NO_PAGES_OR_PROFILER):
        scheduler = Scheduler(**_LOOPBACK)
    processes: list[BaseProcess] = []

    async def replace_the_dead() -> None:
        one_has_joined = False
        while True:
            one_has_joined = one_has_joined or bool(scheduler.workers)
            if not one_has_joined and any(process.exitcode in (0, 1, 2) for process in processes):
                return fail(failed_start())
            processes[:] = [process for process in processes if process.is_alive()]
            while len(processes) < workers:
                processes.append(start_worker(_work, scheduler.address, scratch))
            await asyncio.sleep(_POLL_SECONDS)

    with tempfile.TemporaryDirectory(prefix="baghzero-", ignore_cleanup_errors=True) as scratch:
        async with scheduler:
            keeper = asyncio.create_task(replace_the_dead())
            try:
                yield scheduler.address
            finally:
                keeper.cancel()
                for process in processes:
                    process.kill()
                for process in processes:
                    process.join()


def _work(address: str, scratch: str) -> None:
    async def serve() -> None:
        async with Worker(
            address, nthreads=1, memory_limit=0, local_directory=scratch, **_LOOPBACK
        ) as worker:
            await worker.finished()

    with _dask_silenced(), dask.config.set(_NO_PAGES_OR_PROFILER):
        asyncio.run(serve())


def _dask_silenced() -> AbstractContextManager[None]:
    """Dask logs tracebacks for events that this module mends, or reports in a line."""
    return silence_logging_cmgr(logging.CRITICAL + 1)
