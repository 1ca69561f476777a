"""A series as a level that shifts, plus noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..metrics import is_passing
from .changepoints.shifts import Shift, fitted_level, segments_of
from .levels import MATERIAL_SHARE, median

# Iglewicz and Hoaglin's (1993) limit for a robust z-score.
SUSPICIOUS_DEVIATIONS = 3.5
MAD_TO_DEVIATION = 1.4826
# Values are held within this and its inverse, so that no square of a ratio overflows.
LARGEST = 1e30
# With fewer points the noise is unknown, so no point can be called far from it.
MIN_POINTS_FOR_NOISE = 5
# Two modes are this many deviations apart. Splitting normal noise in two gives 2.7 and uniform noise 3.5;
# a small group can be tight by luck, so the limit rises by the slack over its size.
MODE_SEPARATION = 3.6
MODE_SEPARATION_SLACK = 9
# A gap between two groups also parts them, if evenly spread values would leave one this rarely.
VALLEY_CHANCE = 1e-6
MIN_MODE_SHARE = 0.1
MIN_MODE_POINTS = 5


@dataclass(frozen=True, slots=True)
class Mode:
    level: float  # at the series' present level
    share: float


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """Each array has one entry for each point."""

    level: np.ndarray
    noise: np.ndarray  # one robust deviation; the band is level ± SUSPICIOUS_DEVIATIONS * noise
    deviations: np.ndarray  # from the level, or from the nearer of two modes, in robust deviations
    levelled: np.ndarray  # the values, had the level always been the present one
    noise_pct: float | None  # None for too few points, or a level of zero
    modes: list[Mode]  # two, or none

    @property
    def outliers(self) -> np.ndarray:
        return np.asarray(np.abs(self.deviations) > SUSPICIOUS_DEVIATIONS)


def readings(points: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray, bool]:
    """The points that have a number, those numbers, and False; or if none has, 1 for each pass, and True."""
    column = points["value"]
    if column.null_count() == len(column):
        return points, np.array([is_passing(status or "") for status in points["status"]], dtype=float), True
    if column.has_nulls():
        points = points.filter(column.is_not_null())
    return points, numbers(points), False


def numbers(points: pl.DataFrame) -> np.ndarray:
    """The values of the points that have one, safe to compute with."""
    column = points["value"]
    # drop_nulls starts a query, which costs a fifth of a search for changes.
    values = (column.drop_nulls() if column.has_nulls() else column).to_numpy()
    values = np.minimum(np.maximum(values, -LARGEST), LARGEST)
    return np.where(np.abs(values) > 1 / LARGEST, values, 0)


def fit(values: np.ndarray, shifts: list[Shift]) -> Fit:
    level, segments = fitted_level(values, shifts), segments_of(shifts, len(values))
    # Noise is taken to scale with the level, unless the level comes near zero.
    proportional = bool((level > 0).all() or (level < 0).all())
    size = np.abs(level) if proportional else np.ones(len(values))
    residuals = (values - level) / size
    levelled = level[-1] + residuals * size[-1]
    if len(values) < MIN_POINTS_FOR_NOISE:
        return Fit(level, np.zeros(len(values)), np.zeros(len(values)), levelled, None, [])
    rounding = _rounding(values) / size[-1]
    upper = _upper_mode(residuals, rounding, MATERIAL_SHARE if proportional else 0)
    if upper is None:
        modes = []
        spread, noise = _noise(residuals, segments, rounding)
        band = noise
    else:
        groups = [~upper, upper]
        low, high = (median(residuals[group]) for group in groups)
        modes = [
            Mode(float(level[-1] + c * size[-1]), float(g.mean()))
            for c, g in zip((low, high), groups, strict=True)
        ]
        spread = float(residuals.clip(low, high).std())
        residuals = residuals - np.where(upper, high, low)
        band, noise = np.full(len(values), spread), _noise(residuals, groups, rounding)[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.where(residuals == 0, 0, residuals / noise)
    if values.min() == values.max():
        spread = 0
    present = abs(float(level[-1] / size[-1]))
    noise_pct = 100 * spread / present if present else None if spread else 0.0
    return Fit(level, band * size, deviations, levelled, noise_pct, modes)


def _noise(
    residuals: np.ndarray, parts: Sequence[slice | np.ndarray], least: float
) -> tuple[float, np.ndarray]:
    """The noise of the whole, and for each point that or its own part's, whichever is more."""
    pooled = max(robust_deviation(residuals), least)
    noise = np.full(len(residuals), pooled)
    for part in parts:
        if MIN_POINTS_FOR_NOISE <= len(residuals[part]) < len(residuals):
            noise[part] = max(pooled, robust_deviation(residuals[part]))
    return pooled, noise


