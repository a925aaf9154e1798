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


class Unit:
    """A packed `call`, and the `shared` values that it leaves out."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        call = io.BytesIO()
        packer = _Packer(call)
        packer.dump((function, arguments))
        self.call = call.getvalue()
        self.shared = list(packer.shared.values())


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.shared: dict[str, Shared] = {}

    def persistent_id(self, value: Any) -> str | None:
        return self.shared.setdefault(value.key, value).key if type(value) is Shared else None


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


def unpack(outcome: bytes) -> Any:
    """Return or raise what `run_unit` packed."""
    value, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return value


def workers_keep_dying() -> ChildProcessError:
    return ChildProcessError(
        f"{ATTEMPTS} workers in turn died on the same piece of work. If memory ran out, "
        "use fewer workers or smaller batches; if an agent of your own is playing, check it."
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
