"""A child process that answers requests, and that may crash, hang or never stop."""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from ...support.reporting import printable_lines
from . import supervisor
from .referee import Hang, ProcessFault

MAX_STDERR_BYTES = 1 << 16  # shown for one request
_POLL_SECONDS = 0.25  # short waits let Ctrl-C in on Windows, and leave out the time that we are suspended
_GRACE_SECONDS = 1
_MAX_KILLS = 40


class ChildProcess:
    """Runs `command` until `close`, its first fault, garbage collection or the end of this process.

    Its faults call it `name`. It is sent `last_words` when it is closed.
    """

    def __init__(self, name: str, command: Sequence[str], last_words: bytes = b"") -> None:
        self._name = name
        self._owner = os.getpid()
        self._process: Any  # the stubs of its pipes have no `raw`
        self._process = subprocess.Popen(
            [sys.executable, "-P", supervisor.__file__, str(self._owner), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # the supervisor must outlive a kill of our whole group
        )
        self._thread = ThreadPoolExecutor(1)
        self._echo = _StderrEcho(self._process)
        self.close = weakref.finalize(self, _end, self._process, self._owner, self._echo, last_words)

    @property
    def is_open(self) -> bool:
        """Whether it has not been closed, and is ours: a fork of this process must start its own."""
        return self.close.alive and self._owner == os.getpid()

    @property
    def is_running(self) -> bool:
        return self.is_open and self._process.poll() is None

    def ask(self, request: bytes, read: Callable[[IO[bytes]], Any], seconds: float) -> Any:
        """Send `request`, and return what `read` makes of the output. At its end, `read` raises EOFError."""
        self._echo.shown_bytes = 0
        try:
            answer = self._thread.submit(self._exchange, request, read)
            for _ in range(math.ceil(seconds / _POLL_SECONDS)):
                with suppress(TimeoutError):
                    return answer.result(_POLL_SECONDS)
            advice = "If it is only slow, give it a timeout."
            raise Hang(f"{self._name} did not answer within {seconds:g} s. {advice}")
        except (EOFError, pickle.UnpicklingError):
            self.close()
            raise ProcessFault(f"{self._name} {_describe_exit(self._process.returncode)}.") from None
        except BaseException:  # after Ctrl-C too, since a late answer would pass for the next one
            _kill(self._process)
            self.close()
            raise

    def _exchange(self, request: bytes, read: Callable[[IO[bytes]], Any]) -> Any:
        with suppress(OSError):  # that it has ended shows in its output
            self._process.stdin.write(request)
            self._process.stdin.flush()
        return read(self._process.stdout)


class _StderrEcho(threading.Thread):
    """Copies a child's standard error to ours, with its control codes spelled out."""

    def __init__(self, process: Any) -> None:
        super().__init__(daemon=True)
        self._stream = process.stderr.raw  # unbuffered, so that a read returns whatever has come
        self.shown_bytes = 0
        self.start()

    def run(self) -> None:
        with self._stream:
            while chunk := self._stream.read(MAX_STDERR_BYTES):
                if self.shown_bytes >= MAX_STDERR_BYTES:
                    continue
                self.shown_bytes += len(chunk)
                text = chunk.decode(errors="replace").replace("\r\n", "\n").expandtabs()
                if self.shown_bytes >= MAX_STDERR_BYTES:
                    text += "\n[the rest is not shown]\n"
                with suppress(OSError, ValueError):
                    print(printable_lines(text), end="", file=sys.stderr, flush=True)


def _end(process: Any, owner: int, echo: _StderrEcho, last_words: bytes) -> None:
    if owner != os.getpid():
        return
    with suppress(OSError), process.stdin.raw as pipe:  # a buffer would flush, or wait for its writer
        pipe.write(last_words)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    _kill(process)
    process.stdout.raw.close()
    if echo is not threading.current_thread():  # garbage collection runs in any thread
        echo.join(_POLL_SECONDS)


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill the program, whenever it has started, and wait for its supervisor to tidy up."""
    for _ in range(_MAX_KILLS):
        if process.poll() is None:
            supervisor.kill_descendants(process.pid)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)


def _describe_exit(status: int | None) -> str:
    with suppress(ValueError):
        return f"crashed ({signal.Signals((status or 0) - 128).name})"
    return f"exited with status {status}"
