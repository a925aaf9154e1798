"""Numba decorators with a cache that can be trusted, and the bit instructions that kernels use.

Numba's own cache misses edits to callees in other files, and fails at import where it cannot write. Here
each module's cache folder is named by a hash of the processor, the module and all the package modules that it
imports. Kernels must not recurse: cached recursion can crash in a second process.
"""

import ast
import hashlib
import inspect
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.registry import cpu_target
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from .files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


@cache
def _imported_files(path: Path) -> list[Path]:
    """The files behind a module's top-level relative imports. Kernels can see no others."""
    modules = []
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            modules += [base, *(base / imported.name for imported in node.names)]
    files = [file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py")]
    return [file for file in files if file.is_file()]


@cache
def _fingerprint(path: Path) -> str:
    files = [path]
    for file in files:
        files += [imported for imported in set(_imported_files(file)) if imported not in files]
    # Numba numbers its files without a lock, so in one folder a machine could load another's instructions.
    processor = repr(cpu_target.target_context.codegen().magic_tuple()).encode()
    return hashlib.sha256(processor + b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]


class _Announcer(event.Listener):
    """Explains the wait when kernels compile: once for a module, however many workers compile it."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}
        self._depth = 0  # Numba compiles under one lock, and callees within their callers

    def on_start(self, compiling: event.Event) -> None:
        self._depth += 1
        module = compiling.data["dispatcher"].py_func.__module__
        if self._depth > 1 or module not in self.folders:
            return
        try:
            (self.folders.pop(module) / "announced").touch(exist_ok=False)
        except FileExistsError:
            return
        except OSError:
            later = "Set BAGHZERO_CACHE to a writable folder, so that later starts reuse it."
        else:
            later = "Later starts reuse it."
        logging.getLogger(__name__).warning("Compiling %s for this machine. %s", module, later)

    def on_end(self, compiling: event.Event) -> None:
        self._depth -= 1


event.register("numba:compile", _announcer := _Announcer())


def _compile(function: Function, **options: Any) -> Function:
    options = _OPTIONS | options
    # Cached code names its types by module, so a copy imported under another name needs its own folder.
    fingerprint = _fingerprint(Path(inspect.getfile(function)))
    folder = cache_folder() / "compiled" / f"{function.__module__}-{fingerprint}"
    _announcer.folders[function.__module__] = folder
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return cast(Function, numba.njit(cache=True, **options)(function))
    except (OSError, RuntimeError):  # nowhere to write: compile at every start
        return cast(Function, numba.njit(**options)(function))
    finally:
        config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile a function that releases the GIL and allocates nothing: its caller passes the buffers.

    Reference counting is off, because counting each array of a named tuple at each call costs more than
    most kernels do. So a kernel cannot create or return arrays, or assign one slice to another.
    """
    return _compile(function)


def inline(function: Function) -> Function:
    """A small `kernel` that is always merged into the kernels that call it."""
    return _compile(function, forceinline=True)


def subkernel(function: Function) -> Function:
    """An `inline` that Python must never call. With large named tuples, that saves most of its compiling."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


@intrinsic
def _popcount(_context: Any, _bits: Any) -> Any:
    return numba.int64(numba.int64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


# Callable from kernels only.
popcount = cast(Callable[[int], int], _popcount)
lowest_point = cast(Callable[[int], int], trailing_zeros)
