import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..support.errors import InputError
from ..support.outputs import check_output
from ..support.reporting import check_plot_name
from ._options import ForceOption, JsonOption, RulesOption, SeedOption, SideName, TableOption, WorkersOption
from ._running import print_report, progress, using_table

if TYPE_CHECKING:
    from ..env import Rules

GAMES = 100


class Opponent(StrEnum):
    PERFECT = "perfect"
    HUNTER = "hunter"


def command(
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
            f"{GAMES} if the solver's table is there and no --suite, --sample or --against is given, else 0.",
        ),
    ] = None,
    opponent: Annotated[
        Opponent | None, typer.Option(case_sensitive=False, help="Play only this one. Default: both.")
    ] = None,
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
    from ..arena.grading.fresh import draw_suite
    from ..arena.grading.grades import answer_suite, gradable_rules, open_suite, select_problems
    from ..arena.grading.report import report_answers, report_difference
    from ..arena.grading.suites import format_suite
    from ..arena.grading.summary import STARTS, save_error_plot, summarise_grade
    from ..arena.grading.versus_perfect import play_perfect
    from ..arena.match.entrant import Entrant
    from ..arena.match.playing import count_rounds
    from ..execution.workers import open_executor
    from ..solver import open_table
    from ..support.files import write_atomically

    if fresh is not None and suite is not None:
        raise InputError("--suite and --fresh each give the positions. Keep one.")
    if save_suite and fresh is None:
        raise InputError("--save-suite saves a fresh suite. Add --fresh N.")
    outputs = [path for path in (save_suite, mistakes, plot) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--save-suite, --mistakes and --plot each need a file of their own.")
    for path in outputs:
        check_output(path, force, inputs=[agent, against, suite, rules])
    if plot:
        check_plot_name(plot)
    with using_table(table), open_executor(workers) as executor:
        spec = str(Entrant.named(agent).spec)  # a run in progress stays at one checkpoint
        other = None if against is None else str(Entrant.named(against).spec)
        chosen = gradable_rules(spec, rules)
        if other:
            gradable_rules(other, chosen)
        if games is None and opponent:
            games = GAMES
        if games:
            count_rounds(games, 1 if side else 2)
        if games or table or fresh is not None:
            open_table(rules=chosen)
        if games is None and suite is None and sample is None and against is None:
            games = _default_games(chosen)

        def run(unit: str, stage: Callable[..., Any], *subjects: Any, **options: Any) -> Any:
            with progress(unit) as show:
                return stage(*subjects, rules=chosen, seed=seed, executor=executor, progress=show, **options)

        problems = open_suite(suite, chosen) if fresh is None else run("positions drawn", draw_suite, fresh)
        if save_suite:
            write_atomically(save_suite, format_suite(problems, chosen))
        problems = select_problems(problems, side, sample)
        critical = [problem for problem in problems if problem.optimal]
        if not critical and (other or mistakes or plot):
            raise InputError("--against, --mistakes and --plot are about moves, and this suite lists none.")

        answers = run("positions", answer_suite, spec, problems)
        report = {"agent": agent, **report_answers(answers), "against": against}
        if mistakes:
            wrong = [answer for answer in answers if answer.is_mistake]
            text = format_suite([each.problem for each in wrong], chosen, [each.move for each in wrong])
            write_atomically(mistakes, text)
        if plot:
            save_error_plot(report, plot)
        if other:
            report |= report_difference(answers, run("positions", answer_suite, other, critical))
        report |= {f"versus_{name}": None for name in Opponent}
        for name in ([opponent] if opponent else Opponent) if games else ():
            play = partial(run, f"games against {name}", play_perfect, spec, games=games, opponent=name.value)
            report[f"versus_{name}"] = {
                start: play(from_start=start == "from_start", side=side) for start in STARTS
            }
    print_report(report, summarise_grade(report), as_json)


def _default_games(rules: "Rules") -> int:
    from ..solver import open_table

    try:
        open_table(rules=rules)
    except InputError as error:
        print(f"No games against perfect or hunter. {error}", file=sys.stderr)
        return 0
    return GAMES
