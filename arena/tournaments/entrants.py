"""Who enters a tournament: the agents that names, glob patterns and run folders stand for."""

import glob
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...agents.base import AgentLike
from ...agents.run_layout import holds_a_checkpoint, list_checkpoints
from ...agents.spec import AgentSpec, parse_spec
from ...support.errors import InputError
from ..match.entrant import Entrant

MAX_ENTRANTS = 200
_log = logging.getLogger(__name__)


def gather_entrants(
    arguments: Sequence[AgentLike], every: int = 1, move_time: int | None = None
) -> list[Entrant]:
    """The agents that some AGENTs, glob patterns and run folders stand for, each once.

    A run folder gives every `every`th checkpoint, counted back from its last.
    """
    if every < 1:
        raise InputError(f"--every must be 1 or more, not {every}.")
    names = [name for text in arguments for match in _matches(text) for name in _unfold(match, every)]
    if len(names) > MAX_ENTRANTS:
        raise InputError(f"That makes {len(names)} agents, and {MAX_ENTRANTS} is the most. Raise --every.")
    entrants: list[Entrant] = []
    for name in names:
        if (entrant := enter(name, entrants, move_time)) in entrants:
            known = entrants[entrants.index(entrant)]
            _log.warning("%s is the same agent as %s, and plays once.", entrant.name, known.name)
        else:
            entrants.append(entrant)
    return entrants


def enter(agent: AgentLike, earlier: Sequence[Entrant], move_time: int | None) -> Entrant:
    """Live objects go by the names of their classes, so a second of one class is numbered."""
    entrant = plain = Entrant.named(agent, move_time)
    others = [other for other in earlier if other.spec.kind == "object" and other.spec.source is not agent]
    number = 1
    while entrant in others:
        number += 1
        entrant = replace(plain, name=f"{plain.name}#{number}", identity=f"{plain.identity}/{number}")
    return entrant


def _matches(text: AgentLike) -> list[AgentLike]:
    if not isinstance(text, str) or text.strip().lower().startswith(("ugi:", "python:")):
        return [text]
    pattern, options = text, ""
    if split := re.fullmatch(r"(.+)(:[^:/\\]*=[^:/\\]*)", text):
        pattern, options = split.groups()
    if not re.search(r"[*?[]", pattern) or os.path.exists(text) or os.path.exists(pattern):
        return [text]
    paths = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
    found = [path for path in paths if holds_a_checkpoint(Path(path))]
    if not found:
        raise InputError(f"No checkpoint or run folder matches {pattern}. Check the pattern.")
    return [f"{AgentSpec('checkpoint', Path(path))}{options}" for path in found]


def _unfold(text: AgentLike, every: int) -> list[AgentLike]:
    spec = parse_spec(text)
    if spec.path is None or not spec.path.is_dir() or not (files := list_checkpoints(spec.path)):
        return [text]
    return [str(replace(spec, path=file)) for file in files[::-every][::-1]]
