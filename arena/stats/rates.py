"""Rates, paired differences and means with 95% intervals, from observations that come in clusters.

Positions of one game are alike, so they are worth fewer independent ones. Each interval is the usual one at
that smaller, effective size (Kish's design effect). A cluster is any integer label.
"""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .intervals import Z_95, Estimate


def effective_size(values: ArrayLike, clusters: ArrayLike) -> float:
    """How many independent observations would give a mean as precise. Never more than there are."""
    residuals = np.asarray(values, float) - np.mean(np.asarray(values, float))
    size = len(residuals)
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    if len(totals) == 1:
        return 1.0
    independent = residuals @ residuals * size / (size - 1)
    clustered = totals @ totals * len(totals) / (len(totals) - 1)
    return float(size * independent / clustered if clustered > independent else size)


def share_estimate(share: float, size: float) -> Estimate:
    """Wilson's score interval, which keeps its width at a share of 0 or 1.

    >>> round(share_estimate(0, 50).high, 3)
    0.071
    """
    pull = Z_95**2 / size
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return _around(share, centre, margin, least=0.0)


def rate_estimate(hits: ArrayLike, clusters: ArrayLike) -> Estimate:
    """The share of `hits` that are true."""
    return share_estimate(float(np.mean(np.asarray(hits))), effective_size(hits, clusters))


def difference_estimate(first: ArrayLike, second: ArrayLike, clusters: ArrayLike) -> Estimate:
    """One rate less another on the same trials, with Bonett and Price's interval.

    That adds one trial won by each side alone, so it keeps its width where the two always agree.
    """
    gaps = np.asarray(first, float) - np.asarray(second, float)
    size = effective_size(gaps, clusters)
    ahead = (size * np.mean(gaps > 0) + 1) / (size + 2)
    behind = (size * np.mean(gaps < 0) + 1) / (size + 2)
    margin = Z_95 * math.sqrt((ahead + behind - (ahead - behind) ** 2) / (size + 2))
    return _around(float(gaps.mean()), ahead - behind, margin, least=-1.0)


def mean_estimate(values: ArrayLike, clusters: ArrayLike) -> Estimate:
    """The mean of values from -1 to 1, with Student's interval."""
    sample = np.asarray(values, float)
    mean = float(sample.mean())
    freedom = len(np.unique(clusters)) - 1
    if not freedom:
        return Estimate(mean, -1.0, 1.0)
    error = sample.std(ddof=1) / math.sqrt(effective_size(sample, clusters))
    return _around(mean, mean, scipy.special.stdtrit(freedom, 0.975) * error, least=-1.0)


def _around(value: float, centre: float, margin: float, least: float) -> Estimate:
    """The interval always holds `value`, and stays between `least` and 1."""
    low = max(least, min(value, centre - margin))
    high = min(1.0, max(value, centre + margin))
    return Estimate(value, float(low), float(high))
