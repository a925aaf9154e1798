"""Units of work as bytes. Every executor with other processes packs, runs and unpacks them this way."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

ATTEMPTS = 4
"""How many workers may die running one unit before the unit is blamed."""


def pack(function: Callable[..., Any], *arguments: Any) -> bytes:
    return pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)


def run_unit(call: bytes, *shared: bytes) -> bytes:
    """Run a packed call, with the `shared` values as its first arguments. Packs what it returns or raises."""
    try:
        function, arguments = pickle.loads(call)
        return pickle.dumps((function(*map(pickle.loads, shared), *arguments), None), pickle.HIGHEST_PROTOCOL)
    except (Exception, SystemExit) as error:
        return pickle.dumps((None, _portable(error)))


def unpack(outcome: bytes) -> Any:
    """Return or raise what `run_unit` packed."""
    value, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return value


def workers_keep_dying() -> ChildProcessError:
    return ChildProcessError(
        f"{ATTEMPTS} workers in turn died on the same piece of work. If memory ran out, "
        "use fewer workers or smaller batches; if your script imports an agent of its own, check it."
    )


def _portable(error: BaseException) -> BaseException:
    """The error, or a stand-in if it cannot travel, with the worker's traceback as a note."""
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = None
    if not isinstance(copy, Exception):
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In the worker:\n" + "".join(traceback.format_exception(error)).rstrip())
    return copy
