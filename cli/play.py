from pathlib import Path
from typing import Annotated

import typer

from ..support.outputs import check_record_file
from ._options import ChanceOption, ProfilesOption, RulesOption, SideName, TableOption
from ._running import using_table


def command(
    agent: Annotated[str, typer.Argument(help="Your opponent: an AGENT, or `human` for a second person.")],
    side: Annotated[
        SideName | None,
        typer.Option(case_sensitive=False, help="Your side. Default: a coin flip, then by turns."),
    ] = None,
    rules: RulesOption = None,
    seed: ChanceOption = None,
    record: Annotated[Path | None, typer.Option(help="Add the games to this file.")] = None,
    profile: Annotated[str | None, typer.Option(help="Keep the results under this name.")] = None,
    profiles: ProfilesOption = None,
    table: TableOption = None,
) -> None:
    """Play in the terminal."""
    from ..env import Side
    from ..play.profiles import ProfileStore
    from ..play.terminal import play

    check_record_file(record)
    with using_table(table):
        play(agent, rules, Side[side.name] if side else None, seed, profile, ProfileStore(profiles), record)
