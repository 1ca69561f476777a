"""Where a fixed floor or ceiling goes for a regime, and what it would catch."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..distributions import beta_cdf, t_isf
from ..gates.baseline import Regime, least_noise, usual_runs
from ..row_statistics import by_length

# A regression counts as caught when this share of its runs fail the gate.
POWER = 0.9
# With fewer runs the tail rests on too few gaps, and Student's bound backs it up.
_RUNS_FOR_A_TAIL = 20
# Past the worst run the tail is taken to thin out exponentially, but this much more slowly than the runs
# show: real tails are often heavier than that.
_TAIL_ALLOWANCE = 1.5


class GateKind(NamedTuple):
    worse: int  # 1 for a ceiling, -1 for a floor
    whole: bool  # it gates a count

    def fails(self, value: float, threshold: float) -> bool:
        return self.worse * value > self.worse * threshold

    def failures(self, values: np.ndarray, threshold: float) -> int:
        return int(np.count_nonzero(values > threshold if self.worse > 0 else values < threshold))

    def needed(self, regime: Regime, threshold: float) -> tuple[float, float | None]:
        """The worsening that takes even a lucky run past the gate: in the series' unit, and in percent."""
        ordered, rank = sorted((self.worse * regime.sample).tolist()), (1 - POWER) * (len(regime.sample) - 1)
        lucky = ordered[int(rank)] + rank % 1 * (ordered[int(rank) + 1] - ordered[int(rank)])
        first_failing = math.floor(self.worse * threshold) + 1 if self.whole else self.worse * threshold
        size = max(first_failing - lucky, 0.0)
        return size, 100 * size / abs(lucky) if lucky else None


def thresholds_for(regimes: Sequence[Regime], kinds: Sequence[GateKind], rate: float) -> list[float]:
    """The gates that the next run fails at this rate. Each regime's sample needs two values."""
    found = [0.0] * len(regimes)
    for rows, samples in by_length([regime.sample for regime in regimes]):
        worse, runs, levels = np.array(
            [(kinds[i].worse, regimes[i].runs, regimes[i].level) for i in rows.tolist()]
        ).T
        bounds = _bounds(worse[:, None] * samples, runs, worse * levels, rate)
        lowest = samples.min(axis=1)
        # A rate's floor is a ratio too, where subtracting would take it to zero or below.
        if (by_ratio := (worse < 0) & (bounds >= 0) & (lowest > 0)).any():
            logs = _bounds(-np.log(samples[by_ratio]), runs[by_ratio], -np.log(levels[by_ratio]), rate)
            bounds[by_ratio] = -np.exp(-logs.clip(max=600))
        margins = np.abs(bounds - worse * levels)
        margins = np.where(by_ratio, -bounds, np.where(margins > 0, margins, least_noise(levels)))
        for i, bound, margin, low in zip(*(a.tolist() for a in (rows, bounds, margins, lowest)), strict=True):
            threshold = kinds[i].worse * (math.floor(bound) if kinds[i].whole else _round_up(bound, margin))
            found[i] = max(0.0, float(threshold)) if low >= 0 else float(threshold)
    return found


def _bounds(samples: np.ndarray, runs: np.ndarray, levels: np.ndarray, rate: float) -> np.ndarray:
    """Higher is worse here."""
    bounds, n = upper_bounds(samples, rate), samples.shape[1]
    thin = (n < _RUNS_FOR_A_TAIL and not is_observable(rate, n)) | (runs < n) | (np.ptp(samples, axis=1) == 0)
    if thin.any():
        usual = usual_runs(samples, levels)
        deviations = np.maximum(samples.std(axis=1, ddof=1, where=usual), least_noise(levels))
        kept = usual.sum(axis=1)
        t = np.array([t_isf(rate, size - 1) for size in kept.tolist()])
        student = samples.mean(axis=1, where=usual) + t * deviations * np.sqrt(1 + 1 / np.minimum(runs, kept))
        bounds = np.where(thin, np.maximum(bounds, student), bounds)
    return bounds


def _round_up(bound: float, margin: float) -> float:
    """To a number that can be typed and that costs under 1% of the margin."""
    digits = 2 - math.floor(math.log10(margin))
    return round(float(math.ceil(round(bound * 10**digits, 6)) / 10**digits), digits)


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
