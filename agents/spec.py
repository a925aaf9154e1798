"""Agents as users name them: `minimax:depth=6`, `runs/first:sims=100`, `python:module:callable`."""

import hashlib
import os
import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..env.rules import STANDARD, Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError, suggestion
from ..support.options import number_or_text, parse_options
from .base import Agent
from .checkpoint import PRETRAINED, read_info
from .run_layout import find_checkpoint
from .user_agent import UserAgent, source_digest


@dataclass(frozen=True)
class BuiltIn:
    """An agent without a checkpoint. Its class is imported on use, as it may bring in kernels or a table."""

    factory: str
    """`module:Class`, which is called with the options and `seed`, and with `rules` if it `needs_rules`."""
    limits: dict[str, int] = field(default_factory=dict)
    """Its options, each a whole number from 1 to this."""
    defaults: dict[str, int] = field(default_factory=dict)
    """What its bare name stands for."""
    needs_rules: bool = False


BUILT_IN = {
    "random": BuiltIn("random_agent:RandomAgent"),
    "minimax": BuiltIn("minimax.agent:MinimaxAgent", {"depth": 64, "ms": 3_600_000}, {"depth": 4}),
    "mcts": BuiltIn("rollout:RolloutAgent", {"sims": 1_000_000}, {"sims": 800}),
    "perfect": BuiltIn("perfect:PerfectAgent", needs_rules=True),
    "hunter": BuiltIn("hunter:HunterAgent", needs_rules=True),
}
_NAMES = (*BUILT_IN, "pretrained", "python")
_SELF_PLAY_ONLY = {"noise_alpha", "noise_share"}


@dataclass(frozen=True)
class AgentSpec:
    kind: str
    """A name in BUILT_IN, or pretrained, checkpoint or python."""
    path: Path | None = None
    """For `checkpoint`: the file or run folder, as it was given."""
    options: dict[str, Any] = field(default_factory=dict)
    """For `python`: `module` and `callable`."""

    @property
    def is_network(self) -> bool:
        return self.kind in ("checkpoint", "pretrained")

    def __str__(self) -> str:
        """Text that parses back to the same agent."""
        if self.kind == "python":
            return f"python:{self.options['module']}:{self.options['callable']}"
        name = self.kind if self.path is None else str(self.path)
        if self.path is not None and name.lower().partition(":")[0] in _NAMES:
            name = os.path.join(os.curdir, name)
        return _with_options(name, self.options)


def parse_spec(text: str) -> AgentSpec:
    """Take an AGENT apart, loading nothing. A network's options are checked when it is loaded."""
    if "\0" in text:
        raise InputError(f"The agent {text!r} holds a null character. Remove it.")
    if not text.strip():
        raise InputError(
            f"The agent is empty. Give a checkpoint, a run folder or one of: {', '.join(_NAMES)}."
        )
    name, _, rest = text.strip().partition(":")
    name = name.lower()
    if name not in _NAMES or (rest and os.path.exists(text)):
        return _parse_path(text)
    if name == "python":
        return _parse_python(rest)
    options = _parse_options(rest)
    if name in BUILT_IN:
        _check_options(name, options)
        options = options or dict(BUILT_IN[name].defaults)
    return AgentSpec(name, options=options)


def _check_options(kind: str, options: dict[str, Any]) -> None:
    limits = BUILT_IN[kind].limits
    for key, value in options.items():
        if key not in limits:
            hint = suggestion(key, limits) if limits else "It takes none."
            raise InputError(f"{kind} has no option {key!r}. {hint}")
        if type(value) is not int or not 1 <= value <= limits[key]:
            raise InputError(f"{kind}: {key} must be a whole number from 1 to {limits[key]}, not {value!r}.")


