"""A child process that answers lines of text with lines of text, and that may crash, hang or never stop."""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ...support.reporting import printable
from .referee import Hang, ProcessFault

MAX_STDERR_BYTES = 1 << 16  # shown for one request
_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))
_POLL_SECONDS = 0.25  # on Windows, Ctrl-C cannot end a wait
_EXIT_SECONDS = 10
_children: "weakref.WeakSet[ChildProcess]" = weakref.WeakSet()


class ChildProcess:
    """Runs `command` until `close`, its first fault, garbage collection or the end of this process.

    It may write `max_bytes` for one request, and is sent `last_lines` when it is closed.
    """

    def __init__(
        self, command: Sequence[str], *, last_lines: Sequence[str] = (), max_bytes: int = sys.maxsize
    ) -> None:
        self._process: Any  # the stubs of its pipes have no `raw`
        self._process = subprocess.Popen(
            [sys.executable, "-P", _SUPERVISOR, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # the supervisor must outlive a kill of our whole group
        )
        self._max_bytes = max_bytes
        self._echo = _StderrEcho(self._process)
        self.close = weakref.finalize(self, _end, self._process, self._echo, last_lines)
        _children.add(self)

    @property
    def is_open(self) -> bool:
        return self.close.alive

    @property
    def is_running(self) -> bool:
        return self.is_open and self._process.poll() is None

    def ask(self, name: str, lines: Sequence[str], seconds: float, is_answer: Callable[[str], bool]) -> str:
        """Send `lines`, and return the first line back that `is_answer`. A fault calls the process `name`."""
        answers: SimpleQueue[str | None] = SimpleQueue()
        reader = threading.Thread(target=self._read_answer, args=(is_answer, answers), daemon=True)
        self._echo.shown_bytes = 0
        try:
            _send(self._process, lines)
            reader.start()
            if not _ends_within(reader, seconds):
                advice = "If it is only slow, give it a timeout."
                raise Hang(f"{name} did not answer within {seconds:g} s. {advice}")
            if answers.empty():
                raise ProcessFault(f"{name} flooded its output.")
            if (answer := answers.get()) is None:
                self.close()
                raise ProcessFault(f"{name} {_describe_exit(self._process.returncode)}.")
        except BaseException:  # after Ctrl-C too, since a late answer would pass for the next one
            self.close()
            raise
        return answer

    def _read_answer(self, is_answer: Callable[[str], bool], answers: SimpleQueue[str | None]) -> None:
        """Puts the answer, or None if the output ends first, or nothing if there is too much of it."""
        room = self._max_bytes
        with suppress(ValueError):  # the process was closed meanwhile
            while (data := self._process.stdout.readline(room)) and len(data) < room:
                room -= len(data)
                if is_answer(line := data.decode("utf-8-sig", "replace").strip()):
                    answers.put(line)
                    return
            if not data:
                answers.put(None)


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
                lines = chunk.decode(errors="replace").replace("\r\n", "\n").expandtabs().split("\n")
                if self.shown_bytes >= MAX_STDERR_BYTES:
                    lines += ["[the rest is not shown]", ""]
                with suppress(OSError, ValueError):
                    print("\n".join(map(printable, lines)), end="", file=sys.stderr, flush=True)


def _send(process: Any, lines: Sequence[str]) -> None:
    with suppress(OSError):  # that it has ended shows in its output
        process.stdin.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        process.stdin.flush()


def _end(process: Any, echo: _StderrEcho, last_lines: Sequence[str]) -> None:
    _send(process, last_lines)
    process.stdin.raw.close()  # `raw`, because a buffer would flush, or wait for its reader
    with suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_SECONDS)
    process.stdout.raw.close()
    if echo is not threading.current_thread():  # garbage collection runs in any thread
        echo.join(_POLL_SECONDS)


def _ends_within(thread: threading.Thread, seconds: float) -> bool:
    while thread.is_alive() and seconds >= 0:
        began = time.monotonic()
        thread.join(_POLL_SECONDS)
        seconds -= min(time.monotonic() - began, 2 * _POLL_SECONDS)  # not the time that we were suspended
    return not thread.is_alive()


def _describe_exit(status: int | None) -> str:
    with suppress(ValueError):
        return f"crashed ({signal.Signals((status or 0) - 128).name})"
    return f"exited with status {status}"


def _disown_children() -> None:
    """Run in a fork of this process, which must neither talk to our children nor keep their input open."""
    for child in _children:
        child.close.detach()
        child._process.stdin.raw.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_children)
