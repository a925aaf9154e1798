"""Agents as they enter a match or a tournament."""

import logging
import pickle
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle

from ...agents.base import Agent, AgentLike
from ...agents.checkpoint import load_checkpoint
from ...agents.settings import agent_options
from ...agents.spec import (
    AgentSpec,
    agent_identity,
    agent_name,
    checkpoint_of,
    load_agent,
    on_the_clock,
    parse_spec,
)
from ...env.rules import Rules
from ...support.errors import InputError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PortableAgent:
    """An agent as a worker gets it. A checkpoint travels whole, so the worker need not see its file."""

    name: str
    spec: AgentSpec
    checkpoint: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A live object travels as a copy, and with its code if that is a script's or a notebook's."""
        try:
            return _arrive, (self.name, cloudpickle.dumps(self.spec), self.checkpoint)
        except Exception as error:
            raise _cannot_travel(self.name, error) from error

    def load(self, rules: Rules, seed: int) -> Agent:
        if self.checkpoint is None:
            return load_agent(self.spec, rules, seed)
        with tempfile.TemporaryDirectory(prefix="baghzero-") as folder:
            path = Path(folder) / "checkpoint.safetensors"
            path.write_bytes(self.checkpoint)
            try:
                return load_agent(str(replace(self.spec, path=path)), rules, seed)
            except InputError as error:
                raise InputError(str(error).replace(str(path), self.name)) from error


def _arrive(name: str, spec: bytes, checkpoint: bytes | None) -> PortableAgent:
    try:
        return PortableAgent(name, pickle.loads(spec), checkpoint)
    except Exception as error:
        raise _cannot_travel(name, error) from error


def _cannot_travel(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name} cannot be copied to a worker ({type(error).__name__}: {error}). "
        "Play without an executor, or name it as python:module:callable."
    )


@dataclass(frozen=True)
class Entrant:
    """An agent, held to the checkpoint that its name stood for when it entered."""

    name: str
    spec: AgentSpec
    identity: str

    @staticmethod
    def named(agent: AgentLike, move_time: int | None = None) -> "Entrant":
        spec = parse_spec(agent)
        name = agent_name(agent)
        if move_time is not None:
            spec = on_the_clock(agent, move_time)
            if not spec.has_clock:
                _log.warning("%s cannot use a clock, and thinks as it does without one.", name)
        if spec.is_network:
            spec = AgentSpec("checkpoint", checkpoint_of(spec), spec.options)
            search = load_checkpoint(checkpoint_of(spec)).info.search
            agent_options(search, spec.options, f"Agent {name}")
        return Entrant(name, spec, agent_identity(spec))

    @cached_property
    def portable(self) -> PortableAgent:
        if self.spec.path is None:
            return PortableAgent(self.name, self.spec)
        if not self.spec.path.is_file() or agent_identity(str(self.spec)) != self.identity:
            raise InputError(f"{self.spec.path} was changed or removed during play. Run the command again.")
        return PortableAgent(self.name, self.spec, self.spec.path.read_bytes())