def load_agent(spec: str, rules: Rules | str | None = None, seed: int = 0) -> Agent:
    """The agent that `spec` names. With `rules`, one that cannot play under them is refused at once.

    >>> from baghzero.env import Game
    >>> game = Game("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4")
    >>> load_agent("minimax:depth=2").decide([game])[0].move.name
    'A1C1'
    """
    parsed = parse_spec(spec)
    rules = None if rules is None else load_rules(rules)
    if built_in := BUILT_IN.get(parsed.kind):
        factory = pkgutil.resolve_name(f"{__package__}.{built_in.factory}")
        given_rules = {"rules": rules or STANDARD} if built_in.needs_rules else {}
        return factory(**parsed.options, **given_rules, seed=seed)
    if parsed.kind == "python":
        return UserAgent(parsed.options["module"], parsed.options["callable"], seed)
    from .neural import NeuralAgent  # its kernels take a while to load

    for key in parsed.options.keys() & _SELF_PLAY_ONLY:
        raise InputError(f"A checkpoint has no option {key!r}. Remove it from {spec!r}.")
    return NeuralAgent(checkpoint_of(parsed), rules, **parsed.options)


def resolve_rules(specs: Sequence[str], rules: str | Rules | None) -> Rules:
    """The given rules, or else the checkpoints', or else the standard ones. All must play the same game.

    Checkpoints that differ only in their move limit play to the longest.
    """
    chosen = None if rules is None else load_rules(rules)
    for spec in specs:
        if not (parsed := parse_spec(spec)).is_network:
            continue
        own = read_info(checkpoint_of(parsed)).rules
        if chosen is not None and not own.same_game(chosen):
            raise InputError(
                f"{spec} was trained under other rules ({own.name}) than these ({chosen.name}). "
                "Use agents and --rules for one and the same game."
            )
        if chosen is None or (rules is None and own.move_limit > chosen.move_limit):
            chosen = own
    return chosen or STANDARD


def agent_identity(spec: str) -> str:
    """One text for all the ways to name one player. Checkpoints and users' modules go by their content."""
    parsed = parse_spec(spec)
    name, options = parsed.kind, parsed.options
    if name == "python":
        return f"{parsed}@{source_digest(options['module'])[:16]}"
    if parsed.is_network:
        checkpoint = checkpoint_of(parsed)
        stored = read_info(checkpoint).search.model_dump()
        options = {key: value for key, value in options.items() if stored.get(key) != value}
        with open(checkpoint, "rb") as file:
            name = f"checkpoint@{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"
    return _with_options(name, options)


def _with_options(name: str, options: dict[str, Any]) -> str:
    listed = ",".join(f"{key}={value}" for key, value in sorted(options.items()))
    return f"{name}:{listed}" if listed else name


def checkpoint_of(spec: AgentSpec) -> Path:
    """The file behind a `checkpoint` or `pretrained` agent."""
    return find_checkpoint(spec.path or PRETRAINED)


def _parse_path(text: str) -> AgentSpec:
    """Paths may hold colons and equals signs, so a path that exists is never split."""
    place, options = text, ""
    head, _, tail = text.rpartition(":")
    if head and not _exists(text) and (_exists(head) or re.fullmatch(r"\s*[\w.-]+\s*=[^/\\]*", tail)):
        place, options = head, tail
    if _exists(place):
        return AgentSpec("checkpoint", Path(os.path.expanduser(place)), _parse_options(options))
    if re.search(r"[/\\.]", place):
        raise InputError(f"There is no checkpoint or run folder at {place}. Check the path.")
    hint = suggestion(place.partition(":")[0].lower(), _NAMES)
    raise InputError(f"Unknown agent {text!r}: it is no file, folder or built-in name. {hint}")


def _exists(place: str) -> bool:
    return os.path.exists(os.path.expanduser(place))


def _parse_python(rest: str) -> AgentSpec:
    module, _, attribute = rest.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise InputError(
            f"Cannot read {f'python:{rest}'!r}. Write python:module:callable, "
            "as in python:my_agent:choose for `choose` in my_agent.py."
        )
    return AgentSpec("python", options={"module": module, "callable": attribute})


def _parse_options(listed: str) -> dict[str, Any]:
    options = parse_options(listed.lower().split(","), "name=value,name=value")
    return {key: number_or_text(value) for key, value in options.items()}
