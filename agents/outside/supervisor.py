"""A script that runs a program, and ends all of its processes when it exits or its owner does.

`supervisor.py OWNER COMMAND...` watches the process numbered OWNER, which cannot tidy up after a SIGKILL.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.5
_SWEEPS = 5  # a process may start another between being listed and being killed
_PR_SET_CHILD_SUBREAPER = 36


def supervise(owner: int, command: list[str]) -> int:
    """Run the program to its end, and return its exit status as a shell gives it."""
    if sys.platform == "linux":  # orphans become our children, where they can be found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        program = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        return 127
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: kill_descendants(os.getpid()))
    while program.returncode is None:
        if owner not in [parent.pid for parent in psutil.Process().parents()]:
            kill_descendants(os.getpid())
        with suppress(subprocess.TimeoutExpired):
            program.wait(_POLL_SECONDS)
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(program.pid, signal.SIGKILL)
    for _ in range(_SWEEPS):
        psutil.wait_procs(kill_descendants(os.getpid()), timeout=0.2)
    return program.returncode if program.returncode >= 0 else 128 - program.returncode


def kill_descendants(pid: int) -> list[psutil.Process]:
    descendants = psutil.Process(pid).children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    return descendants


if __name__ == "__main__":
    status = supervise(int(sys.argv[1]), sys.argv[2:])
    os._exit(ctypes.c_int(status).value)  # Windows gives a crash an unsigned status, such as 0xC0000005
