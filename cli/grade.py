import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ._options import JsonOption, RulesOption, SeedOption, TableOption, WorkersOption
from ._running import check_new_file, print_report, progress, using_table

GAMES = 100
LOSSES_SHOWN = 5
_STARTS = {"from_openings": "the drawn openings", "from_start": "the start"}


def command(
    agent: Annotated[str, typer.Argument(help="Who is graded; `pit --help` lists the agents.")],
    suite: Annotated[
        str | None,
        typer.Option(help="A table with position, value and optimal_moves. Default: the shipped one."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Grade only this many, evenly chosen.")
    ] = None,
    fresh: Annotated[
        int | None, typer.Option(help="Draw this many new positions from the seed. Needs the solver's table.")
    ] = None,
    save_suite: Annotated[Path | None, typer.Option(help="Write the fresh suite to this new file.")] = None,
    games: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Games against perfect from the drawn openings, and again from the start. "
            f"Default: {GAMES} if the solver's table is there and no --suite or --sample is given, else 0.",
        ),
    ] = None,
    table: TableOption = None,
    rules: RulesOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Grade an agent against perfect play."""
    from ..arena.grading.fresh import draw_suite
    from ..arena.grading.grades import gradable_rules, grade
    from ..arena.grading.suites import format_suite
    from ..arena.grading.versus_perfect import play_perfect
    from ..arena.match.entrant import Entrant
    from ..arena.match.playing import count_rounds
    from ..env import InputError
    from ..execution.workers import open_executor
    from ..solver import open_table
    from ..support.files import write_atomically

    if fresh is not None and suite is not None:
        raise InputError("--suite and --fresh each give the positions. Keep one.")
    if save_suite and fresh is None:
        raise InputError("--save-suite saves a fresh suite. Add --fresh N.")
    check_new_file(save_suite)
    with using_table(table), open_executor(workers) as executor:
        spec = str(Entrant.named(agent).spec)  # a run in progress stays at one checkpoint
        chosen = gradable_rules(spec, rules, shipped=suite is None and fresh is None)
        if games:
            count_rounds(games, 2)
        if games or table or fresh is not None:
            open_table(rules=chosen)
        if games is None and suite is None and sample is None:
            try:
                open_table(rules=chosen)
                games = GAMES
            except InputError as error:
                print(f"No games against perfect. {error}", file=sys.stderr)

        def run(unit: str, stage: Callable[..., Any], subject: Any, **options: Any) -> Any:
            with progress(unit) as show:
                return stage(subject, rules=chosen, seed=seed, executor=executor, progress=show, **options)

        drawn = None if fresh is None else run("positions drawn", draw_suite, fresh)
        if drawn and save_suite:
            write_atomically(save_suite, format_suite(drawn, chosen))
        report = run("positions", grade, spec, suite=drawn or suite, sample=sample)
        report |= {"agent": agent, "versus_perfect": None}
        if games:
            report["versus_perfect"] = {
                start: run("games", play_perfect, spec, games=games, from_start=start == "from_start")
                for start in _STARTS
            }
    print_report(report, _summary(report), as_json)


def _summary(report: dict[str, Any]) -> str:
    lines = []
    if report["positions"]:
        lines.append(
            f"{report['agent']}: {report['optimal']:.1%} optimal in {report['positions']:,} positions"
        )
        lines += [f"  {group.replace('_', ' '):16} {rate:6.1%}" for group, rate in report["by_group"].items()]
    if report["value_accuracy"]:
        lines.append(f"Value head, in {report['value_positions']:,} positions")
        lines += [f"  {value:16} {rate:6.1%}" for value, rate in report["value_accuracy"].items()]
    for start, match in (report["versus_perfect"] or {}).items():
        lines.append(
            f"Against perfect from {_STARTS[start]}: "
            f"lost {match['lost_as_tiger']:.1%} as tiger and {match['lost_as_goat']:.1%} as goat "
            f"({match['games']} games, {match['distinct_games']} distinct)"
        )
        mistakes = list(dict.fromkeys(map(_mistake, match["losses"])))
        lines += mistakes[:LOSSES_SHOWN]
        if len(mistakes) > LOSSES_SHOWN:
            lines.append(f"  and {len(mistakes) - LOSSES_SHOWN} more; --json lists them all")
    return "\n".join(lines)


def _mistake(loss: dict[str, Any]) -> str:
    if not (move := loss["first_losing_move"]):
        return f"  as {loss['side']}: {loss['reason']}"
    better = " ".join(move["optimal_moves"])
    return f"  ply {move['ply']}, {move['position']}: {move['move']} loses (best: {better})"
