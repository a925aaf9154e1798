"""Options of the commands that read game records."""

from typing import Annotated

import typer

FileArgument = Annotated[str, typer.Argument(help="Games in any notation; - is standard input.")]
FromOption = Annotated[
    str | None,
    typer.Option("--from", help="pgn, baghchal, obx, libbaghchal or moves. Default: detect it."),
]
GameOption = Annotated[int | None, typer.Option("--game", min=1, help="Only this game, counted from 1.")]
RecordRulesOption = Annotated[
    str | None, typer.Option("--rules", help="The rules of games that have no Rules header.")
]
