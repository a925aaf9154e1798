"""Agents as users name them: `minimax`, `runs/first:sims=100`, `python:mine:choose`, `ugi:COMMAND`."""

import hashlib
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..env.rules import STANDARD, Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError, suggestion
from ..support.options import number_or_text, parse_options
from .base import Agent, AgentLike
from .checkpoint import SHIPPED, read_info
from .neural import NeuralAgent
from .outside.python_agent import PythonAgent, is_player, source_digest
from .outside.python_host import HostedAgent
from .outside.referee import timeout_for
from .outside.ugi_agent import UgiAgent
from .run_layout import find_checkpoint

MAX_MS = 3_600_000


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
    "minimax": BuiltIn("minimax.agent:MinimaxAgent", {"depth": 64, "ms": MAX_MS}, {"depth": 4}),
    "mcts": BuiltIn("rollout:RolloutAgent", {"sims": 1_000_000}, {"sims": 800}),
    "perfect": BuiltIn("perfect:PerfectAgent", needs_rules=True),
    "hunter": BuiltIn("hunter:HunterAgent", needs_rules=True),
}
_NAMES = (*BUILT_IN, *SHIPPED, "python", "ugi")
_PYTHON_LIMITS = {"timeout": 1_000_000}
_UGI_LIMITS = {"ms": MAX_MS, "depth": 1000, "nodes": 10**15, **_PYTHON_LIMITS}


@dataclass(frozen=True)
class AgentSpec:
    """An AGENT, taken apart but not loaded."""

    kind: str
    """A name in BUILT_IN or SHIPPED, or else "checkpoint", "python", "ugi" or "object"."""
    path: Path | None = None
    """For `checkpoint`: the file or run folder, as it was given."""
    options: dict[str, Any] = field(default_factory=dict)
    source: Any = None
    """For `python`: "module:callable". For `ugi`: the command. For `object`: the live object."""

    @property
    def is_network(self) -> bool:
        return self.kind in ("checkpoint", *SHIPPED)

    @property
    def is_outside(self) -> bool:
        """Whether it is other people's code, which may depend on anything."""
        return self.source is not None

    @property
    def has_clock(self) -> bool:
        return self.is_network or self.kind in ("minimax", "ugi")

    def __str__(self) -> str:
        """Text that parses back to the same agent, unless it is a live object."""
        if self.kind == "object":
            names = (getattr(self.source, key, None) for key in ("name", "__name__"))
            return next((name for name in names if isinstance(name, str)), type(self.source).__name__)
        if self.kind == "python":
            return _with_options(f"python:{self.source}", self.options)
        if self.kind == "ugi":
            return f"{_with_options('ugi', self.options)}:{self.source}"
        name = self.kind if self.path is None else str(self.path)
        if self.path is not None and name.lower().partition(":")[0] in _NAMES:
            name = os.path.join(os.curdir, name)
        return _with_options(name, self.options)


def parse_spec(agent: AgentLike | AgentSpec, *, defaults: bool = True) -> AgentSpec:
    """Take an AGENT apart, loading nothing. A network's options are checked when it is loaded."""
    if isinstance(agent, AgentSpec):
        spec = agent
    elif isinstance(agent, str):
        spec = _parse_text(agent)
    elif isinstance(agent, os.PathLike):
        spec = _parse_path(os.fspath(agent), is_path=True)
    elif is_player(agent):
        spec = AgentSpec("object", source=agent)
    else:
        raise InputError(
            "An agent is a name, a path, a function of a game or an object with `decide(games)`, "
            f"not {agent!r:.60}."
        )
    if defaults and spec.kind in BUILT_IN and not spec.options:
        return replace(spec, options=dict(BUILT_IN[spec.kind].defaults))
    return spec


def on_the_clock(agent: AgentLike | AgentSpec, ms: int) -> AgentSpec:
    """The agent with `ms` milliseconds a move, if it can use a clock and names no time of its own.

    >>> [str(on_the_clock(agent, 50)) for agent in ("minimax", "minimax:depth=9", "minimax:ms=5", "mcts")]
    ['minimax:ms=50', 'minimax:depth=9,ms=50', 'minimax:ms=5', 'mcts:sims=800']
    """
    if type(ms) is not int or not 1 <= ms <= MAX_MS:
        raise InputError(f"The time for a move must be a whole number of ms from 1 to {MAX_MS}, not {ms!r}.")
    spec = parse_spec(agent, defaults=False)
    added = {"ms": ms} if spec.has_clock else {"timeout": timeout_for(ms)} if spec.kind == "python" else {}
    return parse_spec(replace(spec, options=added | spec.options))


def _parse_text(text: str) -> AgentSpec:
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
    if name == "ugi":
        return _parse_ugi(rest)
    options = _parse_options(rest)
    if name in BUILT_IN:
        _check_options(name, options, BUILT_IN[name].limits)
    return AgentSpec(name, options=options)


def _check_options(kind: str, options: dict[str, Any], limits: dict[str, int]) -> None:
    for key, value in options.items():
        if key not in limits:
            hint = suggestion(key, limits) if limits else "It takes none."
            raise InputError(f"{kind} has no option {key!r}. {hint}")
        if type(value) is not int or not 1 <= value <= limits[key]:
            raise InputError(f"{kind}: {key} must be a whole number from 1 to {limits[key]}, not {value!r}.")


