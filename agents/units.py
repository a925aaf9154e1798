"""Units of work as bytes. Every executor with other processes packs, runs and unpacks them this way."""

import io
import pickle
import traceback
import uuid
from collections.abc import Callable, Mapping
from typing import Any

ATTEMPTS = 4
"""How many workers may die running one unit before the unit is blamed."""


class Shared:
    """Stands for a value, as it was when shared, anywhere in a unit's arguments."""

    def __init__(self, value: Any) -> None:
        self.key = uuid.uuid4().hex
        self.packed = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def pack_unit(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[bytes, list[Shared]]:
    """The call without its shared values, and those values."""
    needed: dict[str, Shared] = {}

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            return needed.setdefault(value.key, value).key if type(value) is Shared else None

    call = io.BytesIO()
    Packer(call, pickle.HIGHEST_PROTOCOL).dump((function, arguments))
    shared = list(needed.values())
    needed.clear()  # the class above keeps this dictionary until the next garbage collection
    return call.getvalue(), shared


def run_unit(call: bytes, shared: Mapping[str, bytes]) -> bytes:
    """Run a packed call, and pack what it returns or raises."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: str) -> Any:
            return pickle.loads(shared[key])

    try:
        function, arguments = Unpacker(io.BytesIO(call)).load()
        return pickle.dumps((function(*arguments), None), pickle.HIGHEST_PROTOCOL)
    except (Exception, SystemExit) as error:
        return pickle.dumps((None, _portable(error)))


def unpack_result(packed: bytes) -> Any:
    """Return or raise what the unit did."""
    value, error = pickle.loads(packed)
    if error is not None:
        raise error
    return value


def workers_keep_dying() -> ChildProcessError:
    return ChildProcessError(
        f"{ATTEMPTS} workers in turn died on the same piece of work. If memory ran out, "
        "use fewer workers or smaller batches; if an agent of your own is playing, check it."
    )


def _portable(error: BaseException) -> BaseException:
    """The error, or a stand-in if it cannot travel, with the worker's traceback as its cause."""
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = None
    if not isinstance(copy, Exception):
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In the worker:\n" + "".join(traceback.format_exception(error)).rstrip())
    return copy
