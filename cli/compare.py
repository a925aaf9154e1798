from pathlib import Path
from typing import Annotated

import typer

from ..support.errors import InputError
from ..support.outputs import check_output, free_name
from ..support.reporting import check_plot_name
from ._options import ForceOption, JsonOption, WorkersOption
from ._running import note, print_report

PLOT_NAME = "compare.png"


def command(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Run folders, sweep folders and glob patterns.")
    ],
    metric: Annotated[
        list[str] | None,
        typer.Option(help="A key of metrics.jsonl, 'KEY>=VALUE', 'KEY<=VALUE' or final_suite. Repeatable."),
    ] = None,
    x: Annotated[str, typer.Option(help="core-seconds, wall-clock, samples or iterations.")] = "core-seconds",
    log_x: Annotated[bool, typer.Option("--log-x", help="Make that axis logarithmic.")] = False,
    label: Annotated[
        list[str] | None, typer.Option(metavar="GROUP=LABEL", help="Rename a group or a metric. Repeatable.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The group to subtract. Default: the first.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help=f"A .png, .svg or .pdf file. Default: {PLOT_NAME}, or a free name.")
    ] = None,
    width: Annotated[float, typer.Option(min=2, max=50, help="The plot's width in inches.")] = 3.25,
    table: Annotated[list[Path] | None, typer.Option(help="A .csv or .tex file. Repeatable.")] = None,
    pool_code: Annotated[
        bool, typer.Option("--pool-code", help="Count runs of different code as seeds of one experiment.")
    ] = False,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Set training runs side by side, grouped over seeds."""
    from ..training import compare
    from ..training.experiments.tables import check_table_name

    check_plot_name(plot := plot or free_name(Path(PLOT_NAME), force))
    check_output(plot, force)
    for path in table or ():
        check_table_name(path)
        check_output(path, force)
    pairs = [text.rpartition("=") for text in label or ()]
    if not all(name and new.strip() for name, _, new in pairs):
        raise InputError("Write --label like network.width=64=Narrow: a group's name, = and its label.")
    labels = {name.strip(): new.strip() for name, _, new in pairs}
    comparison = compare(
        runs, metric or (), x=x, labels=labels, baseline=baseline, pool_code=pool_code, workers=workers
    )
    comparison.plot(plot, log_x=log_x, width=width)
    for path in table or ():
        comparison.save_table(path)
    print_report(comparison.report, repr(comparison), as_json)
    note(f"The curves are in {plot}.")
