"""Options that `play` and `serve` share."""

from pathlib import Path
from typing import Annotated

import typer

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
