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
from ..support.versions import Format
from .config import LIMITS, TrainConfig

PRESETS = Path(__file__).parents[1] / "configs"
_DEFAULT_MINUTES = 10.0
_FILES = ("rules", "learner.data", "selfplay.start_positions")  # these go with the config that names them
_REMOVED = ("selfplay.threads", "selfplay.deepen", "selfplay.surprise_power", "learner.averaging")


def _from_version_2(named: dict[str, Any]) -> dict[str, Any]:
    """In version 2 the defaults are those of `gumbel`, and a file may name settings that do nothing."""
    named = {key: value for key, value in named.items() if key not in (*_REMOVED, "version")}
    if named.get("selfplay.weighting") == "policy":
        named["selfplay.weighting"] = "hindsight"
    named.setdefault("selfplay.temperature", 1.0)  # PUCT drew its moves in proportion to their visits
    return _in_use(named, _build(named_settings("gumbel") | named, "The config")) | {"base": "gumbel"}


CONFIG = Format("config", 3, {2: _from_version_2})


def load_config(
    source: TrainConfig | str | Path = "default", overrides: Mapping[str, Any] | None = None
) -> TrainConfig:
    """A preset, a TOML file or a config, with `overrides` such as {"network.width": 256} applied.

    Overriding one of `minutes` and `iterations` lifts the other limit. A setting that would do nothing is
    refused.
    """
    named = _overlay(named_settings(source), flatten(overrides or {}), "Settings")
    if all(named.get(limit) is None for limit in LIMITS):
        named["minutes"] = _DEFAULT_MINUTES
    return _build(named, "Settings")


def named_settings(source: TrainConfig | str | Path, with_base: bool = True) -> dict[str, Any]:
    """What `source` sets, by dotted key. A file's `base` names a preset whose settings it changes."""
    if isinstance(source, TrainConfig):
        defaults, settings = flatten(TrainConfig().model_dump()), flatten(source.model_dump())
        source.refuse_unused((key for key in defaults if settings[key] != defaults[key]), "The config")
        return settings_of(source)
    path = _find(source)
    if not (named := flatten(read_toml(path))):
        raise InputError(f"{path} sets nothing. Save its settings, or name a preset such as default.")
    for key in _FILES:
        if os.path.isfile(beside := path.parent / str(named.get(key, ""))):
            named[key] = str(beside)
    named = CONFIG.upgrade(named, named.get("version", CONFIG.version), path)
    base = named.pop("base", None)
    if base is not None and not (isinstance(base, str) and is_preset(base)):
        raise InputError(f"{path}: base = {base} is not a preset, such as gumbel.")
    return _overlay(named_settings(base) if base else {}, named, str(source)) if with_base else named


def settings_of(config: TrainConfig) -> dict[str, Any]:
    """Every setting that does something in `config`, by dotted key."""
    return _in_use(flatten(config.model_dump()), config)


def _overlay(below: Mapping[str, Any], changes: Mapping[str, Any], source: str) -> dict[str, Any]:
    """`changes` on top of other settings. Those of the others that no longer apply are dropped."""
    lifted = dict.fromkeys(LIMITS) if changes.keys() & LIMITS else {}
    named = {**below, **lifted, **changes}
    config = _build(named, source)
    config.refuse_unused(changes, source)
    return _in_use(named, config)


def _in_use(named: Mapping[str, Any], config: TrainConfig) -> dict[str, Any]:
    unused = config.unused()
    return {key: value for key, value in named.items() if key not in unused}


def _build(named: Mapping[str, Any], source: str) -> TrainConfig:
    return validate(TrainConfig, _nested(named), source)


def _nested(named: Mapping[str, Any]) -> dict[str, Any]:
    sections = {name for name, value in TrainConfig().model_dump().items() if isinstance(value, dict)}
    data: dict[str, Any] = {}
    for key, value in named.items():
        section, _, name = key.partition(".")
        if name and section in sections and section not in named:
            data.setdefault(section, {})[name] = value
        else:
            data[key] = value
    return data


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
    return tomli_w.dumps(
        _nested({key: value for key, value in settings_of(config).items() if value is not None})
    )


def _find(source: str | Path) -> Path:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    if isinstance(source, str) and source.lower() in presets:
        return presets[source.lower()]
    if not os.path.isfile(path := user_path(source)):
        raise InputError(f"There is no preset or file {str(source)!r}. {suggestion(str(source), presets)}")
    return path
