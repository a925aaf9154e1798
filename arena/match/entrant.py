"""Agents as they enter a match or a tournament."""

import logging
from dataclasses import dataclass
from functools import cached_property

from ...agents.base import Agent, AgentLike
from ...agents.checkpoint import Checkpoint, load_checkpoint
from ...agents.neural import NeuralAgent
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
    checkpoint: Checkpoint | None = None

    def load(self, rules: Rules, seed: int) -> Agent:
        if self.checkpoint is None:
            return load_agent(self.spec, rules, seed)
        return NeuralAgent(self.name, rules, seed, self.checkpoint, **self.spec.options)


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
        return PortableAgent(self.name, self.spec, load_checkpoint(self.spec.path))
