from typing import Annotated

import typer

from ..support.outputs import check_record_file
from ._options import (
    JsonOption,
    MoveTimeOption,
    OpeningsOption,
    RecordOption,
    RulesOption,
    SchedulerOption,
    SeedOption,
    SideName,
    WorkersOption,
)
from ._running import print_report, progress

GAMES, SPRT_GAMES = 100, 20_000


def command(
    first: Annotated[str, typer.Argument(metavar="AGENT", help="Results are from this agent's view.")],
    second: Annotated[str, typer.Argument(metavar="OPPONENT", help="Another agent.")],
    games: Annotated[
        int | None,
        typer.Option(help=f"Games to play. Default: {GAMES}, or at most {SPRT_GAMES} with --sprt."),
    ] = None,
    side: Annotated[
        SideName | None, typer.Option(case_sensitive=False, help="Keep the first agent on one side.")
    ] = None,
    openings: OpeningsOption = None,
    move_time: MoveTimeOption = None,
    sprt: Annotated[
        str | None,
        typer.Option(metavar="E0,E1", help="Stop once a test decides between these two Elo differences."),
    ] = None,
    sprt_model: Annotated[
        str | None, typer.Option(help="The Elo of --sprt: logistic (default) or normalized.")
    ] = None,
    record: RecordOption = None,
    rules: RulesOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a match between two agents.

    An agent is random, minimax:depth=6, minimax:ms=100, mcts:sims=800, perfect, hunter, pretrained, a
    checkpoint or run folder as PATH[:sims=N], python:module:callable[:name=value], or ugi:COMMAND.
    """
    from ..arena.match.playing import play_match
    from ..arena.match.recording import RecordFile
    from ..arena.match.result import MatchResult
    from ..arena.stats.sprt import Sprt
    from ..env import InputError
    from ..execution.workers import open_executor

    if sprt_model and sprt is None:
        raise InputError("--sprt-model belongs to a test. Add --sprt E0,E1.")
    test = Sprt.parse(sprt, sprt_model or "logistic") if sprt is not None else None
    if games is None:
        games = SPRT_GAMES if test else GAMES
    check_record_file(record, inputs=[openings])
    record_file = RecordFile(record, seed) if record else None
    so_far = None

    def on_round(result: MatchResult) -> None:
        nonlocal so_far
        so_far = result
        if record_file:
            record_file.add(result.played[-len(result.sides) :], result.first, result.second)
        note = f"LLR {test.log_likelihood_ratio(result.evidence):+.2f}" if test else ""
        show(len(result.played), games, note)

    try:
        with open_executor(workers, scheduler) as executor, progress("games") as show:
            play_match(
                first,
                second,
                games=games,
                rules=rules,
                seed=seed,
                side=side,
                openings=openings,
                executor=executor,
                sprt=test,
                on_round=on_round,
                move_time=move_time,
            )
    finally:  # whatever stops the match, its finished games are reported
        if so_far:
            print_report(so_far.report(), so_far.summary(), as_json)
