"""A program that answers lines with lines, and that is trusted with nothing: not to answer, nor to end."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

from ...support.reporting import printable
from .referee import Hang, ProcessFault

_WARDEN = str(Path(__file__).with_name("warden.py"))
_CHUNK_BYTES = 1 << 16
_MOST_STDERR_BYTES = 1 << 16  # shown for one request
_POLL_SECONDS = 0.25  # on Windows, Ctrl-C cannot end a wait
_END_SECONDS = 10
_children: "weakref.WeakSet[Child]" = weakref.WeakSet()


class _Pipes:
    """A process and the threads that read it. They hold no `Child`, so that one can be collected."""

    def __init__(self, command: Sequence[str], most_bytes: float) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [sys.executable, "-P", _WARDEN, *command],
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,  # the warden must outlive a kill of our whole group
        )
        assert self.process.stdin
        self.input = self.process.stdin
        self.chunks: SimpleQueue[bytes] = SimpleQueue()
        self.flooded = False
        self._most_bytes = most_bytes
        self._output_bytes = self._error_bytes = 0
        self._readers = [
            threading.Thread(target=self._read_output, args=(self.process.stdout,), daemon=True),
            threading.Thread(target=self._show_errors, args=(self.process.stderr,), daemon=True),
        ]
        for reader in self._readers:
            reader.start()

    def write(self, lines: Sequence[str]) -> None:
        self._output_bytes = self._error_bytes = 0
        unsent = memoryview("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        with suppress(OSError):  # that it has ended shows in its output
            while unsent:
                unsent = unsent[self.input.write(unsent) :]

    def close(self, farewell: Sequence[str]) -> None:
        self.write(farewell)
        self.input.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_END_SECONDS)
        for reader in set(self._readers) - {threading.current_thread()}:
            reader.join(_POLL_SECONDS)

    def _read_output(self, stream: IO[bytes]) -> None:
        with stream:
            while not self.flooded and (chunk := stream.read(_CHUNK_BYTES)):
                self._output_bytes += len(chunk)
                self.flooded = self._output_bytes > self._most_bytes
                self.chunks.put(chunk)
        self.chunks.put(b"")

    def _show_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.read(_CHUNK_BYTES):
                if self._error_bytes >= _MOST_STDERR_BYTES:
                    continue
                self._error_bytes += len(chunk)
                lines = chunk.decode(errors="replace").replace("\r\n", "\n").expandtabs().split("\n")
                if self._error_bytes >= _MOST_STDERR_BYTES:
                    lines += ["[the rest is not shown]", ""]
                with suppress(OSError, ValueError):
                    print("\n".join(map(printable, lines)), end="", file=sys.stderr, flush=True)


class Child:
    """It ends on `close`, at its first fault, when it is collected, and with this process.

    It may write `most_bytes` for one request. Its standard error reaches ours, without control codes.
    """

    def __init__(
        self, command: Sequence[str], *, farewell: Sequence[str] = (), most_bytes: float = math.inf
    ) -> None:
        self._pipes = _Pipes(command, most_bytes)
        self._lines: deque[bytes] = deque()
        self._unfinished = bytearray()
        self.close = weakref.finalize(self, self._pipes.close, farewell)
        _children.add(self)

    @property
    def is_open(self) -> bool:
        return self.close.alive

    @property
    def is_running(self) -> bool:
        return self.is_open and self._pipes.process.poll() is None

    def ask(
        self, who: str, lines: Sequence[str], seconds: float, is_last: Callable[[str], bool] = bool
    ) -> str:
        """Send `lines`, and return the first line back that `is_last`. A fault names `who`."""
        try:
            self._pipes.write(lines)
            return self._wait(who, seconds, is_last)
        except BaseException:  # after Ctrl-C too, since a late answer would pass for the next one
            self.close()
            raise

    def _wait(self, who: str, seconds: float, is_last: Callable[[str], bool]) -> str:
        waited = 0.0
        while not self._pipes.flooded:
            while self._lines:
                if is_last(line := self._lines.popleft().decode("utf-8-sig", "replace").strip()):
                    return line
            if waited > seconds:
                raise Hang(
                    f"{who} did not answer within {seconds:g} s. If it is only slow, give it a timeout."
                )
            began = time.monotonic()
            with suppress(Empty):
                if not self._take(self._pipes.chunks.get(timeout=_POLL_SECONDS)):
                    break
            waited += min(time.monotonic() - began, 2 * _POLL_SECONDS)  # not the time that we were suspended
        if self._pipes.flooded:
            raise ProcessFault(f"{who} flooded its output.")
        self.close()
        raise ProcessFault(f"{who} {_ending(self._pipes.process.returncode)}.")

    def _take(self, chunk: bytes) -> bool:
        """False at the end of the output."""
        self._unfinished += chunk
        if b"\n" in chunk:
            *lines, self._unfinished = self._unfinished.split(b"\n")
            self._lines.extend(map(bytes, lines))
        return bool(chunk)

    def _disown(self) -> None:
        self.close.detach()
        self._pipes.input.close()


def _ending(status: int | None) -> str:
    with suppress(ValueError):
        return f"crashed ({signal.Signals((status or 0) - 128).name})"
    return f"exited with status {status}"


def _disown_all() -> None:
    """A fork of this process must neither talk to its children nor keep their input open."""
    for child in _children:
        child._disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
