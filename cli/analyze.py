import json
from dataclasses import replace
from functools import cache
from typing import Annotated

import typer

from ..support.errors import InputError
from ..support.reporting import printable_lines
from ._options import FromOption, GameOption, JsonOption, RecordRulesOption, SeedOption, TableOption
from ._running import note, using_table


def command(
    file: Annotated[str, typer.Argument(help="Games in any notation, or a suite; - is standard input.")],
    agent: Annotated[str, typer.Option(help="The AGENT that evaluates the moves.")] = "minimax:depth=6",
    source: FromOption = None,
    game: GameOption = None,
    rules: RecordRulesOption = None,
    table: TableOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Go through games, or the positions of `grade --mistakes`, with an agent's values and the exact ones."""
    from ..agents.spec import resolve_rules
    from ..arena.analysis import analyze_game, analyze_problem, load_analyst
    from ..arena.analysis_text import format_analysis, format_problem
    from ..arena.grading.suites import holds_suite, parse_suite
    from ..arena.records import numbered_games, read_record_text
    from ..env.rules import STANDARD, Rules
    from ..solver import Table, find_table, open_table
    from ..solver.storage import how_to_build

    @cache
    def solution(played: Rules) -> Table | None:
        found = open_table(table, rules=played) if table else find_table(played)
        if not found and played.name in ("standard", "aadu-puli"):
            note(f"run {how_to_build(played)} to see the exact value of every move.")
        return found

    def show(report: dict[str, object], text: str) -> None:
        reports.append(report)
        if not as_json:
            print(printable_lines(text), end="\n\n", flush=True)

    chosen = resolve_rules([agent], rules)
    if rules is None:  # a checkpoint's move limit was for its training, not for other people's games
        chosen = replace(chosen, move_limit=STANDARD.move_limit)
    text = read_record_text(file)
    is_suite = source is None and holds_suite(text)
    reports: list[dict[str, object]] = []
    with using_table(table):
        if is_suite:
            problems = list(enumerate(parse_suite(text, file, chosen), 1))
            if game and game > len(problems):
                raise InputError(f"There is no position {game}. Choose from 1 to {len(problems)}.")
            analyst = load_analyst(agent, chosen, seed)
            for number, problem in [problems[game - 1]] if game else problems:
                found = analyze_problem(problem, chosen, analyst, solution(chosen))
                show({"number": number, **found}, format_problem(number, found))
        else:
            # All are read first, so that a bad one is found before the work.
            for number, record in list(numbered_games(text, source, chosen, game, tell=note)):
                # An agent for each game, so that its analysis does not depend on the games before it.
                exact = solution(record.game.rules)
                analyses = analyze_game(record.game, load_analyst(agent, record.game.rules, seed), exact)
                report = {"game": number, "headers": record.headers, "exact": exact is not None}
                report["moves"] = [entry.report() for entry in analyses]
                show(report, format_analysis(number, record, analyses))
    if as_json:
        print(json.dumps({"agent": agent, "positions" if is_suite else "games": reports}, allow_nan=False))
