"""Going on with long work when its terminal or its pipe is closed."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_READER_IS_GONE = (errno.EPIPE, errno.EIO, errno.EINVAL)  # of a pipe, a terminal, and a pipe on Windows


@contextmanager
def outliving_the_terminal() -> Iterator[None]:
    """Ignore hang-ups within a block, and discard what is printed there once nobody reads it."""
    with ExitStack() as stack, redirect_stdout(_Output(sys.stdout)), redirect_stderr(_Output(sys.stderr)):
        with suppress(AttributeError, ValueError):  # on Windows, or outside the main thread
            if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
                stack.callback(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_IGN))
        yield


class _Output:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)
