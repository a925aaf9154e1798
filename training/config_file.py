"""Configs as TOML: presets, users' files and single overrides."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from ..agents.settings import validate
from ..support.errors import InputError, suggestion
from ..support.files import parse_toml, read_toml, user_path
from ..support.options import parse_options
from .config import CONFIG, LIMITS, TrainConfig

PRESETS = Path(__file__).parents[1] / "configs"
_DEFAULT_MINUTES = 10.0


def load_config(
    source: TrainConfig | str | Path = "default", overrides: Mapping[str, Any] | None = None
) -> TrainConfig:
    """A preset, a TOML file or a config, with `overrides` such as {"network.width": 256} applied.

    Overriding one of `minutes` and `iterations` lifts the other limit. Overriding what `selfplay.deepen`
    would change turns that off.
    """
    data = TrainConfig().model_dump()
    name = "The config" if isinstance(source, TrainConfig) else str(source)
    _apply(data, named_settings(source))
    if overrides:
        validate(TrainConfig, data, name)
        name = "Settings"
        if any(limit in overrides for limit in LIMITS):
            data |= dict.fromkeys(LIMITS)
        changes = flatten(overrides)
        if changes.keys() & {"selfplay.games", "search.sims"}:
            data["selfplay"]["deepen"] = False
        _apply(data, changes)
    if all(data[limit] is None for limit in LIMITS):
        data["minutes"] = _DEFAULT_MINUTES
    return validate(TrainConfig, data, name)


def named_settings(source: TrainConfig | str | Path) -> dict[str, Any]:
    """Just what `source` itself sets, by dotted key."""
    if isinstance(source, TrainConfig):
        return flatten(source.model_dump())
    path = _find(source)
    named = flatten(_read(path))
    for key in ("rules", "learner.data"):
        if os.path.isfile(beside := path.parent / str(named.get(key, ""))):  # a file goes with its config
            named[key] = str(beside)
    return named


def is_preset(source: TrainConfig | str | Path) -> bool:
    return isinstance(source, str) and _find(source).parent == PRESETS


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`a.b=value` texts as overrides."""
    options = parse_options(assignments, "network.width=256", last_wins=True)
    return {key: parse_value(value) for key, value in options.items()}


def parse_value(text: str) -> Any:
    """A value as TOML reads it; a word needs no quotes."""
    try:
        return parse_toml(f"value = {text}")["value"]
    except ValueError:
        return text


def flatten(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        name = prefix + key.lower()
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def format_config(config: TrainConfig) -> str:
    return tomli_w.dumps(config.model_dump(exclude_none=True))


def _find(source: str | Path) -> Path:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    if isinstance(source, str) and source.lower() in presets:
        return presets[source.lower()]
    if not os.path.isfile(path := user_path(source)):
        raise InputError(f"There is no preset or file {str(source)!r}. {suggestion(str(source), presets)}")
    return path


def _read(path: Path) -> dict[str, Any]:
    data = read_toml(path)
    if not flatten(data):
        raise InputError(f"{path} sets nothing. Save its settings, or name a preset such as default.")
    return CONFIG.upgrade(data, data.get("version", CONFIG.version), path)


def _apply(data: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        section, _, name = key.partition(".")
        if name and isinstance(data.get(section), dict):
            data[section][name] = value
        else:
            data[key] = value
