"""Reading versions 1 and 2 of a run's state, which kept the replay buffer in files of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..agents.run_layout import numbered_files
from ..support.errors import DamagedError
from ..support.tensor_file import TensorFormat
from .parts import Arrays, add_prefix, strip_prefix
from .selfplay.samples import Samples

_REPLAY_CHUNK = TensorFormat("replay chunk", 2)


def upgrade_state(
    old: Arrays, description: dict[str, Any], replay_folder: Path, warn: Callable[[str], None]
) -> tuple[Arrays, dict[str, Any]]:
    """The state as version 3 holds it. Its waiting games are played anew, with the learned weights."""
    history = {key: value for key, value in description["ledger"].items() if key != "minimax_ratings"}
    learner = {
        name: array for name, array in old.items() if name.startswith(("learned/", "optimizer/", "steps"))
    }
    if description["format_version"] == 1:  # it had no delay head, and SOAP counted its steps only once
        learner["steps"] = learner.pop("optimizer/steps")
        for name in [name for name in learner if name.endswith(".squares")]:
            learner[name.replace(".squares", ".steps:number")] = learner["steps"]
        learner["learned/delay.weight"] = np.zeros_like(old["learned/outcome.weight"][:1])
        learner["learned/delay.bias"] = np.zeros(1, np.float32)

    chunks = []
    for first, path in numbered_files(replay_folder).items():
        try:
            chunks += [_samples_in(path)] if first < history["samples"] else []
        except DamagedError as error:
            warn(f"{error} Self-play will fill the replay buffer again.")
    arrays = add_prefix("learner/", learner) | add_prefix("actors/league/", strip_prefix("league/", old))
    arrays |= add_prefix("replay/samples/", Samples.join(chunks).columns())
    plain = {"actors": {"jobs": [], "league_progress": 0.0}, "replay": {"total": history["samples"]}}
    return arrays, {"history": history, "plain": plain}


def _samples_in(path: Path) -> Samples:
    """Version 1 padded each sample's moves, and version 2 has a mask of them."""
    chunk = _REPLAY_CHUNK.read(path)[0]
    legal = np.unpackbits(chunk["legal"], axis=1).view(bool) if "legal" in chunk else chunk["actions"] >= 0
    moves = (chunk[name] if "legal" in chunk else chunk[name][legal] for name in ("actions", "policy"))
    value, draw = chunk["outcome"].T
    others = {name: chunk[name] for name in ("surprise", "delay", "auxiliary") if name in chunk}
    return Samples.of(chunk["positions"], value, legal.sum(axis=1), *moves, draw=draw, **others)
