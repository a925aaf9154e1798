"""Pickling units of work and their results, for the executors whose workers are other processes.

cloudpickle includes the code of whatever a script or a notebook defines, so workers never import either.
"""

import pickle
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

import cloudpickle

from ..support.errors import InputError
from ..support.registry import parts_for_workers, receive_parts
from .executor import Executor, Result

MAX_ATTEMPTS = 4
"""A unit fails once this many workers have died running it."""


class PicklingExecutor(Executor):
    """Pickles each unit as it is submitted. A subclass has a worker call `run_unit` on the pickles."""

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Future[Result]:
        return self._queue(_pickle_call(function, args))

    def submit_all(
        self, function: Callable[..., Result], shared: Any, parts: Iterable[Any]
    ) -> list[Future[Result]]:
        pickled = _pickle(shared)
        return [self._queue(_pickle_call(function, (part,)), pickled) for part in parts]

    def _queue(self, *pickles: bytes) -> Future[Any]:
        raise NotImplementedError


class WorkersDiedError(ChildProcessError):
    def __str__(self) -> str:
        return (
            "Several workers in turn died on the same piece of work. If memory ran out, use fewer workers "
            "or smaller batches. To debug code of your own, use --workers 0."
        )


def run_unit(call: bytes, *shared: bytes, buffer_callback: Callable[[Any], None] | None = None) -> bytes:
    """Run a pickled call in a worker, and pickle what it returns or raises.

    The `shared` value, if any, is its first argument. `buffer_callback` is pickle's: it takes the result's
    arrays, which are then not copied into the pickle.
    """
    try:
        function, args, parts = pickle.loads(call)
        receive_parts(parts)
        value = function(*map(pickle.loads, shared), *args)
        return cloudpickle.dumps((value, None), buffer_callback=buffer_callback)
    except (Exception, SystemExit) as error:
        return cloudpickle.dumps((None, _picklable_copy(error)))


def load_result(reply: bytes, buffers: Iterable[Any] = ()) -> Any:
    """Return the value, or raise the error, that `run_unit` pickled."""
    value, error = pickle.loads(reply, buffers=buffers)
    if error is not None:
        raise error
    return value


def _pickle_call(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    parts = {key: _pickle(part) for key, part in parts_for_workers().items()}
    return _pickle((function, args, parts))


def _pickle(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Your code uses something that cannot be sent to a worker: {error}. "
            "Create it inside the function that uses it, or use --workers 0."
        ) from error


def _picklable_copy(error: BaseException) -> Exception:
    """The error, or a RuntimeError in its place, with the worker's traceback as a note."""
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = None
    if not isinstance(copy, Exception):
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In the worker:\n" + "".join(traceback.format_exception(error)).rstrip())
    return copy
