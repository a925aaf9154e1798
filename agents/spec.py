"""Agents as users name them: `minimax:depth=6`, `runs/first:sims=100`, `python:module:callable`."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..env.rules import STANDARD, Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError, suggestion
from .base import Agent

# Each built-in agent's options with their highest values, and what its bare name stands for.
_LIMITS: dict[str, dict[str, int]] = {
    "random": {},
    "minimax": {"depth": 64, "ms": 3_600_000},
    "mcts": {"sims": 1_000_000},
    "perfect": {},
}
_DEFAULTS: dict[str, dict[str, Any]] = {"minimax": {"depth": 4}, "mcts": {"sims": 800}}
_NAMES = (*_LIMITS, "pretrained", "python")


@dataclass(frozen=True)
class AgentSpec:
    kind: str
    """random, minimax, mcts, perfect, pretrained, checkpoint or python."""
    path: Path | None = None
    """For `checkpoint`: the file or run folder, as it was given."""
    options: dict[str, Any] = field(default_factory=dict)
    """For `python`: `module` and `callable`."""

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
    options = _parse_options(rest, text)
    if name in _LIMITS:
        check_options(name, options)
    return AgentSpec(name, options=options or dict(_DEFAULTS.get(name, {})))


def check_options(kind: str, options: dict[str, Any]) -> None:
    """Refuse the options that a built-in agent without a network does not have, or cannot take."""
    limits = _LIMITS[kind]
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
    # Each is imported only when it is asked for: they bring in torch, the solver or more kernels.
    match parsed.kind:
        case "random":
            from .random_agent import RandomAgent

            return RandomAgent(seed)
        case "minimax":
            from .minimax.agent import MinimaxAgent

            return MinimaxAgent(**parsed.options, seed=seed)
        case "mcts":
            from .rollout import RolloutAgent

            return RolloutAgent(**parsed.options, seed=seed)
        case "perfect":
            from .perfect import PerfectAgent

            return PerfectAgent(rules or STANDARD, seed=seed)
        case "python":
            from .user_agent import UserAgent

            return UserAgent(parsed.options["module"], parsed.options["callable"], seed)
    checkpoint = checkpoint_of(parsed)
    from .neural import NeuralAgent

    for key in parsed.options.keys() & {
        "self",
        "path",
        "rules",
        "noise_alpha",
        "noise_share",
    }:  # play has no noise
        raise InputError(f"A checkpoint has no option {key!r}. Remove it from {spec!r}.")
    return NeuralAgent(checkpoint, rules, **parsed.options)


def resolve_rules(specs: Sequence[str], rules: str | Rules | None) -> Rules:
    """The given rules, or else the checkpoints', or else the standard ones. All must play the same game.

    Checkpoints that differ only in their move limit play to the longest.
    """
    chosen = None if rules is None else load_rules(rules)
    for spec in specs:
        parsed = parse_spec(spec)
        if parsed.kind in ("checkpoint", "pretrained"):
            from .checkpoint import read_info

            own = read_info(checkpoint_of(parsed)).rules
            if chosen is None or (
                rules is None and own.same_game(chosen) and own.move_limit > chosen.move_limit
            ):
                chosen = own
            if not own.same_game(chosen):
                raise InputError(
                    f"{spec} was trained under other rules ({own.name}) than these ({chosen.name}). "
                    "Use agents and --rules for one and the same game."
                )
    return chosen or STANDARD


def agent_identity(spec: str) -> str:
    """One text for all the ways to name one player. Checkpoints and users' modules go by their content."""
    parsed = parse_spec(spec)
    name, options = parsed.kind, parsed.options
    if name == "python":
        from .user_agent import source_digest

        return f"{parsed}@{source_digest(options['module'])[:16]}"
    if name in ("checkpoint", "pretrained"):
        from .checkpoint import read_info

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
    from .checkpoint import PRETRAINED, find_checkpoint

    return find_checkpoint(spec.path or PRETRAINED)


def _parse_path(text: str) -> AgentSpec:
    """Paths may hold colons and equals signs, so a path that exists is never split."""
    place, options = text, ""
    head, _, tail = text.rpartition(":")
    if head and not _exists(text) and (_exists(head) or re.fullmatch(r"\s*[\w.-]+\s*=[^/\\]*", tail)):
        place, options = head, tail
    if _exists(place):
        return AgentSpec("checkpoint", Path(os.path.expanduser(place)), _parse_options(options, text))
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


def _parse_options(listed: str, text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for item in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip() for part in item.lower().partition("="))
        if not key or not value or "=" in value:
            raise InputError(f"Cannot read {item!r} in {text!r}. Write options as name=value,name=value.")
        if key in options:
            raise InputError(f"{text!r} sets {key} twice. Keep one.")
        options[key] = _typed(value)
    return options


def _typed(value: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return value
