"""Checkpoint files: a network's weights with all that is needed to play them. Loading runs no code."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.tensor_file import TensorFormat
from .features import FEATURES
from .mlp_weights import Weights, fold_weights, mlp_shapes, spread_weights
from .patterns.layout import MAX_TABLE_BYTES, pattern_shapes
from .run_layout import find_checkpoint
from .settings import NetworkSettings, SearchSettings, validate

SHIPPED = {
    name: Path(__file__).with_name(f"{name}.safetensors") for name in ("pretrained", "pretrained-aadu-puli")
}
SIDES = ("goat.", "tiger.")  # the prefixes of separate networks' weights
HEADS = "heads."  # the prefix of a network's auxiliary heads
STEPS = ".steps"  # the suffix of a rounded table's scales


def _without_delay(description: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no delay head, so it cannot tell the real chances from the discounted ones."""
    return description | {"has_delay": False}


_FORMAT = TensorFormat("checkpoint", 3, {1: _without_delay})


def networks_in(settings: NetworkSettings, weights: Weights) -> dict[str, Weights]:
    """Each network's weights by their prefix, which is taken off. Auxiliary heads are left out."""
    return {
        prefix: {
            name.removeprefix(prefix): array
            for name, array in weights.items()
            if name.startswith(prefix) and not name.startswith(prefix + HEADS)
        }
        for prefix in (SIDES if settings.sides == "separate" else ("",))
    }


def in_each_network(
    change: Callable[[Rules, NetworkSettings, Weights], Weights],
    rules: Rules,
    settings: NetworkSettings,
    weights: Weights,
) -> Weights:
    return weights | {
        prefix + name: array
        for prefix, own in networks_in(settings, weights).items()
        for name, array in change(rules, settings, own).items()
    }


def checksum_of(weights: Weights) -> str:
    return f"{zlib.crc32(b''.join(weights[name].tobytes() for name in sorted(weights))):08x}"


def with_delay_head(_: Rules, __: NetworkSettings, weights: Weights) -> Weights:
    """The weights with a delay head that always says 0, if they have none, as in version 1."""
    features = np.shape(weights.get("outcome.weight", 0))[1:]
    zeros = {"delay.weight": np.zeros((1, *features), np.float32), "delay.bias": np.zeros(1, np.float32)}
    return weights if zeros.keys() <= weights.keys() else weights | zeros


@dataclass(frozen=True)
class CheckpointInfo:
    rules: Rules
    network: NetworkSettings
    search: SearchSettings
    iteration: int
    features_version: int = FEATURES.version
    """The inputs that the weights were trained on."""
    taught_by: tuple[str, ...] = ()
    """Whatever besides self-play has shaped these weights or their ancestors, such as "the table"."""
    has_delay: bool = True
    """Whether its delay head was trained. If not, it gives no chances of a win, a draw and a loss."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    info: CheckpointInfo
    weights: Weights


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    info = checkpoint.info
    description = {
        "baghzero_version": __version__,
        "features_version": info.features_version,
        "rules": info.rules.to_dict(),
        "network": info.network.model_dump(),
        "search": info.search.model_dump(),
        "iteration": info.iteration,
        "taught_by": info.taught_by,
        "has_delay": info.has_delay,
    }
    folded = in_each_network(fold_weights, info.rules, info.network, checkpoint.weights)
    _FORMAT.write(path, folded, description)


def read_info(path: str | Path) -> CheckpointInfo:
    """What a checkpoint says of itself, without reading its weights."""
    file = find_checkpoint(path)
    return _parse_info(_FORMAT.describe(file), file)


def load_checkpoint(path: str | Path, rules: Rules | None = None) -> Checkpoint:
    """Read and verify a checkpoint, and refuse it if it was trained for other `rules`."""
    file = find_checkpoint(path)
    weights, description = _FORMAT.read(file)
    info = _parse_info(description, file)
    require_rules(info, rules, file)
    try:
        weights = _with_whole_tables(weights, info.network.width)
    except (KeyError, ValueError, zlib.error) as error:
        raise InputError(f"{file} is damaged: its rounded tables cannot be read.") from error
    for change in (with_delay_head, spread_weights):
        weights = in_each_network(change, info.rules, info.network, weights)
    if not all(_fit_kernels(info, own) for own in networks_in(info.network, weights).values()):
        raise InputError(f"{file} is damaged: its weights do not fit the network that it describes.")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"{file} is damaged: some of its weights are not finite.")
    return Checkpoint(info, weights)


def _with_whole_tables(stored: Weights, width: int) -> Weights:
    """Restore each table that is stored rounded: as int8 compressed by zlib, with a step for each row."""
    weights = dict(stored)
    for name in (key.removesuffix(STEPS) for key in stored if key.endswith(STEPS)):
        steps = weights.pop(name + STEPS)
        numbers = zlib.decompressobj().decompress(stored[name].tobytes(), MAX_TABLE_BYTES)
        weights[name] = np.frombuffer(numbers, np.int8).reshape(len(steps), width) * steps.reshape(-1, 1)
    return weights


def require_rules(info: CheckpointInfo, rules: Rules | None, name: object) -> None:
    if rules is not None and not rules.same_game(info.rules):
        raise InputError(
            f"{name} was trained for other rules ({info.rules.name}) than these ({rules.name}). "
            "Leave --rules out to follow the checkpoint."
        )


def _fit_kernels(info: CheckpointInfo, weights: Weights) -> bool:
    """Whether the weights have the shapes that a compiled architecture expects. Kernels check no bounds."""
    shapes_of = {"mlp": mlp_shapes, "patterns": pattern_shapes}.get(info.network.architecture)
    found = {name: array.shape for name, array in weights.items() if array.dtype == np.float32}
    return shapes_of is None or found == shapes_of(info.rules, info.network)


def _parse_info(description: dict[str, Any], file: Path) -> CheckpointInfo:
    features_version = FEATURES.check(description.get("features_version"), file)
    try:
        rules = Rules.from_dict(description["rules"])
        iteration = int(description["iteration"])
        taught_by = tuple(map(str, description.get("taught_by", ())))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged: its description is wrong ({error}).") from error
    network = validate(NetworkSettings, description.get("network"), str(file))
    search = validate(SearchSettings, description.get("search"), str(file))
    has_delay = bool(description.get("has_delay", True))
    return CheckpointInfo(rules, network, search, iteration, features_version, taught_by, has_delay)
