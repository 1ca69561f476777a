"""Finds lasting shifts in a series."""

import numpy as np


def find_shifts(values: np.ndarray) -> list[int]:
    """The 0-based position of the first point after each lasting shift."""
    n = len(values)
    if n < 8 or np.ptp(values) == 0:
        return []
    ranks = np.searchsorted(np.sort(values), values) + np.searchsorted(np.sort(values), values, "right")
    k = np.arange(1, n)
    z = np.abs(np.cumsum(ranks - ranks.mean())[:-1]) / np.sqrt(k * (n - k) / n) / ranks.std()
    cut = int(z[3:-3].argmax()) + 4
    if z[cut - 1] < 4:
        return []
    return [*find_shifts(values[:cut]), cut, *(cut + i for i in find_shifts(values[cut:]))]
