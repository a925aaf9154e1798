"""The option of the commands that use the solver's table."""

from pathlib import Path
from typing import Annotated

import typer

TableOption = Annotated[
    Path | None,
    typer.Option(
        "--table", help="The solver's table. Default: $BAGHZERO_TABLE, or else `table` in the cache folder."
    ),
]
