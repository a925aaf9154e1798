from pathlib import Path
from typing import Annotated

import typer

from ..support.outputs import check_output, free_name
from ._options import ForceOption, JsonOption
from ._running import print_report

PLOT_NAME = "compare.png"


def command(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Run folders, sweep folders and glob patterns.")
    ],
    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", help="A key of metrics.jsonl. Repeatable; the first is plotted."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            help=f"Where to draw the plot: .png, .svg or .pdf. Default: {PLOT_NAME}, or a free name."
        ),
    ] = None,
    pool_code: Annotated[
        bool, typer.Option("--pool-code", help="Count runs of different code as seeds of one experiment.")
    ] = False,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Set training runs side by side, grouped over seeds."""
    import sys

    from ..training.experiments.compare import compare
    from ..training.experiments.plot import save_plot

    plot = plot or free_name(Path(PLOT_NAME), force)
    check_output(plot, force)
    comparison = compare(runs, metrics or (), pool_code)
    save_plot(comparison, plot)
    print_report(comparison.report(), comparison.summary(), as_json)
    print(f"Drew {comparison.metrics[0]} against core-seconds in {plot}.", file=sys.stderr)
