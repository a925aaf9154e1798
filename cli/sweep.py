from pathlib import Path
from typing import Annotated

import typer

from ..support.files import user_path
from ..support.outputs import free_name
from ..support.terminal import outliving_the_terminal
from ._options import ForceOption, JsonOption, PartsOption, RulesOption, SchedulerOption, WorkersOption
from ._running import given, note, print_report
from .compare import PLOT_NAME


@outliving_the_terminal()
def command(
    config: Annotated[str, typer.Argument(metavar="[PRESET|FILE]", help="As for `train`.")] = "default",
    grid: Annotated[
        list[str] | None, typer.Option(metavar="A.B=V1,V2", help="A setting and its values. Repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs at each point of the grid.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    out: Annotated[Path, typer.Option(help="The folder for the runs.")] = Path("runs/sweep"),
    minutes: Annotated[float | None, typer.Option(help="The length of each run.")] = None,
    iterations: Annotated[int | None, typer.Option(help="The same in iterations.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="A.B=V", help="Change a setting in every run.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=1024, help="Runs to train side by side.")] = 1,
    task: Annotated[
        int | None, typer.Option(min=0, help="Train only this run, counted from 0: a job array's task.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = None,
    rules: RulesOption = None,
    parts: PartsOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Train a grid of settings times seeds, and compare the runs. Run it again to resume."""
    from ..env import InputError
    from ..training.config_file import parse_assignments
    from ..training.experiments.sweep import parse_grid, sweep
    from ..training.parts import import_parts

    flags = given(minutes=minutes, iterations=iterations, device=device, rules=rules, workers=workers)
    overrides = parse_assignments(assignments or []) | flags
    result = sweep(
        config,
        parse_grid(grid or []),
        out,
        seeds=range(seed, seed + seeds),
        overrides=overrides,
        jobs=jobs,
        task=task,
        scheduler=scheduler,
        **import_parts(parts or []),
    )
    if task is None:
        result.plot(plot := free_name(user_path(out) / PLOT_NAME, force))
        note(f"The curves are in {plot}.")
    print_report(result.report, repr(result), as_json)
    if result.failed:
        path, reason = next(iter(result.failed.items()))
        raise InputError(f"{len(result.failed)} of the runs failed. The first was {path}: {reason}")
