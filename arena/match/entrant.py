"""Agents as they enter a match or a tournament."""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...agents.base import Agent
from ...agents.checkpoint import load_checkpoint
from ...agents.settings import SearchSettings, validate
from ...agents.spec import AgentSpec, agent_identity, checkpoint_of, load_agent, parse_spec
from ...env.rules import Rules
from ...support.errors import InputError


@dataclass(frozen=True)
class PortableAgent:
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
        if spec.is_network:
            spec = AgentSpec("checkpoint", checkpoint_of(spec), spec.options)
            search = load_checkpoint(checkpoint_of(spec)).info.search
            validate(SearchSettings, {**search.model_dump(), **spec.options}, f"Agent {name}")
        return Entrant(name, spec, agent_identity(str(spec)))

    @cached_property
    def portable(self) -> PortableAgent:
        if self.spec.path is None:
            return PortableAgent(self.name, self.spec)
        if not self.spec.path.is_file() or agent_identity(str(self.spec)) != self.identity:
            raise InputError(f"{self.spec.path} was changed or removed during play. Run the command again.")
        return PortableAgent(self.name, self.spec, self.spec.path.read_bytes())
