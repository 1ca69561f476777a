"""Bounds on the next run, read from the order of past runs and not from a normal curve."""

from functools import cache

import numpy as np

from ..distributions import beta_cdf

# Past the worst run the tail is taken to thin out exponentially, but this much more slowly than the runs
# show: real tails are often heavier than that.
_TAIL_ALLOWANCE = 1.5


def is_observable(rate: float, runs: int) -> bool:
    """Whether so many runs reach as far into the tail as this rate."""
    return rate * (runs + 1) >= 1


def upper_bounds(values: np.ndarray, rate: float) -> np.ndarray:
    """For each row, a value that the next run exceeds with probability `rate`.

    The next run is as likely to take any rank as any other, so it exceeds the k-th largest of n values
    with probability k / (n + 1), whatever their distribution.
    """
    worst_first, n = np.sort(values)[:, ::-1], values.shape[1]
    rank = min(rate * (n + 1), n)
    if rank >= 1:
        above, below = worst_first[:, int(rank) - 1], worst_first[:, min(int(rank), n - 1)]
        return np.asarray(above + rank % 1 * (below - above))
    # In an exponential tail, each gap times its rank estimates the same scale (Renyi's representation).
    k = max(n // 3, 1)
    scale = (np.arange(1, k + 1) * (worst_first[:, :k] - worst_first[:, 1 : k + 1])).mean(axis=1)
    # More than log(1 / rank), since the scale is itself uncertain.
    reach = k * ((1 / rank) ** (1 / k) - 1)
    return np.asarray(worst_first[:, 0] + _TAIL_ALLOWANCE * scale * reach)


@cache
def rate_at_most(failures: int, runs: int) -> float:
    """The highest failure rate that this count leaves plausible (Clopper-Pearson, one-sided 95%)."""
    if failures >= runs:
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if beta_cdf(middle, failures + 1, runs - failures) < 0.95 else (low, middle)
        )
    return high
