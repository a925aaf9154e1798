from pathlib import Path
from typing import Annotated

import typer

from ..support.errors import InputError
from ._options import ForceOption, JsonOption, RulesOption, SeedOption, SideName, TableOption, WorkersOption
from ._running import note, print_report, progress, using_table


def command(
    context: typer.Context,
    agent: Annotated[str, typer.Argument(help="Who is graded; `pit --help` lists the agents.")],
    suite: Annotated[
        str | None,
        typer.Option(
            help="A table with position, value and optimal_moves, or `final`: the 20,000 positions kept "
            "for final grades. Default: the shipped 4,000, or a fixed draw from the table where none ship."
        ),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Grade only this many, evenly chosen.")
    ] = None,
    side: Annotated[
        SideName | None, typer.Option(case_sensitive=False, help="Grade the agent on this side only.")
    ] = None,
    fresh: Annotated[
        int | None, typer.Option(help="Draw this many new positions from the seed. Needs the solver's table.")
    ] = None,
    save_suite: Annotated[Path | None, typer.Option(help="Write the fresh suite to this file.")] = None,
    games: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Games against each opponent from the drawn openings, and again from the start. Default: "
            "100 if the solver's table is there and no --suite, --sample or --against is given, else 0.",
        ),
    ] = None,
    opponent: Annotated[str | None, typer.Option(help="Play only perfect or hunter. Default: both.")] = None,
    against: Annotated[
        str | None, typer.Option(help="Another agent, for a paired difference on the same positions.")
    ] = None,
    mistakes: Annotated[
        Path | None, typer.Option(help="Write the positions answered wrongly to this file, as a suite.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the errors to this file: .png, .svg or .pdf.")
    ] = None,
    table: TableOption = None,
    rules: RulesOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Grade an agent against perfect play."""
    from ..agents.spec import resolve_rules
    from ..arena.grading.grades import GAMES, grade
    from ..execution.workers import open_executor
    from ..solver import open_table

    flags = {
        name: value for name, value in context.params.items() if name not in ("table", "workers", "as_json")
    }
    why_no_games = None
    with using_table(table), open_executor(workers) as executor, progress("of the") as show:
        if (games, opponent, suite, sample, against) == (None,) * 5:
            try:
                open_table(rules=resolve_rules([agent], rules))
                flags["games"] = GAMES
            except InputError as error:
                why_no_games = error
        result = grade(**flags, executor=executor, progress=show)
    print_report(result, str(result), as_json)
    if why_no_games:
        note(f"No games against perfect or hunter. {why_no_games}")
