from typing import Annotated

import typer

from ._options import RulesOption, SeedOption

BATCH = 256


def command(
    agent: Annotated[str, typer.Argument(help="Who moves; `pit --help` lists the agents.")],
    positions: Annotated[str, typer.Option(help="A file with a position a line; - is standard input.")],
    rules: RulesOption = None,
    seed: SeedOption = 0,
) -> None:
    """Print an agent's move in each position, one a line."""
    from ..agents.spec import load_agent, resolve_rules
    from ..arena.records.position_files import read_position_rows, require_playable

    resolved = resolve_rules([agent], rules)
    rows = read_position_rows(positions, resolved)
    require_playable(rows, positions)
    player = load_agent(agent, resolved, seed)
    for start in range(0, len(rows), BATCH):
        decisions = player.decide([row.game for row in rows[start : start + BATCH]])
        print("\n".join(str(decision.move) for decision in decisions), flush=True)
