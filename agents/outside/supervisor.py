"""A script that runs a program, and ends all of its processes when it exits or our input closes.

Input closes however the parent ends, even by SIGKILL, when the parent can do no tidying itself. It is
passed on through a queue, so a program that has stopped reading neither blocks the parent nor hides its end.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

import psutil

_GRACE_SECONDS = 1
_SWEEPS = 5  # a process may start another between being listed and being killed
_PR_SET_CHILD_SUBREAPER = 36


def supervise(command: list[str]) -> int:
    """Run the program to its end, and return its exit status as a shell gives it."""
    if sys.platform == "linux":  # orphans become our children, where they can be found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        program = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        return 127
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: _kill_descendants())
    chunks: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(chunks,), daemon=True).start()
    threading.Thread(target=_pass_on, args=(chunks, program.stdin), daemon=True).start()
    status = program.wait()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(program.pid, signal.SIGKILL)
    for _ in range(_SWEEPS):
        psutil.wait_procs(_kill_descendants(), timeout=0.2)
    return status if status >= 0 else 128 - status


def _listen(chunks: SimpleQueue[bytes]) -> None:
    with suppress(OSError):
        while chunk := os.read(0, 1 << 16):
            chunks.put(chunk)
    chunks.put(b"")
    time.sleep(_GRACE_SECONDS)
    _kill_descendants()


def _pass_on(chunks: SimpleQueue[bytes], pipe: IO[bytes]) -> None:
    with suppress(OSError), pipe:
        for chunk in iter(chunks.get, b""):
            pipe.write(chunk)
            pipe.flush()


def _kill_descendants() -> list[psutil.Process]:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    return descendants


if __name__ == "__main__":
    os._exit(supervise(sys.argv[1:]))
