from typing import Annotated

import typer

from ._options import RulesOption, SeedOption


def command(
    agent: Annotated[str, typer.Argument(help="Who plays; `pit --help` lists the agents.")],
    rules: RulesOption = None,
    seed: SeedOption = 0,
) -> None:
    """Be an engine for match runners: speak UGI on standard input and output."""
    import io
    import sys
    from functools import partial

    from ..agents.outside.engine import Engine

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors="replace")
    # Bound now, because a Python agent's printing is redirected while it thinks.
    Engine(agent, rules, seed, partial(print, file=sys.stdout, flush=True)).run(sys.stdin)
