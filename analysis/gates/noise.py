"""The level and the noise of each series' recent runs. Differences of values are shares of the level."""

from dataclasses import dataclass

import numpy as np

from ..row_statistics import counts, filled, medians, pick, running_medians

# The level follows a shift once the shift holds in most of this many runs.
LEVEL_RUNS = 11
_SHORT_TERM_RUNS = 3
_LONG_TERM_RUNS = 41
_STREAK_WINDOW = 5
# No series is taken to be steadier than this share of its level, so that a last digit is no finding.
LEAST_NOISE = 0.001
# Up to two runs, and one in eight, count for no more than this many deviations of the others.
OUTLIER_DEVIATIONS = 4.5
MOST_OUTLIERS = 2
RUNS_PER_OUTLIER = 8


@dataclass(frozen=True, slots=True, eq=False)
class RecentRuns:
    level: np.ndarray
    residuals: np.ndarray  # of each run, from the level around it
    deviation: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "RecentRuns":
        """`values` is right-aligned, at least LEVEL_RUNS wide, and has two values or more in each row."""
        trend, local = running_medians(values, LEVEL_RUNS), running_medians(values, _STREAK_WINDOW)
        # Three runs or more at another level were a temporary shift, and say nothing of the noise.
        reach = OUTLIER_DEVIATIONS * deviations(values - local)[:, None]
        shifted = _in_streaks(values - trend > reach) | _in_streaks(trend - values > reach)
        residuals = values - np.where(shifted, local, trend)
        # The middle one of three time scales, so that a dip which has just ended is not the level.
        scales = [medians(values[:, -runs:]) for runs in (_SHORT_TERM_RUNS, LEVEL_RUNS, _LONG_TERM_RUNS)]
        return cls(np.sort(scales, axis=0)[1], residuals, deviations(residuals))


def _in_streaks(marked: np.ndarray) -> np.ndarray:
    """Which of the marked points are among three or more in a row."""
    firsts, found = marked[:, :-2] & marked[:, 1:-1] & marked[:, 2:], np.zeros_like(marked)
    for offset in range(3):
        found[:, offset : offset + firsts.shape[1]] |= firsts
    return found


def deviations(residuals: np.ndarray) -> np.ndarray:
    """The standard deviation of each row, with its outliers pulled in to where outliers begin."""
    sizes, n = np.sort(np.abs(residuals)), counts(residuals)
    kept = n - np.minimum(n // RUNS_PER_OUTLIER, MOST_OUTLIERS)
    trimmed = np.sqrt(pick((sizes * sizes).cumsum(axis=1), kept - 1) / (kept - 1))
    largest = np.maximum(OUTLIER_DEVIATIONS * trimmed, pick(sizes, kept - 1))
    squares = filled(np.minimum(sizes, largest[:, None]) ** 2).sum(axis=1)
    return np.asarray(np.maximum(np.sqrt(squares / (n - 1)), LEAST_NOISE))
