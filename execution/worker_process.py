"""How a worker process starts and ends: one thread, low priority, deaf to Ctrl-C, gone with its parent."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

from ..support.errors import InputError
from ..support.machine import environment

ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM")
}
_STARTING = "BAGHZERO_WORKER_STARTING"  # set while a worker imports the user's script
_NICENESS = 5
_TIDYING_SECONDS = 2
_one_start_at_a_time = threading.Lock()


def start_worker(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(
        target=_worker_main, args=(target, arguments), name="baghzero-worker", daemon=True
    )
    # A spawned process imports the user's script, and so NumPy, before any code of ours can run in it.
    with _one_start_at_a_time, environment(ONE_THREAD | {_STARTING: "1"}), _interrupts_held():
        process.start()
    return process


def kill_workers(workers: Sequence[BaseProcess]) -> None:
    """And what they started, which first gets a moment to end by itself."""
    started: list[psutil.Process] = []
    for worker in workers:
        with suppress(psutil.Error):
            started += psutil.Process(worker.pid).children(recursive=True) if worker.is_alive() else []
        worker.kill()
    deadline = time.monotonic() + _TIDYING_SECONDS
    for process in started:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
            process.kill()


def stop_if_importing_script() -> None:
    """End a worker that is running an unguarded script over again. Its parent explains."""
    if _STARTING in os.environ and multiprocessing.current_process().name == "baghzero-worker":
        os._exit(1)


def failed_start() -> InputError:
    return InputError(
        "A worker process could not start. Workers import the script that starts them, so run it from a "
        'file, and put its work under `if __name__ == "__main__":`.'
    )


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Where there are signal masks, a child inherits this one, and Ctrl-C cannot break its imports."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # its first start would clear the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _worker_main(target: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    del os.environ[_STARTING]
    multiprocessing.current_process().daemon = False  # users' code may start processes of its own
    with suppress(psutil.Error):
        me = psutil.Process()
        me.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else me.nice() + _NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    target(*arguments)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
