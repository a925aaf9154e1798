"""Writes settings.md from the settings' declarations. Run it after changing one; a test checks the page.

python docs/make_settings.py
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from baghzero.training import TrainConfig

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

Every setting of a [training run](training.md#presets-and-settings). Give one as
`--set section.name=value`, or in a TOML file under `[section]`. A dash means that it is unset.
A setting with an entry under "only with" is refused in any other run.
`python docs/make_settings.py` writes this page from the declarations.
"""
SEARCHES = """`search` is self-play's. `play` is the one that checkpoints carry, and use in matches.
`play.discount` cannot be set, since a checkpoint plays with the `search.discount` that it learned."""
CUSTOM = """Settings of your own, under any names: numbers, texts, `true` or `false`, or lists of those.
[Your parts of the loop](extending.md#the-loops-parts) read them from the dict `context.config.custom`.
They are stored, swept and compared like any other."""
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def shown(value: Any) -> str:
    return "–" if value in (None, "") else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def allowed(schema: dict[str, Any]) -> str:
    schema = schema.get("anyOf", [schema])[0]
    if "const" in schema:
        return shown(schema["const"])
    if "enum" in schema:
        return ", ".join(map(shown, schema["enum"]))
    bounds = [f"{sign} {schema[key]:,.15g}" for key, sign in BOUNDS.items() if key in schema]
    bounds += [f"a multiple of {schema['multipleOf']}"] if "multipleOf" in schema else []
    return ", ".join(bounds) or {"boolean": "`true`, `false`", "string": "text"}[schema["type"]]


def conditions(config: TrainConfig, section: str) -> dict[str, str]:
    """For each of a section's settings that applies only with another, that one and its values."""
    found = dict(getattr(config, section).ONLY_WITH) if section else {}
    for key, condition in config.ONLY_WITH.items():
        owner, _, name = key.rpartition(".")
        if owner == section:
            found[name] = condition
    return {name: f"`{other}` = {' or '.join(map(shown, values))}" for name, (other, values) in found.items()}


def table(
    fields: dict[str, Any], defaults: dict[str, dict[str, Any]], only_with: dict[str, str]
) -> Iterator[str]:
    """`defaults` has a column for each key."""
    yield f"| setting | {' | '.join(defaults)} | allowed | only with | meaning |"
    yield "|---" * (4 + len(defaults)) + "|"
    for name, schema in fields.items():
        values = " | ".join(shown(column[name]) for column in defaults.values())
        meaning = " ".join(schema["description"].split())
        yield f"| `{name}` | {values} | {allowed(schema)} | {only_with.get(name, '')} | {meaning} |"


def page() -> str:
    config = TrainConfig()
    defaults = config.model_dump()
    sections = [name for name, value in defaults.items() if isinstance(value, dict)]
    fields = config.model_json_schema()["properties"]
    top = {name: schema for name, schema in fields.items() if name not in sections}
    lines = [INTRODUCTION, "## Outside any section", ""]
    lines += table(top, {"default": defaults}, conditions(config, ""))
    for name in sections:
        if name in ("play", "custom"):
            continue
        fields = getattr(config, name).model_json_schema()["properties"]
        if name == "search":
            lines += ["", "## `search` and `play`", "", SEARCHES, ""]
            columns = {f"default in `{each}`": defaults[each] for each in ("search", "play")}
        else:
            lines += ["", f"## `{name}`", ""]
            columns = {"default": defaults[name]}
        lines += table(fields, columns, conditions(config, name))
    return "\n".join([*lines, "", "## `custom`", "", CUSTOM]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
