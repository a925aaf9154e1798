"""Options that several commands take."""

from enum import StrEnum
from typing import Annotated

import typer


class SideName(StrEnum):
    TIGER = "tiger"
    GOAT = "goat"


RulesOption = Annotated[
    str | None,
    typer.Option(
        "--rules",
        help="standard, no-repeat, capture-all, aadu-puli or a TOML file, with optional :setting=value,... "
        "Default: a checkpoint's own rules, or else standard.",
    ),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="Seeds every random choice.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", min=1, max=1024, help="Worker processes. Default: one for each core."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler", help="Play the games on this Dask scheduler; `local` starts one on loopback."
    ),
]
