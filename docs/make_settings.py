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
`python docs/make_settings.py` writes this page from the declarations.
"""
SEARCHES = "`search` is self-play's. `play` is the one that checkpoints carry, and use in matches."
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def shown(value: Any) -> str:
    return "–" if value in (None, "") else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def allowed(schema: dict[str, Any]) -> str:
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return ", ".join(map(shown, schema["enum"]))
    bounds = [f"{sign} {schema[key]:,.15g}" for key, sign in BOUNDS.items() if key in schema]
    bounds += [f"a multiple of {schema['multipleOf']}"] if "multipleOf" in schema else []
    return ", ".join(bounds) or {"boolean": "`true`, `false`", "string": "text"}[schema["type"]]


def table(fields: dict[str, Any], defaults: dict[str, dict[str, Any]]) -> Iterator[str]:
    """`defaults` has a column for each key."""
    yield f"| setting | {' | '.join(defaults)} | allowed | meaning |"
    yield "|---" * (3 + len(defaults)) + "|"
    for name, schema in fields.items():
        values = " | ".join(shown(column[name]) for column in defaults.values())
        yield f"| `{name}` | {values} | {allowed(schema)} | {' '.join(schema['description'].split())} |"


def page() -> str:
    config = TrainConfig()
    defaults = config.model_dump()
    sections = [name for name, value in defaults.items() if isinstance(value, dict)]
    fields = config.model_json_schema()["properties"]
    top = {name: schema for name, schema in fields.items() if name not in sections}
    lines = [INTRODUCTION, "## Outside any section", "", *table(top, {"default": defaults})]
    for name in sections:
        fields = getattr(config, name).model_json_schema()["properties"]
        if name == "search":
            columns = {f"default in `{each}`": defaults[each] for each in ("search", "play")}
            lines += ["", "## `search` and `play`", "", SEARCHES, "", *table(fields, columns)]
        elif name != "play":
            lines += ["", f"## `{name}`", "", *table(fields, {"default": defaults[name]})]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
