"""A comparison's first metric against core-seconds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...support.reporting import COLOURS, plain_label, save_figure
from .compare import Comparison, margin

_DASHES: tuple[Any, ...] = ("-", "--", ":", "-.")


def save_plot(comparison: Comparison, path: Path) -> None:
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
    axes.set_title(
        "Each run (thin), and the mean over seeds with 95% intervals where measured", fontsize="medium"
    )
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
    if alone:
        return
    means = []
    for points in _matched_points(curves):
        seconds, mean = points.mean(axis=0)
        means.append((seconds, mean, margin(points[:, 1].tolist()) or np.nan))
    seconds, mean, half_width = np.reshape(means, (-1, 3)).T
    axes.plot(seconds, mean, color=colour, linestyle=dashes, linewidth=2)
    axes.vlines(seconds, mean - half_width, mean + half_width, color=colour, alpha=0.25, linewidth=3)


def _matched_points(curves: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield one measurement from each run, for each moment at which they all have one.

    Runs log at different times. A point of the sparsest run is matched with a point of another run if each is
    the other's nearest. Interpolating instead would give a false zero spread wherever two lines cross.
    """
    sparsest = min(curves, key=len)
    for point in sparsest:
        matched = [_nearest(curve, point) for curve in curves]
        if all(_nearest(sparsest, other)[0] == point[0] for other in matched):
            yield np.array(matched)


def _nearest(curve: np.ndarray, point: np.ndarray) -> np.ndarray:
    return curve[np.abs(curve[:, 0] - point[0]).argmin()]