def robust_deviation(residuals: np.ndarray) -> float:
    """The deviation of the points that are not outliers, starting from the median absolute deviation."""
    sizes = np.sort(np.abs(residuals))
    n = len(sizes)
    # What one point in five does is ordinary noise, even where all the others are equal.
    deviation = max(MAD_TO_DEVIATION * float(sizes[n // 2]), float(sizes[int(0.8 * (n - 1))]) / 2)
    squares = (sizes * sizes).cumsum()
    for _ in range(4):
        # The wider limit keeps an estimate that began too low from confirming itself.
        kept = int(sizes.searchsorted((SUSPICIOUS_DEVIATIONS + 0.5) * deviation, "right"))
        deviation = math.sqrt(squares[kept - 1] / max(kept - 1, 1))
    return deviation


def _rounding(values: np.ndarray) -> float:
    """The noise that printing adds, such that a difference in the last digit alone is never suspicious."""
    size = abs(median(values))
    if not size:
        return 0
    # A digit worth more than 1% of the value is a count, or a round number, and not a rounding.
    coarsest = math.floor(math.log10(size) - 2)
    for tick in 10.0 ** np.arange(coarsest, coarsest - 4, -1):
        ticks = values / tick
        if np.abs(ticks - np.rint(ticks)).max() < 1e-6:
            return float(tick) / 3
    return size * 1e-6


def _upper_mode(residuals: np.ndarray, rounding: float, smallest_gap: float) -> np.ndarray | None:
    """Which points are in the upper of two well-separated groups, if the residuals form two."""
    n = len(residuals)
    least = max(MIN_MODE_POINTS, math.ceil(MIN_MODE_SHARE * n))
    if n < 3 * least:
        return None
    ordered = np.sort(residuals)
    spikes = max(least // 3, 1)
    ordered = np.clip(ordered, ordered[spikes], ordered[-spikes - 1])
    cut = _at_valley(ordered, least, rounding) or _between_clusters(ordered, least, rounding)
    if not cut or median(ordered[cut:]) - median(ordered[:cut]) <= smallest_gap:
        return None
    return np.asarray(residuals > ordered[cut - 1])


def _at_valley(ordered: np.ndarray, least: int, rounding: float) -> int | None:
    """The split at a gap too wide for chance. It finds groups of any shape."""
    n = len(ordered)
    gaps = np.diff(ordered[least - 1 : n - least + 1])
    # Counts leave the same gap between every two neighbouring values.
    ticks = np.diff(ordered)
    ticks = ticks[ticks > 0]
    usual = max(3 * rounding, ticks.min() if len(ticks) > 1 else 0)
    share = max(gaps.max() - usual, 0) / (ordered[-1] - ordered[0] or 1)
    return least + int(gaps.argmax()) if n * (1 - share) ** n < VALLEY_CHANCE else None


def _between_clusters(ordered: np.ndarray, least: int, rounding: float) -> int | None:
    """The split that explains most variance, if its groups are far apart. It finds groups that touch."""
    n = len(ordered)
    sums, sizes = (ordered - ordered.mean()).cumsum()[:-1], np.arange(1, n)
    cut = 1 + int((sums**2 / (sizes * (n - sizes))).argmax())
    low, high, smaller = ordered[:cut], ordered[cut:], min(cut, n - cut)
    needed = (MODE_SEPARATION + MODE_SEPARATION_SLACK / smaller) * max(low.std(), high.std(), rounding)
    return cut if smaller >= least and high.mean() - low.mean() > needed else None
