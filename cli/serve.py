from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ._options import ChanceOption, ProfilesOption, RulesOption, TableOption
from ._running import using_table


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8025,
    runs: Annotated[
        list[Path] | None,
        typer.Option(help="A folder of checkpoints and .pgn records; may be repeated. Default: ./runs."),
    ] = None,
    rules: RulesOption = None,
    profiles: ProfilesOption = None,
    table: TableOption = None,
    seed: ChanceOption = None,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Play, watch and analyse games in the browser."""
    from ..env import InputError, load_rules
    from ..support.files import user_path

    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The board needs the extra `web`. In the checkout, run: pip install ".[web]"')
    folders = [user_path(folder) for folder in runs or []]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give --runs a folder of runs or checkpoints.")

    from ..play.catalog import Catalog
    from ..play.profiles import ProfileStore
    from ..play.web.server import serve

    catalog = Catalog(folders or [Path("runs")], load_rules(rules or "standard"))
    with using_table(table):
        serve(catalog, ProfileStore(profiles), seed, port, browser)
