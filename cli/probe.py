import json
from typing import Annotated

import typer

from ._options import JsonOption, RulesOption, TableOption


def command(
    positions: Annotated[str, typer.Option(help="A file with a position a line; - is standard input.")],
    moves: Annotated[bool, typer.Option("--moves", help="Add the value of each move.")] = False,
    table: TableOption = None,
    rules: RulesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print win, draw or loss for the side to move in each position, one a line."""
    from ..arena.records.position_files import read_position_rows
    from ..env import load_rules
    from ..solver.table import VALUE_NAMES, open_table

    chosen = load_rules(rules or "standard")
    solved = open_table(table, chosen)
    games = [row.game for row in read_position_rows(positions, chosen)]
    asked = [game.position for game in games]
    solutions = solved.solve_moves(asked) if moves else [{} for _ in games]
    reports = []
    for game, value, by_move in zip(games, solved.values(asked).tolist(), solutions, strict=True):
        words = {
            str(move): {"value": VALUE_NAMES[each.value], "plies": each.plies}
            for move, each in by_move.items()
        }
        if as_json:
            report = {"position": str(game), "value": VALUE_NAMES[value]}
            reports.append(report | {"moves": words} if moves else report)
        else:
            print(VALUE_NAMES[value], *(f"{name}={each['value']}" for name, each in words.items()))
    if as_json:
        print(json.dumps({"positions": reports}, indent=2))
