"""Each run's figure for a metric, and means and differences over seeds, with 95% intervals."""

import math
import re
import warnings
from typing import Any

import numpy as np

from .groups import Run


def parse_metric(metric: str) -> tuple[str, int, float]:
    """Split "loss/value<=0.3" into its key, the direction -1 and 0.3. A plain key has the direction 0."""
    if found := re.fullmatch(r"(.+?) *([<>])= *(-?[0-9]*\.?[0-9]+(?:e-?[0-9]+)?)", metric):
        return found[1], 1 if found[2] == ">" else -1, float(found[3])
    return metric, 0, 0


def curves(runs: list[Run], key: str, x: str) -> list[np.ndarray]:
    """The points (`x`, `key`) of each run that logged any."""
    logged = ([(row[x], row[key]) for row in run.rows if key in row and x in row] for run in runs)
    return [np.array(points, float) for points in logged if points]


def figures(runs: list[Run], metric: str, x: str = "iteration") -> list[float]:
    """Each run's last value, or the `x` at which it first met a threshold, which is infinite if never."""
    key, direction, threshold = parse_metric(metric)
    if not direction:
        return [curve[-1, 1] for curve in curves(runs, key, "iteration")]
    met = [curve[direction * curve[:, 1] >= direction * threshold] for curve in curves(runs, key, x)]
    return [points[:, 0].min(initial=math.inf) for points in met]


def estimate(values: list[float], baseline: list[float] | None = None) -> dict[str, Any] | None:
    """The mean with Student's interval, or its difference from the mean of `baseline` with Welch's."""
    from scipy.stats import ttest_1samp, ttest_ind  # slow to import, and every worker imports this module

    samples = [values] if baseline is None else [values, baseline]
    if not all(sample and math.inf not in sample for sample in samples):
        return None
    low = high = None
    # One seed, or seeds that tie, say nothing of how far the next may differ.
    if min(map(len, samples)) > 1 and not all(math.isclose(min(each), max(each)) for each in samples):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one may not vary at all
            test = ttest_ind(values, baseline, equal_var=False) if baseline else ttest_1samp(values, 0)
            low, high = test.confidence_interval()
    return {"mean": np.mean(values) - np.mean(baseline or 0), "low": low, "high": high, "values": values}


def mean_curve(curves: list[np.ndarray]) -> list[list[float]]:
    """[x, mean, low, high] for each moment at which every run has a measurement.

    Runs log at different times. A point of the sparsest run is matched with a point of another run if each is
    the other's nearest. Interpolating instead would give a false zero spread wherever two lines cross.
    """
    sparsest, means = min(curves, key=len, default=np.empty((0, 2))), []
    for point in sparsest:
        matched = np.array([_nearest(curve, point) for curve in curves])
        is_mutual = all(_nearest(sparsest, other)[0] == point[0] for other in matched)
        if is_mutual and (found := estimate(matched[:, 1].tolist())):
            means.append([matched[:, 0].mean(), found["mean"], found["low"], found["high"]])
    return means


def _nearest(curve: np.ndarray, point: np.ndarray) -> np.ndarray:
    return curve[np.abs(curve[:, 0] - point[0]).argmin()]
