"""A series as a level that shifts, plus noise."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..metrics import is_passing
from .levels import MATERIAL_SHARE, median
from .shifts import Shift

# Iglewicz and Hoaglin's (1993) limit for a robust z-score.
SUSPICIOUS_DEVIATIONS = 3.5
MAD_TO_DEVIATION = 1.4826
# Values are held within this and its inverse, so that no square of a ratio overflows.
LARGEST = 1e60
# With fewer points the noise is unknown, so no point can be called far from it.
MIN_POINTS_FOR_NOISE = 5
# Two modes are this many deviations apart. Splitting normal noise in two gives 2.7 and uniform noise 3.5;
# a small group can be tight by luck, so the limit rises by the slack over its size.
MODE_SEPARATION = 3.6
MODE_SEPARATION_SLACK = 9
# An empty stretch between two groups also parts them, if evenly spread values would leave one this rarely.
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
        return np.abs(self.deviations) > SUSPICIOUS_DEVIATIONS


def readings(points: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray, bool]:
    """The points that have a number, those numbers, and False; or if none has, 1 for each pass, and True."""
    column = points["value"]
    if column.null_count() == len(column):
        return points, np.array([is_passing(status or "") for status in points["status"]], dtype=float), True
    if column.has_nulls():
        points = points.filter(column.is_not_null())
    values = np.minimum(np.maximum(points["value"].to_numpy(), -LARGEST), LARGEST)
    return points, np.where(np.abs(values) > 1 / LARGEST, values, 0), False


def fit(values: np.ndarray, shifts: list[Shift]) -> Fit:
    level, stretches = _level(values, shifts)
    # Noise is taken to scale with the level, unless the level comes near zero.
    proportional = bool((level > 0).all() or (level < 0).all())
    size = np.abs(level) if proportional else np.ones(len(values))
    residuals = (values - level) / size
    levelled = level[-1] + residuals * size[-1]
    if len(values) < MIN_POINTS_FOR_NOISE:
        return Fit(level, np.zeros(len(values)), np.zeros(len(values)), levelled, None, [])
    rounding = _rounding(values) / size[-1]
    pooled = max(robust_deviation(residuals), rounding)
    modes = []
    if centres := _two_modes(residuals, rounding, MATERIAL_SHARE if proportional else 0):
        upper = residuals > sum(centres) / 2
        shares = 1 - float(upper.mean()), float(upper.mean())
        modes = [Mode(float(level[-1] + c * size[-1]), s) for c, s in zip(centres, shares, strict=True)]
        pooled = float(np.clip(residuals, *centres).std())
        residuals = residuals - np.where(upper, centres[1], centres[0])
        stretches = [upper, ~upper]
    local = np.full(len(values), max(robust_deviation(residuals), rounding) if modes else pooled)
    for part in stretches if len(stretches) > 1 else ():
        if len(residuals[part]) >= MIN_POINTS_FOR_NOISE:
            local[part] = np.maximum(local[part], robust_deviation(residuals[part]))
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.where(residuals == 0, 0, residuals / local)
    noise_pct = 100 * pooled if proportional else 100 * pooled / abs(level[-1]) if level[-1] else None
    return Fit(
        level, (pooled if modes else local) * size, deviations, levelled, noise_pct if pooled else 0.0, modes
    )


def robust_deviation(residuals: np.ndarray) -> float:
    """The deviation of the points that are not outliers, starting from the median absolute deviation."""
    sizes = np.sort(np.abs(residuals))
    n = len(sizes)
    # Where most values are equal, the others are the noise if they are common, and outliers if rare.
    deviation = MAD_TO_DEVIATION * float(sizes[n // 2]) or float(sizes[int(0.8 * (n - 1))])
    squares = (sizes * sizes).cumsum()
    for _ in range(4):
        # The wider limit keeps an estimate that began too low from confirming itself.
        kept = int(sizes.searchsorted((SUSPICIOUS_DEVIATIONS + 0.5) * deviation, "right"))
        deviation = math.sqrt(squares[kept - 1] / max(kept - 1, 1))
    return deviation


def _level(values: np.ndarray, shifts: list[Shift]) -> tuple[np.ndarray, list[slice | np.ndarray]]:
    """The median between steps, or a drift's ramp, and the stretches between steps."""
    level = np.empty(len(values))
    cuts = [shift.index for shift in shifts if shift.shape == "step"]
    parts = [slice(a, b) for a, b in zip([0, *cuts], [*cuts, len(values)], strict=True)]
    for part in parts:
        level[part] = median(values[part])
    done = 0
    for drift in (shift for shift in shifts if shift.shape == "drift"):
        start = max(drift.start, min(done, drift.index))
        bends = [drift.index - 1, drift.latest], [drift.before, drift.after]
        level[start : drift.stop] = np.interp(np.arange(start, drift.stop), *bends)
        done = drift.latest
    return level, list(parts)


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


def _two_modes(residuals: np.ndarray, rounding: float, smallest_gap: float) -> tuple[float, float] | None:
    """The centres of two well-separated clusters, if the residuals form them."""
    n = len(residuals)
    least = max(MIN_MODE_POINTS, math.ceil(MIN_MODE_SHARE * n))
    if n < 3 * least:
        return None
    ordered = np.sort(residuals)
    spikes = max(least // 3, 1)
    ordered = np.clip(ordered, ordered[spikes], ordered[-spikes - 1])
    sums, sizes = (ordered - ordered.mean()).cumsum()[:-1], np.arange(1, n)
    cut = 1 + int((sums**2 / (sizes * (n - sizes))).argmax())
    if not least <= cut <= n - least:
        return None
    low, high = ordered[:cut], ordered[cut:]
    gap, spread = high.mean() - low.mean(), max(low.std(), high.std(), rounding)
    apart = gap > (MODE_SEPARATION + MODE_SEPARATION_SLACK / min(cut, n - cut)) * spread
    valley = max(high[0] - low[-1] - 3 * rounding, 0) / (ordered[-1] - ordered[0] or 1)
    parted = apart or n * (1 - valley) ** n < VALLEY_CHANCE
    return (median(low), median(high)) if parted and gap > smallest_gap else None
