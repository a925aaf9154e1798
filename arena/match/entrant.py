"""Agents as they enter a match or a tournament, and travel to its workers."""

import logging
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from ...agents.base import Agent, AgentLike
from ...agents.checkpoint import Checkpoint, load_checkpoint, read_info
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
from ...execution.executor import Executor
from ...support.errors import InputError
from ...support.reporting import printable

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entrant:
    """An agent, held to the checkpoint that its name stood for when it entered. Equal ones play alike."""

    name: str = field(compare=False)
    spec: AgentSpec = field(compare=False)
    identity: str
    file: Path | None = field(default=None, compare=False)
    """A network's checkpoint, by a path that holds in any working folder."""
    checkpoint: Checkpoint | None = field(default=None, compare=False)
    """The file's content, if the entrant is `portable`."""

    @staticmethod
    def named(agent: AgentLike, move_time: int | None = None) -> "Entrant":
        spec = parse_spec(agent) if move_time is None else on_the_clock(agent, move_time)
        name = printable(agent_name(agent))
        if move_time and not spec.has_clock:
            _log.warning("%s cannot use a clock, and thinks as it does without one.", name)
        if not spec.is_network:
            return Entrant(name, spec, agent_identity(spec))
        file = checkpoint_of(spec)
        agent_options(read_info(file).search, spec.options, f"Agent {name}")
        spec = AgentSpec("checkpoint", file, spec.options)
        return Entrant(name, spec, agent_identity(spec), file.absolute())

    @property
    def portable(self) -> "Entrant":
        """A copy that carries its checkpoint, and so needs the file no more."""
        if self.checkpoint or not self.file:
            return self
        return replace(self, checkpoint=_load_unchanged(self.file, self.identity.partition(":")[0]))

    def sent_to(self, executor: Executor) -> "Entrant":
        """The entrant for a unit of work. Workers that see our disk read its checkpoint, each only once."""
        return self if executor.shares_disk else self.portable

    def load(self, rules: Rules, seed: int) -> Agent:
        if checkpoint := self.portable.checkpoint:
            return NeuralAgent(self.name, rules, seed, checkpoint, **self.spec.options)
        return load_agent(self.spec, rules, seed)


def on_a_clock(entrants: list[Entrant], move_time: int | None) -> bool:
    """Whether a report gives the time that moves took. Without a clock, it is the same in every run."""
    return bool(move_time) or any("ms" in entrant.spec.options for entrant in entrants)


@lru_cache(maxsize=3)  # a pairing, and the next opponent
def _load_unchanged(file: Path, identity: str) -> Checkpoint:
    if not file.is_file() or agent_identity(file) != identity:
        raise InputError(f"{file} was changed or removed during play. Run the command again.")
    return load_checkpoint(file)
