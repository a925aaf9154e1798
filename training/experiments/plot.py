"""A comparison's first metric against core-seconds."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...support.outputs import PLOT, check_output
from ...support.reporting import COLOURS, plain_label, save_figure
from .compare import Comparison, margin

_DASHES: tuple[Any, ...] = ("-", "--", ":", "-.")


def save_plot(comparison: Comparison, path: Path) -> None:
    check_output(path, PLOT)
    metric = comparison.metrics[0]
    figure = Figure(figsize=(9, 5 + 0.22 * len(comparison.groups)), layout="constrained")
    axes = figure.subplots()
    handles, labels, values = [], [], []
    for number, group in enumerate(comparison.groups):
        if curves := [curve for run in group.runs if len(curve := run.curve(metric))]:
            turn, shade = divmod(number, len(COLOURS))
            colour, dashes = COLOURS[shade], _DASHES[turn % len(_DASHES)]
            _draw_group(axes, curves, colour, dashes)
            handles.append(Line2D([], [], color=colour, linestyle=dashes, linewidth=2))
            labels.append(f"{plain_label(group.name, 100)} ({len(curves)} seed{'s' * (len(curves) > 1)})")
            values.append(np.concatenate(curves)[:, 1])
    # An interval from two seeds can be far wider than the data, and would flatten every curve.
    if spread := np.ptp(seen := np.concatenate(values)):
        axes.set_ylim(seen.min() - 0.15 * spread, seen.max() + 0.15 * spread)
    axes.set(xlabel="core-seconds", ylabel=plain_label(metric), xlim=(0, None))
    axes.set_title("Each run (thin), and the mean over seeds with its 95% interval", fontsize="medium")
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles, labels, loc="outside lower center", frameon=False)
    save_figure(figure, path)


def _draw_group(axes: Axes, curves: list[np.ndarray], colour: str, dashes: str) -> None:
    alone = len(curves) == 1
    for curve in curves:
        style = {"linewidth": 2} if alone else {"linewidth": 0.7, "alpha": 0.5}
        axes.plot(*curve.T, color=colour, linestyle=dashes, marker="." if len(curve) <= 20 else "", **style)
    # Runs log at different moments, so the mean is taken between their points, and only where all have some.
    start, end = max(curve[0, 0] for curve in curves), min(curve[-1, 0] for curve in curves)
    if not alone and start < end:
        grid = np.linspace(start, end, 200)
        values = np.array([np.interp(grid, *curve.T) for curve in curves])
        mean, half_width = values.mean(axis=0), margin(values)
        axes.plot(grid, mean, color=colour, linestyle=dashes, linewidth=2)
        axes.fill_between(grid, mean - half_width, mean + half_width, color=colour, alpha=0.13, linewidth=0)
