"""Checkpoints as torch modules, to probe and fine-tune. torch is imported on use."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..support.errors import InputError
from ..support.files import user_path
from ..support.outputs import check_output
from .base import AgentLike
from .checkpoint import Checkpoint, checksum_of, load_checkpoint, save_checkpoint
from .run_layout import SUFFIX
from .spec import checkpoint_of, parse_spec

if TYPE_CHECKING:
    from .network import Model

FINE_TUNING = "fine-tuning"


def load_network(agent: AgentLike) -> "Model":
    """A checkpoint, a run's latest or `pretrained`, as a `torch.nn.Module` on the CPU, in eval mode.

    It maps the inputs from `training.export.encode_games` to (policy logits, win-draw-loss logits).
    """
    from .network import build_network

    if not (spec := parse_spec(agent)).is_network:
        raise InputError(f"{spec} has no network. Name a checkpoint, a run folder or pretrained.")
    checkpoint = load_checkpoint(checkpoint_of(spec))
    network = build_network(checkpoint.info.rules, checkpoint.info.network, checkpoint.weights)
    network.info = checkpoint.info
    network.loaded_checksum = checksum_of(network.weights())
    return network.eval()


def save_network(network: "Model", path: str | Path) -> Path:
    """Write what `load_network` gave as a new checkpoint. If it has changed, the checkpoint says so."""
    import torch

    from .network import build_network

    if not hasattr(network, "loaded_checksum"):
        raise InputError("Only a module that `load_network` returned can be saved as a checkpoint.")
    if (path := user_path(path)).suffix != SUFFIX:
        raise InputError(f"A checkpoint's name ends in {SUFFIX}, and {path} does not.")
    check_output(path, None)
    info = network.info
    with torch.random.fork_rng(devices=[]):  # building it again checks the shapes, and restores float32
        weights = build_network(info.rules, info.network, network.weights()).weights()
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError("Some of the network's weights are not finite. Lower the learning rate.")
    if checksum_of(weights) != network.loaded_checksum:
        info = replace(info, taught_by=tuple(sorted({*info.taught_by, FINE_TUNING})))
    save_checkpoint(path, Checkpoint(info, weights))
    return path
