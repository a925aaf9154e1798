"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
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
ForceOption = Annotated[bool, typer.Option("--force", help="Replace output files that exist.")]
WorkersOption = Annotated[
    int | None,
    typer.Option(
        "--workers",
        min=0,
        max=1024,
        help="Worker processes; 0 works in this one. Default: one for each core.",
    ),
]
PartsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--part", metavar="STEP=MODULE:NAME", help="Your own starts, targets, replay or loss. Repeatable."
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler", help="Play the games on this Dask scheduler; `local` starts one on loopback."
    ),
]
TableOption = Annotated[
    Path | None,
    typer.Option(
        "--table",
        help="The solver's tables. Default: $BAGHZERO_TABLE, or else `table` in the cache folder.",
    ),
]
OpeningsOption = Annotated[
    str | None,
    typer.Option(
        "--openings",
        help="drawn, sharp, random, none, or a file of positions or games. "
        "Default: drawn under the standard rules, and random under others.",
    ),
]
MoveTimeOption = Annotated[
    int | None,
    typer.Option("--move-time", metavar="MS", help="Milliseconds a move for minimax, networks and engines."),
]
RecordOption = Annotated[Path | None, typer.Option("--record", help="Append the games to this file.")]

# For `play` and `serve`.
ProfilesOption = Annotated[
    Path | None,
    typer.Option("--profiles", file_okay=False, help="The folder of profiles. Default: in your data folder."),
]
ChanceOption = Annotated[
    int | None,
    typer.Option(
        "--seed", min=0, max=2**32 - 1, help="Seeds the coin and the agents. Default: new each time."
    ),
]

# For the commands that read game records.
FileArgument = Annotated[str, typer.Argument(help="Games in any notation; - is standard input.")]
FromOption = Annotated[
    str | None,
    typer.Option("--from", help="pgn, baghchal, obx, libbaghchal or moves. Default: detect it."),
]
GameOption = Annotated[int | None, typer.Option("--game", min=1, help="Only this game, counted from 1.")]
RecordRulesOption = Annotated[
    str | None, typer.Option("--rules", help="The rules of games that have no Rules header.")
]