def load_agent(spec: AgentLike | AgentSpec, rules: Rules | str | None = None, seed: int = 0) -> Agent:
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
        options = dict(parsed.options)
        timeout = options.pop("timeout", timeout_for(None))
        if parsed.source.partition(":")[0] in sys.modules:  # it may hold state that no other process has
            return PythonAgent.imported(parsed.source, seed, options)
        return HostedAgent(parsed.source, seed, options, timeout)
    if parsed.kind == "ugi":
        return UgiAgent(parsed.source, parsed.options, seed)
    if parsed.kind == "object":
        is_ready = isinstance(parsed.source, Agent) and not inspect.isclass(parsed.source)
        return parsed.source if is_ready else PythonAgent(str(parsed), parsed.source, seed)
    return NeuralAgent(checkpoint_of(parsed), rules, seed, **parsed.options)


def resolve_rules(specs: Sequence[AgentLike | AgentSpec], rules: str | Rules | None) -> Rules:
    """The given rules, or else the checkpoints', or else the standard ones. All must play the same game.

    Checkpoints that differ only in their move limit play to the longest.
    """
    chosen = None if rules is None else load_rules(rules)
    for spec in specs:
        parsed = parse_spec(spec)
        holder = read_info(checkpoint_of(parsed)) if parsed.is_network else parsed.source
        if not isinstance(own := getattr(holder, "rules", None), Rules):
            continue
        if chosen is not None and not own.same_game(chosen):
            raise InputError(
                f"{parsed} was trained under other rules ({own.name}) than these ({chosen.name}). "
                "Use agents and --rules for one and the same game."
            )
        if chosen is None or (rules is None and own.move_limit > chosen.move_limit):
            chosen = own
    return chosen or STANDARD


def agent_name(agent: AgentLike) -> str:
    """The name that reports give an agent."""
    return agent if isinstance(agent, str) else str(parse_spec(agent))


def agent_identity(spec: AgentLike | AgentSpec) -> str:
    """One text for all the ways to name one player. Checkpoints and users' modules go by their content."""
    parsed = parse_spec(spec)
    name, options = parsed.kind, parsed.options
    if name == "python":
        return f"{parsed}@{source_digest(parsed.source)[:16]}"
    if parsed.is_outside:
        return f"object:{parsed}" if name == "object" else str(parsed)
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
    """The checkpoint file of an agent that is a network."""
    return find_checkpoint(spec.path or SHIPPED[spec.kind])


def _parse_path(text: str, is_path: bool = False) -> AgentSpec:
    """Read PATH[:OPTIONS]. Paths may hold colons and equals signs, so one that exists is never split."""
    place, options = text, ""
    head, _, tail = text.rpartition(":")
    if head and not _exists(text) and (_exists(head) or re.fullmatch(r"\s*[\w.-]+\s*=[^/\\]*", tail)):
        place, options = head, tail
    if _exists(place):
        return AgentSpec("checkpoint", Path(os.path.expanduser(place)), _parse_options(options))
    if is_path or re.search(r"[/\\.]", place):
        raise InputError(f"There is no checkpoint or run folder at {place}. Check the path.")
    hint = suggestion(place.partition(":")[0].lower(), _NAMES)
    raise InputError(f"Unknown agent {text!r}: it is no file, folder or built-in name. {hint}")


def _exists(place: str) -> bool:
    return os.path.exists(os.path.expanduser(place))


def _parse_python(rest: str) -> AgentSpec:
    module, _, rest_of_it = rest.partition(":")
    attribute, _, listed = rest_of_it.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise InputError(
            f"Cannot read {f'python:{rest}'!r}. Write python:module:callable, "
            "as in python:my_agent:choose for `choose` in my_agent.py."
        )
    given = parse_options(listed.split(","), "weights=net.pt,timeout=60")
    options = _with_our_limits("python", given, _PYTHON_LIMITS)
    return AgentSpec("python", options=options, source=f"{module}:{attribute}")


def _parse_ugi(rest: str) -> AgentSpec:
    """Read [OPTIONS:]COMMAND. The options come first, since a command may end in another agent's options."""
    listed, command = "", rest
    if re.match(r"\s*[\w-]+\s*=", rest):
        listed, _, command = rest.partition(":")
    if not command.strip():
        if os.path.exists("ugi"):
            return AgentSpec("checkpoint", Path("ugi"), _parse_options(listed))
        raise InputError("The engine's command is missing. Write ugi:COMMAND, or ugi:ms=50:COMMAND.")
    given = parse_options(" ".join(listed.split()).split(","), "ugi:ms=50,hash=64:COMMAND")
    options = {re.sub(r"\W", "_", key): value for key, value in given.items()}
    return AgentSpec("ugi", options=_with_our_limits("ugi", options, _UGI_LIMITS), source=command.strip())


def _with_our_limits(kind: str, options: dict[str, str], limits: dict[str, int]) -> dict[str, Any]:
    """An outside agent's options: ours as checked numbers, and its own as the text that was typed."""
    ours = {key: number_or_text(options[key]) for key in limits if key in options}
    _check_options(kind, ours, limits)
    return options | ours


def _parse_options(listed: str) -> dict[str, Any]:
    options = parse_options(listed.lower().split(","), "name=value,name=value")
    return {key: number_or_text(value) for key, value in options.items()}
