"""The executor for one machine: worker processes, started by loky, with a socket to each.

loky's own pool is not used. It fails every unit when one worker dies, and waits for ever if that worker
was sending a result.
"""

import os
import pickle
import signal
import socket
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import current_process, resource_tracker
from typing import Any

import psutil
from loky.backend import get_context
from loky.backend.utils import kill_process_tree

from ..support.terminal import outliving_the_terminal
from .units import MAX_ATTEMPTS, PicklingExecutor, WorkersDiedError, load_result, run_unit

_LIBRARIES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM")
_ONE_THREAD = {f"{library}_THREADS": "1" for library in _LIBRARIES}
_NICENESS = 5
_DISCONNECTED = (EOFError, OSError, pickle.UnpicklingError)


class LocalExecutor(PicklingExecutor):
    """A pool of threads, each of which starts a worker process when it first needs one, and feeds it."""

    def __init__(self, workers: int, attempts: int = MAX_ATTEMPTS) -> None:
        self.workers = workers
        self._attempts = attempts
        self._threads = ThreadPoolExecutor(workers, initializer=_block_ctrl_c)
        self._by_thread: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._by_thread:
                self._by_thread.popitem()[1].kill()
        self._threads.shutdown(cancel_futures=True)

    def _queue(self, *pickles: bytes) -> Future[Any]:
        return self._threads.submit(self._run, pickles)

    def _run(self, pickles: tuple[bytes, ...]) -> Any:
        for attempt in range(self._attempts):
            connection = self._own_worker(replace=attempt > 0).connection
            try:
                _send(connection, pickles)
                reply, buffers = _receive(connection)
            except _DISCONNECTED:
                continue
            return load_result(reply, buffers)
        raise WorkersDiedError

    def _own_worker(self, replace: bool) -> "_Worker":
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise RuntimeError("The executor is closed.")
            if replace:
                self._by_thread.pop(thread).kill()
            if thread not in self._by_thread:
                self._by_thread[thread] = _Worker()
            return self._by_thread[thread]


class _Worker:
    """A worker process, as its parent sees it."""

    def __init__(self) -> None:
        self.connection, their_connection = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair()  # never written: it closes when we end
        current_process().daemon = False  # a daemon may have no children, but ours end when it does
        with their_connection, their_lifeline:
            self._process = get_context("loky").Process(
                target=_serve, args=(their_connection, their_lifeline), env=_ONE_THREAD, daemon=True
            )
            self._process.start()

    def kill(self) -> None:
        if self._process.is_alive():
            kill_process_tree(self._process)
        self.connection.close()
        self._lifeline.close()


def _send(connection: socket.socket, message: Any) -> None:
    with connection.makefile("wb") as stream:
        pickle.dump(message, stream, protocol=5)  # which writes large buffers without copying them


def _receive(connection: socket.socket) -> Any:
    with connection.makefile("rb") as stream:
        return pickle.load(stream)


def _block_ctrl_c() -> None:
    """Workers inherit the signal mask of the thread that starts them, which protects their imports."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # its first start would clear the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _serve(connection: socket.socket, lifeline: socket.socket) -> None:
    """A worker's main function. It ignores Ctrl-C, gives way to the learner, and ends with its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    current_process().daemon = False  # users' code may start processes of its own
    with suppress(psutil.Error):
        me = psutil.Process()
        me.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else me.nice() + _NICENESS)
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()
    with outliving_the_terminal(), suppress(*_DISCONNECTED):
        while True:
            buffers: list[pickle.PickleBuffer] = []
            reply = run_unit(*_receive(connection), buffer_callback=buffers.append)
            _send(connection, (reply, buffers))


def _exit_when_closed(lifeline: socket.socket) -> None:
    with suppress(OSError):
        lifeline.recv(1)
    os._exit(1)
