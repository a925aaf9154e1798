"""Which code a run was trained with: the package's, and the user's own."""

import hashlib
import inspect
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from .. import __version__
from ..env.rules import Rules
from .config import TrainConfig
from .parts import attributes, survives_json

PACKAGE = "code"
_ROOT = Path(__file__).resolve().parents[1]
_LEARNING_FOLDERS = ("training", "agents", "env", "support")


def code_of(config: TrainConfig, parts: Mapping[str, Any]) -> dict[str, str]:
    """A hash of the package's source that bears on learning, and of each user's part in use."""
    from ..agents.network import ARCHITECTURES  # these import torch
    from .learning.heads import auxiliary_heads
    from .learning.optimizers import OPTIMIZERS, SCHEDULES

    used = dict(parts) | {f"head {name}": head for name, head in auxiliary_heads(config.network).items()}
    for kind, registry, name in (
        ("architecture", ARCHITECTURES, config.network.architecture),
        ("optimizer", OPTIMIZERS, config.learner.optimizer),
        ("schedule", SCHEDULES, config.learner.schedule),
    ):
        if name not in registry.built_in:
            used[kind] = registry[name]
    return {PACKAGE: _package_hash()} | {name: fingerprint(part) for name, part in used.items()}


@cache
def _package_hash() -> str:
    files = sorted(path.as_posix() for folder in _LEARNING_FOLDERS for path in (_ROOT / folder).rglob("*.py"))
    source = "".join(Path(file).read_text("utf-8") for file in files)
    return f"{__version__}@{hashlib.sha256(source.encode()).hexdigest()[:8]}"


@cache
def checkout() -> dict[str, Any]:
    """The commit, and whether files were edited since, if the package runs from a git checkout."""
    with suppress(OSError, subprocess.SubprocessError):
        if (_ROOT / ".git").exists():
            git = partial(subprocess.check_output, cwd=_ROOT, text=True, stderr=subprocess.DEVNULL)
            edits = git(["git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"])
            return {"commit": git(["git", "rev-parse", "HEAD"]).strip(), "edited": bool(edits)}
    return {}


def fingerprint(part: Any) -> str:
    """A part's name, and a hash of its own source and arguments. Code that it merely calls is not covered."""
    owner = part.func if isinstance(part, partial) else part
    name = getattr(owner, "__name__", type(owner).__name__)
    return f"{name}@{hashlib.sha256(_source(part, depth=3).encode()).hexdigest()[:8]}"


def _source(thing: Any, depth: int) -> str:
    if isinstance(thing, np.ndarray):
        return hashlib.sha256(thing.tobytes()).hexdigest()
    if survives_json(thing) or isinstance(thing, PurePath | Rules | np.generic):
        return repr(thing)
    if depth == 0:
        return ""
    if inspect.isfunction(thing):
        code = thing.__code__
        text = repr((code.co_code, code.co_names, [*filter(survives_json, code.co_consts)]))
        with suppress(OSError):  # code that was typed at a prompt has no source
            vars(thing)["_source"] = inspect.getsource(thing)  # a pickled copy has this, but no file
        text = vars(thing).get("_source", text)
        inner = [*(thing.__defaults__ or ()), *(cell.cell_contents for cell in thing.__closure__ or ())]
        inner = [value for value in inner if not isinstance(value, list | dict)]
        return text + "".join(_source(value, depth - 1) for value in inner)
    if isinstance(thing, partial):
        inner = [thing.func, *thing.args, *sorted(thing.keywords.items())]
    elif inspect.ismethod(thing):
        inner = [thing.__func__, thing.__self__]
    elif isinstance(thing, tuple):
        inner = list(thing)
    else:  # a class or an object, by its methods: a notebook keeps no source of a whole class
        kind = thing if inspect.isclass(thing) else type(thing)
        inner = [*filter(inspect.isfunction, vars(kind).values())]
        inner += [] if kind is thing else attributes(thing).values()
    return ",".join(_source(value, depth - 1) for value in inner)
