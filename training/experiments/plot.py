"""A comparison's curves, as a figure for a paper."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...support.errors import InputError
from ...support.reporting import COLOURS, plain_label

_PANEL_INCHES = 2.2, 1.8  # the least width, and the height
_POINTS, _LETTERS_AN_INCH = 8, 14
# With the colours, these give each group a look of its own, in grey print too.
_DASHES, _MARKERS = ("-", "--", ":", "-."), "os^Dv"


def draw(report: dict[str, Any], log_x: bool, width: float) -> Figure:
    """A panel for each metric. Those that runs measured only once are left out, if others remain."""
    if not 2 <= width <= 50:
        raise InputError(f"A plot is 2 to 50 inches wide, not {width}.")
    groups, labels = report["groups"], report["labels"]
    keys = list(groups[0]["curves"])
    keys = [key for key in keys if any(run[1:] for g in groups for run in g["curves"][key])] or keys
    columns = min(len(keys), max(1, int(width / _PANEL_INCHES[0])))
    rows = math.ceil(len(keys) / columns)
    letters = int(_LETTERS_AN_INCH * (width - 0.5))
    names = [textwrap.fill(plain_label(group["label"], 100), letters) for group in groups]
    abreast = max(1, letters // (max(map(len, names)) + 7))
    legend_inches = 0.18 * math.ceil(len("\n".join(names).splitlines()) / abreast)
    with rc_context({"font.size": _POINTS, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(width, rows * _PANEL_INCHES[1] + legend_inches), layout="constrained")
        for place, key in enumerate(keys, 1):
            axes = figure.add_subplot(rows, columns, place, xscale="log" if log_x else "linear")
            lines = [_draw_group(axes, group, key, number) for number, group in enumerate(groups)]
            axes.set(
                xlabel=plain_label(labels[report["x"]]), ylabel=textwrap.fill(plain_label(labels[key]), 24)
            )
            axes.tick_params(which="both", labelsize=_POINTS)
            axes.grid(color="0.92")
        figure.legend(lines, names, loc="outside lower center", ncols=abreast, frameon=False, handlelength=3)
    return figure


def _draw_group(axes: Axes, group: dict[str, Any], key: str, number: int) -> Any:
    """Draw each run as a thin line, and their mean as a thick one with bars. Return the thick line."""
    least = 0 if axes.get_xscale() == "log" else -math.inf
    look: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "ls": _DASHES[number % len(_DASHES)]}
    for run in map(np.array, group["curves"][key]):
        axes.plot(*run[run[:, 0] > least].T, linewidth=0.5, alpha=0.5, **look)
    points = np.array(group["mean_curves"][key], float).reshape(-1, 4)
    points = points[points[:, 0] > least]
    # An interval from two seeds can be far wider than the data, so the bars do not widen the axis.
    bars = [[(x, low), (x, high)] for x, _, low, high in points if not math.isnan(low)]
    thickness = min(2, 150 / max(len(points), 1))  # many bars merge into a pale band
    axes.add_collection(LineCollection(bars, color=look["color"], alpha=0.3, lw=thickness), autolim=False)
    look |= {"marker": _MARKERS[number % len(_MARKERS)], "markersize": 3, "markevery": 1 + len(points) // 15}
    return axes.plot(points[:, 0], points[:, 1], linewidth=1.3, **look)[0]
