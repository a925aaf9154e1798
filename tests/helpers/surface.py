"""The public surface as data. Run with a release installed, it prints that release's fixture."""

import dataclasses
import enum
import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import typer
from fastapi.openapi.utils import get_openapi

from baghzero.cli import build_app
from baghzero.env import Rules
from baghzero.training import TrainConfig

PUBLIC = {
    "env": "Game Position Move Side Outcome Termination Rules Board load_rules parse_position "
    "format_position perft observe render_text render_image InputError NotationError IllegalMoveError",
    "env.pettingzoo_env": "env raw_env",
    "env.svg": "render_svg",
    "solver": "open_table find_table Table Solution",
    "agents": "Agent Decision load_agent load_network save_network",
    "agents.network": "register_architecture",
    "agents.features": "InputLayout",
    "arena": "play_match MatchResult Sprt play_tournament Standings",
    "arena.match": "play_match",
    "arena.records": "GameRecord parse_games read_games format_games",
    "arena.analysis": "analyze_game",
    "training": "train load_config TrainConfig Iteration",
    "training.learning": "register_head register_optimizer register_schedule",
    "training.export": "encode_games",
}


def parameters(function):
    """Each one's name, kind and, where it is a plain value, default."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, int | float | str | tuple | None) else "optional"

    declared = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, default(each.default)] for each in declared]


def members(kind):
    names = {name for base in kind.__mro__ if base.__module__.startswith("baghzero") for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    return sorted(name for name in names if not name.startswith(("_", "model_")))


def callables():
    """Parameters by name. A name that takes none, or is not called, has an empty list."""
    found = {}
    for module, names in PUBLIC.items():
        for name in names.split():
            value, key = getattr(importlib.import_module(f"baghzero.{module}"), name), f"{module}.{name}"
            plain = inspect.isclass(value) and issubclass(value, (Exception, enum.Enum, TrainConfig))
            found[key] = [] if plain else parameters(value)
            for member in members(value) if inspect.isclass(value) else ():
                method = getattr(value, member, None)
                found[f"{key}.{member}"] = parameters(method) if inspect.isfunction(method) else []
    return found


def commands():
    """Each command's arguments in order, and its flags, in the form of `parameters`."""
    return {
        f"baghzero {name}": [
            [
                flag,
                "POSITIONAL_ONLY" if each.param_type_name == "argument" else "KEYWORD_ONLY",
                "required" if each.required else "optional",
            ]
            for each in sorted(command.params, key=lambda each: each.param_type_name)
            for flag in (*each.opts, *each.secondary_opts)
        ]
        for name, command in typer.main.get_command(build_app()).commands.items()
    }


def fields(schema):
    needed = schema.get("required", ())
    names = schema.get("properties", ())
    return [[name, "KEYWORD_ONLY", "required" if name in needed else "optional"] for name in names]


def routes(package):
    """Each route with the fields of its request, dotted where they are nested."""
    catalog = pkgutil.resolve_name(f"baghzero.{package}.catalog:Catalog")([], Rules())
    store = pkgutil.resolve_name(f"baghzero.{package}.profiles:ProfileStore")(Path("unused"))
    server = "web.server" if package == "web" else "play.web.server"
    app = pkgutil.resolve_name(f"baghzero.{server}:create_app")(catalog, store)
    described = get_openapi(title="baghzero", version="0", routes=app.routes)
    found = {}
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            body = route.get("requestBody", {}).get("content", {}).get("application/json", {})
            found |= nested(
                f"{method.upper()} {path}", body.get("schema", {}), described["components"]["schemas"]
            )
    return found


def nested(name, schema, definitions):
    for option in (schema, *schema.get("anyOf", ()), *schema.get("allOf", ())):
        if "$ref" in option:
            schema = definitions[option["$ref"].rpartition("/")[2]]
    found = {name: fields(schema)}
    for key, inner in schema.get("properties", {}).items():
        found |= {key: value for key, value in nested(f"{name} {key}", inner, definitions).items() if value}
    return found


def surface():
    schema = TrainConfig.model_json_schema()
    package = "play" if importlib.util.find_spec("baghzero.play") else "web"  # where b85f11c had the server
    return callables() | commands() | routes(package) | nested("settings", schema, schema["$defs"])


if __name__ == "__main__":
    print("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in surface().items()) + "\n}")
