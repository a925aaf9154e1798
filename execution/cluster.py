"""The executor for many machines, on Dask distributed.

Dask carries the units and the shared values. This module adds one thing: it names an idle worker for each
unit. Left to itself, Dask would choose the worker that already holds the weights, or one with another
version of this package.
"""

import asyncio
import logging
import pickle
import pkgutil
import re
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import Any

import dask.config
import distributed
from distributed import Client, Scheduler, Worker
from distributed.utils import silence_logging_cmgr

from .. import __version__
from ..support.errors import InputError
from .executor import Executor, Result
from .units import ATTEMPTS, pack, run_unit, unpack, workers_keep_dying
from .worker_process import failed_start, kill_workers, start_worker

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


class ClusterExecutor(Executor):
    """Runs units on the scheduler at `address`. For `local`, it starts one with `local_workers` workers.

    Dask's client has an event loop in a thread of its own, so that work goes on while the caller computes.
    """

    def __init__(self, address: str, local_workers: int) -> None:
        self._address = _checked_address(address)
        self._local_workers = local_workers if self._address == "local" else 0
        self._admitted: dict[str, bool | None] = {}  # each worker present; None until it gives its version
        self._idle: asyncio.Queue[str] = asyncio.Queue()
        self._turn = asyncio.Lock()  # fair, so that units start in order
        self._failure: Exception | None = None
        self._ready = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._main = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()
        try:
            while not self._ready.wait(0.5):
                pass
            self._raise_failure()
        except BaseException:
            self.close()
            raise

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Future[Result]:
        return self._start(pack(function, *args))

    def submit_all(
        self, function: Callable[..., Result], shared: Any, parts: Iterable[Any]
    ) -> list[Future[Result]]:
        self._raise_failure()
        # It is sent as a task, which unlike scattered data outlives its workers.
        upload = self._client.submit(bytes, pickle.dumps(shared), pure=False)
        return [self._start(pack(function, part), upload) for part in parts]

    def _start(self, call: bytes, *shared: distributed.Future) -> Future[Any]:
        self._raise_failure()
        return asyncio.run_coroutine_threadsafe(self._run(call, *shared), self._loop)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._main.cancel)
        self._thread.join(CONNECT_SECONDS)

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._admitted.clear()
        self._idle.put_nowait("")  # wakes the unit whose turn it is
        self._ready.set()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _run_loop(self) -> None:
        with (
            _dask_silenced(),
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}),  # weights are large
            suppress(asyncio.CancelledError),
            asyncio.Runner(loop_factory=lambda: self._loop),
        ):
            self._loop.run_until_complete(self._main)

    async def _serve(self) -> None:
        async with AsyncExitStack() as stack:
            try:
                address = self._address
                if self._local_workers:
                    address = await stack.enter_async_context(_local_cluster(self._local_workers, self._fail))
                self._client = await _connect(address, stack)
                await self._follow_workers()
            except Exception as error:
                self._fail(error)
            await asyncio.Future()  # until `close`, so that every unit learns of the failure

    async def _follow_workers(self) -> None:
        waiting = False
        while not self._failure:
            present = await self._list_workers(self._client)
            for worker in present - self._admitted.keys():
                asyncio.create_task(self._admit(worker))
            self._admitted = {worker: self._admitted.get(worker) for worker in present}
            verdicts = set(self._admitted.values())
            self.workers = self._local_workers or max(list(self._admitted.values()).count(True), 1)
            if True in verdicts and (self._local_workers or None not in verdicts):
                self._ready.set()
            if not self._local_workers and waiting != (verdicts <= {False}):
                waiting = not waiting
                advice = f"No workers: waiting for one. Start some with `dask worker {self._address}`."
                _log.warning(advice if waiting else "A worker has joined.")
            await asyncio.sleep(_POLL_SECONDS)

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

    async def _admit(self, worker: str) -> None:
        try:  # the standard library asks, because the worker may lack this package
            version = await self._ask(worker, pkgutil.resolve_name, "baghzero:__version__")
        except (ImportError, AttributeError):
            version = "missing"
        except Exception:
            self._admitted.pop(worker, None)
            return
        self._admitted[worker] = version == __version__
        if version == __version__:
            self._idle.put_nowait(worker)
        else:
            _log.warning(
                f"Refused the worker {worker}: its baghzero is {version}. Install {__version__} there."
            )

    async def _run(self, call: bytes, *shared: distributed.Future) -> Any:
        for _ in range(ATTEMPTS):
            worker = ""
            async with self._turn:
                while not self._admitted.get(worker):
                    self._raise_failure()
                    worker = await self._idle.get()
            try:
                outcome = await self._ask(worker, run_unit, call, *shared)
            except Exception:
                self._admitted.pop(worker, None)  # `_follow_workers` finds the cause, or admits it again
            else:
                self._idle.put_nowait(worker)
                return unpack(outcome)
        raise workers_keep_dying()

    async def _ask(self, worker: str, *call: Any) -> Any:
        """One worker's answer, or an error if it leaves: Dask would wait for it for ever."""
        task = self._client.submit(*call, workers=worker, pure=False)
        answer = asyncio.ensure_future(task)
        try:
            while worker in self._admitted and not answer.done():
                await asyncio.wait([answer], timeout=_POLL_SECONDS)
            return answer.result()
        finally:
            answer.cancel()
            task.release()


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
                kill_workers(processes)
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
