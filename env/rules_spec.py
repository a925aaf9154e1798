"""Rules as users name them: NAME or FILE, then optionally `:setting=value,...`."""

import os
import re
from dataclasses import replace
from typing import Any

from ..support.errors import InputError, suggestion
from ..support.options import parse_options
from .notation import quoted
from .rules import RULE_SETS, Rules

SETTINGS = ("captures_to_win", "repetition", "move_limit")


def load_rules(spec: Rules | str | os.PathLike[str]) -> Rules:
    """The rule set or TOML file that `spec` names, with its settings applied. `Rules` pass through.

    >>> load_rules("aadu-puli:captures_to_win=6,move_limit=200").captures_to_win
    6
    """
    if isinstance(spec, Rules):
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"Rules are given by name or as a TOML file, not as {type(spec).__name__}.")
    text = os.fspath(spec).strip()
    base, colon, settings = text.rpartition(":")
    if os.path.isfile(os.path.expanduser(text)):  # a file's own name may hold a colon
        return _load_base(text)
    if colon and ("=" in settings or _name(base) in RULE_SETS or base.lower().endswith(".toml")):
        return replace(_load_base(base.strip()), **parse_settings(settings))
    return _load_base(text)


def _name(text: str) -> str:
    return text.strip().lower().replace("_", "-").replace(" ", "-")


def _load_base(text: str) -> Rules:
    if _name(text) in RULE_SETS:
        return RULE_SETS[_name(text)]
    path = os.path.expanduser(text)
    if os.path.isfile(path) or text.lower().endswith(".toml"):
        from .board_file import read_rules_file  # pydantic is slow to import, and seldom needed here

        return read_rules_file(path)
    if "=" in text:
        raise InputError(f"Unknown rules {quoted(text)}. Settings follow a name: standard:move_limit=200.")
    raise InputError(f"Unknown rules {quoted(text)}. {suggestion(_name(text), [*RULE_SETS, 'FILE.toml'])}")


def parse_settings(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    items = re.sub(r"(?<=[a-z])-(?=[a-z])", "_", text.lower()).split(",")  # move-limit will do
    for key, value in parse_options(items, "move_limit=200").items():
        if key not in SETTINGS:
            raise InputError(f"Unknown rule setting {quoted(key)}. {suggestion(key, SETTINGS)}")
        # `Rules` checks the values, and words the refusal of one that is not a number.
        settings[key] = int(value) if value.isdecimal() and len(value) < 20 else value[:70]
    return settings
