"""How far the next run may stray, read from the order of past runs and not from a normal curve."""

import numpy as np

from ..distributions import beta_cdf

# Past the worst run the tail is taken to thin out exponentially, but this much more slowly than the runs
# show: real tails are often heavier than that.
_TAIL_ALLOWANCE = 1.5


def is_observable(rate: float, runs: int) -> bool:
    """Whether so many runs reach as far into the tail as this rate."""
    return rate * (runs + 1) >= 1


def upper_bound(values: np.ndarray, rate: float, ignore: int = 0) -> float:
    """A value that the next run exceeds with probability `rate`.

    The next run is as likely to take any rank as any other, so it exceeds the k-th largest of n values
    with probability k / (n + 1), whatever their distribution. The `ignore` largest values count for their
    ranks, but not for their sizes.
    """
    worst_first = np.sort(values)[::-1]
    rank = rate * (len(values) + 1)
    if rank >= ignore + 1:
        return float(np.interp(rank, np.arange(1, len(values) + 1), worst_first))
    # In an exponential tail, each gap times its rank estimates the same scale (Renyi's representation).
    k = max((len(values) - ignore) // 3, 1)
    ranks = np.arange(ignore + 1, ignore + k + 1)
    scale = np.mean(ranks * (worst_first[ranks - 1] - worst_first[ranks]))
    # More than log(1 / rank), since the scale is itself uncertain.
    reach = k * (((ignore + 1) / rank) ** (1 / k) - 1)
    return float(worst_first[ignore] + _TAIL_ALLOWANCE * scale * reach)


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
