import json
from dataclasses import replace
from typing import Annotated

import typer

from ._options import (
    FileArgument,
    FromOption,
    GameOption,
    JsonOption,
    RecordRulesOption,
    SeedOption,
    TableOption,
)
from ._running import note, using_table


def command(
    file: FileArgument,
    agent: Annotated[str, typer.Option(help="The AGENT that evaluates the moves.")] = "minimax:depth=6",
    source: FromOption = None,
    game: GameOption = None,
    rules: RecordRulesOption = None,
    table: TableOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Go through games with an agent's evaluation, and mark the moves that changed the result."""
    from ..agents.spec import resolve_rules
    from ..arena.analysis import analyze_game, load_analyst
    from ..arena.analysis_text import format_analysis
    from ..arena.records import numbered_games, read_record_text
    from ..env.rules import STANDARD
    from ..solver import find_table, open_table
    from ..solver.storage import how_to_build

    default_rules = resolve_rules([agent], rules)
    if rules is None:  # a checkpoint's move limit was for its training, not for other people's games
        default_rules = replace(default_rules, move_limit=STANDARD.move_limit)
    # All are read first, so that a bad one is found before the work.
    chosen = list(numbered_games(read_record_text(file), source, default_rules, game, tell=note))
    reports = []
    unsolved = set()
    for number, record in chosen:
        played = record.game
        with using_table(table):
            solution = open_table(table, rules=played.rules) if table else find_table(played.rules)
            # An agent for each game, so that its analysis does not depend on the games before it.
            analyses = analyze_game(played, load_analyst(agent, played.rules, seed), solution)
        exact = solution is not None
        if not exact and played.rules.name in ("standard", "aadu-puli"):
            unsolved.add(how_to_build(played.rules))
        if as_json:
            moves = [entry.report() for entry in analyses]
            reports.append({"game": number, "headers": record.headers, "exact": exact, "moves": moves})
        else:
            print(format_analysis(number, record, analyses), end="\n\n", flush=True)
    if as_json:
        print(json.dumps({"agent": agent, "games": reports}, allow_nan=False))
    for command_line in sorted(unsolved):
        note(f"run {command_line} to see exactly which moves changed the result.")
