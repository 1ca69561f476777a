"""Finds series whose runs fall into two groups. Each row of a matrix is a series."""

import math

import numpy as np

from .row_statistics import pick

# Two modes are this many deviations apart. Splitting normal noise in two gives 2.7 and uniform noise 3.5;
# a small group can be tight by luck, so the limit rises by the slack over its size.
MODE_SEPARATION = 3.6
MODE_SEPARATION_SLACK = 9
# A gap between two groups also parts them, if evenly spread values would leave one this rarely.
VALLEY_CHANCE = 1e-6
MIN_MODE_SHARE = 0.1
MIN_MODE_POINTS = 5


def upper_modes(residuals: np.ndarray, rounding: np.ndarray, smallest_gap: np.ndarray) -> np.ndarray:
    """Which points are in the upper of two well-separated groups: none, in a row that does not form two."""
    n = residuals.shape[1]
    least = max(MIN_MODE_POINTS, math.ceil(MIN_MODE_SHARE * n))
    if n < 3 * least:
        return np.zeros(residuals.shape, dtype=bool)
    ordered, spikes = np.sort(residuals), max(least // 3, 1)
    ordered = ordered.clip(ordered[:, [spikes]], ordered[:, [-spikes - 1]])
    cut = _at_valley(ordered, least, rounding)
    cut = np.where(cut > 0, cut, _between_clusters(ordered, least, rounding))
    low = (pick(ordered, (cut - 1) // 2) + pick(ordered, cut // 2)) / 2
    high = (pick(ordered, (cut + n - 1) // 2) + pick(ordered, (cut + n) // 2)) / 2
    apart = (cut > 0) & (high - low > smallest_gap)
    found: np.ndarray = apart[:, None] & (residuals > pick(ordered, cut - 1)[:, None])
    return found


def _at_valley(ordered: np.ndarray, least: int, rounding: np.ndarray) -> np.ndarray:
    """The split at a gap too wide for chance, or 0. It finds groups of any shape."""
    n, steps = ordered.shape[1], np.diff(ordered)
    gaps = steps[:, least - 1 : n - least]
    # Counts leave the same gap between every two neighbouring values.
    tick = np.where((steps > 0).sum(axis=1) > 1, np.where(steps > 0, steps, np.inf).min(axis=1), 0)
    span = ordered[:, -1] - ordered[:, 0]
    share = np.maximum(gaps.max(axis=1) - np.maximum(3 * rounding, tick), 0) / np.where(span > 0, span, 1)
    return np.where(n * (1 - share) ** n < VALLEY_CHANCE, least + gaps.argmax(axis=1), 0)


def _between_clusters(ordered: np.ndarray, least: int, rounding: np.ndarray) -> np.ndarray:
    """The split that explains most variance if its groups are far apart, or 0. It finds groups that touch."""
    n = ordered.shape[1]
    sums, sizes = (ordered - ordered.mean(axis=1, keepdims=True)).cumsum(axis=1)[:, :-1], np.arange(1, n)
    cut = 1 + (sums**2 / (sizes * (n - sizes))).argmax(axis=1)
    lower, smaller = np.arange(n) < cut[:, None], np.minimum(cut, n - cut)
    gap = ordered.mean(axis=1, where=~lower) - ordered.mean(axis=1, where=lower)
    spread = np.maximum(ordered.std(axis=1, where=lower), ordered.std(axis=1, where=~lower))
    needed = (MODE_SEPARATION + MODE_SEPARATION_SLACK / smaller) * np.maximum(spread, rounding)
    return np.where((smaller >= least) & (gap > needed), cut, 0)
