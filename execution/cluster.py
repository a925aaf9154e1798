"""The executor for many machines. Dask schedules the units, and runs them again if a worker is lost."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, contextmanager
from pkgutil import resolve_name
from typing import Any, cast

import dask.config
from distributed import Client, KilledWorker, LocalCluster, Worker, get_worker
from distributed.utils import silence_logging_cmgr

from .. import __version__
from ..support.errors import InputError
from ..support.registry import import_plugins
from .local import LocalExecutor
from .units import PicklingExecutor, WorkersDiedError, load_result

CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
_MAX_LOCAL_RESTARTS = 100
# Without a host, Dask listens on every interface and aims a socket at a public address to learn its own.
_LOOPBACK: dict[str, Any] = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_DASK_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1 GB",  # a unit holds a network's weights
    "distributed.scheduler.work-stealing-interval": "100 ms",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}

_log = logging.getLogger(__name__)


@contextmanager
def open_cluster(address: str, local_workers: int) -> Iterator["ClusterExecutor"]:
    """Connect to the scheduler at `address`, and wait for workers. `local` starts both on loopback."""
    address = address.strip()
    import_plugins()  # so that their architectures reach workers that lack the modules
    with _dask_configured(), ExitStack() as stack:
        own_workers: list[Future[None]] = []
        if address.lower() == "local":
            cluster = LocalCluster(n_workers=0, silence_logs=False, scheduler_kwargs=_LOOPBACK)
            address = stack.enter_context(cluster).scheduler_address
            processes = stack.enter_context(closing(LocalExecutor(local_workers, _MAX_LOCAL_RESTARTS)))
            own_workers = [processes.submit(_run_dask_worker, address) for _ in range(local_workers)]
        executor = ClusterExecutor(stack.enter_context(closing(_connect(address))), own_workers)
        while len(executor.usable) < max(len(own_workers), 1):
            executor.raise_if_broken()
            time.sleep(0.05)
        yield executor


class ClusterExecutor(PicklingExecutor):
    """Submits units to a Dask client. Its coroutines run on the client's event loop, in another thread.

    `own_workers` are the calls that run a local cluster's workers. They end only if they fail.
    """

    shares_disk = False

    def __init__(self, client: Client, own_workers: list[Future[None]]) -> None:
        self._client = client
        self._own_workers = own_workers
        self._loop = cast(Any, client.loop).asyncio_loop
        self._address = client.scheduler.address
        self._lost = ConnectionError(
            f"Lost the Dask scheduler at {self._address}. Start it again, then resume: finished work is kept."
        )
        self._refused: set[str] = set()
        self.usable: set[str] = set()
        """The addresses of the scheduler's workers, less those found to have another version of baghzero."""
        self._watching = asyncio.run_coroutine_threadsafe(self._watch_workers(), self._loop)

    def raise_if_broken(self) -> None:
        """Raise an error if the scheduler is lost, or if one of our own workers cannot start."""
        if self._watching.done() or self._client.status != "running":
            raise self._lost
        for worker in filter(Future.done, self._own_workers):
            worker.result()

    def _queue(self, *pickles: bytes) -> Future[Any]:
        self.raise_if_broken()
        return asyncio.run_coroutine_threadsafe(self._run(pickles), self._loop)

    async def _run(self, pickles: tuple[bytes, ...]) -> Any:
        def run_if_same_version(*pickles: bytes) -> bytes | tuple[str, str]:
            """A nested function is sent whole, so it also runs on a worker that lacks this package."""
            try:
                found = resolve_name("baghzero:__version__")
            except (ImportError, AttributeError):
                found = "missing"
            if found != __version__:
                return get_worker().address, found
            return resolve_name("baghzero.execution.units:run_unit")(*pickles)

        while isinstance(reply := await self._submit(run_if_same_version, pickles), tuple):
            worker, found = reply
            if worker not in self._refused:
                _log.warning(f"Refused the worker {worker}: its baghzero is {found}. Install {__version__}.")
            self._refused.add(worker)
        return load_result(reply)

    async def _submit(self, function: Callable[..., Any], pickles: tuple[bytes, ...]) -> Any:
        while self._refused and not self.usable - self._refused:
            self.raise_if_broken()
            await asyncio.sleep(_POLL_SECONDS)
        # Only a preference, or Dask would wait for ever once these workers had left.
        preferred = {"workers": self.usable - self._refused, "allow_other_workers": True}
        options = {"pure": False, "fifo_timeout": 0} | (preferred if self._refused else {})
        try:
            return await self._client.submit(function, *pickles, **options)
        except KilledWorker:
            raise WorkersDiedError from None
        except (CancelledError, OSError):
            raise self._lost from None

    async def _watch_workers(self) -> None:
        """Keep `usable` and `workers` up to date, until the scheduler stops answering."""
        had_workers = True
        while True:
            usable = set(await self._client.nthreads()) - self._refused
            self.workers, self.usable = len(self._own_workers or usable) or 1, usable
            if had_workers and not (usable or self._own_workers):
                _log.warning(f"No workers: waiting for one. Start some with `dask worker {self._address}`.")
            had_workers = bool(usable)
            await asyncio.sleep(_POLL_SECONDS)


def _connect(address: str) -> Client:
    parts = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", address)
    if not parts or not 0 < int(parts[1]) < 2**16:
        raise InputError(f"{address!r} is not a scheduler. Give tcp://HOST:PORT, tls://HOST:PORT or local.")
    try:
        return Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, RuntimeError, TypeError) as error:  # the last two are how Dask refuses TLS settings
        raise InputError(
            f"Cannot connect to a Dask scheduler at {address}. Check the address, that `dask scheduler` "
            f"runs there, and that both ends have the same TLS settings.\n{str(error).splitlines()[0]}"
        ) from error


def _run_dask_worker(address: str) -> None:
    """Make this process a Dask worker on loopback, which joins again if the scheduler drops it."""

    async def serve() -> None:
        while True:
            async with Worker(address, nthreads=1, memory_limit=0, **_LOOPBACK) as worker:
                await worker.finished()

    with _dask_configured():
        asyncio.run(serve())


@contextmanager
def _dask_configured() -> Iterator[None]:
    """Apply our settings, and silence Dask's tracebacks about events that this module handles."""
    with dask.config.set(_DASK_SETTINGS), silence_logging_cmgr(logging.CRITICAL + 1):
        yield
