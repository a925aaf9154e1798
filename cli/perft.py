from typing import Annotated

import typer

from ._options import RulesOption


def command(
    depth: Annotated[int, typer.Argument(help="Plies to look ahead.")],
    position: Annotated[str | None, typer.Option(help="Where to begin. Default: the start.")] = None,
    rules: RulesOption = None,
) -> None:
    """Count the leaves of the game tree, to check the rules."""
    from ..env import Game, perft

    print(perft(Game(position, rules=rules or "standard"), depth))
