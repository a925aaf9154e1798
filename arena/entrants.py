"""Agents as they enter a match or a tournament."""

import glob
import logging
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..agents.base import Agent
from ..agents.checkpoint import BEST, list_checkpoints, load_checkpoint
from ..agents.executor import Executor
from ..agents.settings import SearchSettings, validate
from ..agents.spec import AgentSpec, agent_identity, checkpoint_of, load_agent, parse_spec
from ..env.errors import InputError
from ..env.rules import Rules

MAX_ENTRANTS = 200
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Player:
    """An agent as a worker gets it. A checkpoint travels whole, so the worker need not see its file."""

    name: str
    spec: AgentSpec
    checkpoint: bytes | None = None

    def load(self, rules: Rules, seed: int) -> Agent:
        if self.checkpoint is None:
            return load_agent(str(self.spec), rules, seed)
        with tempfile.TemporaryDirectory(prefix="baghzero-") as folder:
            path = Path(folder) / "checkpoint.safetensors"
            path.write_bytes(self.checkpoint)
            try:
                return load_agent(str(replace(self.spec, path=path)), rules, seed)
            except InputError as error:
                raise InputError(str(error).replace(str(path), self.name)) from error


@dataclass(frozen=True)
class Entrant:
    """An agent, held to the checkpoint that its name stood for when it entered."""

    name: str
    spec: AgentSpec
    identity: str

    @staticmethod
    def named(name: str) -> "Entrant":
        spec = parse_spec(name)
        if spec.kind in ("checkpoint", "pretrained"):
            spec = AgentSpec("checkpoint", checkpoint_of(spec), spec.options)
            search = load_checkpoint(checkpoint_of(spec)).info.search
            validate(SearchSettings, {**search.model_dump(), **spec.options}, f"Agent {name}")
        return Entrant(name, spec, agent_identity(str(spec)))

    def player(self, executor: Executor) -> Player:
        if self.spec.path is None:
            return Player(self.name, self.spec)
        if not self.spec.path.is_file() or agent_identity(str(self.spec)) != self.identity:
            raise InputError(f"{self.spec.path} was changed or removed during play. Run the command again.")
        return Player(self.name, self.spec, executor.share(self.spec.path.read_bytes()))


def gather_entrants(arguments: Sequence[str], every: int = 1) -> list[Entrant]:
    """The agents that some AGENTs, glob patterns and run folders stand for, each once.

    A run folder gives every `every`th checkpoint, counted back from its last.
    """
    if every < 1:
        raise InputError(f"--every must be 1 or more, not {every}.")
    names = [name for text in arguments for match in _matches(text) for name in _unfold(match, every)]
    if len(names) > MAX_ENTRANTS:
        raise InputError(f"That makes {len(names)} agents, and {MAX_ENTRANTS} is the most. Raise --every.")
    entrants: dict[str, Entrant] = {}
    for entrant in map(Entrant.named, names):
        known = entrants.setdefault(entrant.identity, entrant)
        if known is not entrant:
            _log.warning("%s is the same agent as %s, and plays once.", entrant.name, known.name)
    return list(entrants.values())


def _matches(text: str) -> list[str]:
    pattern, options = text, ""
    if split := re.fullmatch(r"(.+)(:[^:/\\]*=[^:/\\]*)", text):
        pattern, options = split.groups()
    if not re.search(r"[*?[]", pattern) or os.path.exists(text) or os.path.exists(pattern):
        return [text]
    paths = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
    found = [path for path in paths if _holds_a_checkpoint(Path(path))]
    if not found:
        raise InputError(f"No checkpoint or run folder matches {pattern}. Check the pattern.")
    return [f"{AgentSpec('checkpoint', Path(path))}{options}" for path in found]


def _holds_a_checkpoint(path: Path) -> bool:
    return (
        bool(list_checkpoints(path)) if path.is_dir() else path.suffix == ".safetensors" or path.name == BEST
    )


def _unfold(text: str, every: int) -> list[str]:
    spec = parse_spec(text)
    if spec.path is None or not spec.path.is_dir() or not (files := list_checkpoints(spec.path)):
        return [text]
    return [str(replace(spec, path=file)) for file in files[::-every][::-1]]
