from pathlib import Path
from typing import Annotated

import typer

from ..support.outputs import check_output, check_record_file
from ._options import (
    ForceOption,
    JsonOption,
    MoveTimeOption,
    OpeningsOption,
    RecordOption,
    RulesOption,
    SchedulerOption,
    SeedOption,
    WorkersOption,
)
from ._running import print_report, progress


def command(
    agents: Annotated[
        list[str], typer.Argument(metavar="AGENT...", help="Agents, glob patterns and run folders.")
    ],
    games: Annotated[int, typer.Option(help="Games in each pairing.")] = 20,
    every: Annotated[
        int,
        typer.Option(metavar="N", max=10**9, help="Enter every Nth checkpoint of a run, back from its last."),
    ] = 1,
    gauntlet: Annotated[
        bool, typer.Option("--gauntlet", help="The first argument plays all the others, and they only it.")
    ] = False,
    anchor: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Who is rated 0. Default: the first agent.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the database, tables and plot.")] = Path(
        "tournament"
    ),
    openings: OpeningsOption = None,
    move_time: MoveTimeOption = None,
    reuse: Annotated[
        bool,
        typer.Option("--reuse", help="Python agents and engines are unchanged: keep their stored games."),
    ] = False,
    record: RecordOption = None,
    rules: RulesOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Rate several agents. Run it again to resume, or to add agents or games."""
    import sys

    from ..arena.tournaments.standings import REPORT_FILES
    from ..arena.tournaments.tournament import DATABASE, play_tournament
    from ..execution.workers import open_executor

    check_record_file(record, inputs=[openings])
    is_resumed = (out / DATABASE).exists()  # then the reports are its own, and are brought up to date
    if out.is_dir():
        for name in REPORT_FILES:
            check_output(out / name, force or is_resumed, inputs=[openings])
    with open_executor(workers, scheduler) as executor, progress("games") as show:
        standings = play_tournament(
            agents,
            out,
            games=games,
            gauntlet=gauntlet,
            every=every,
            anchor=anchor,
            rules=rules,
            seed=seed,
            openings=openings,
            executor=executor,
            record=record,
            on_progress=show,
            move_time=move_time,
            reuse=reuse,
        )
    standings.save(out)  # first, because a closed pipe ends the command
    print_report(standings.report(), standings.summary(), as_json)
    print(f"Wrote results.json, ratings.csv, cross-table.csv and ratings.png in {out}.", file=sys.stderr)
