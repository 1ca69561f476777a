"""A series as a level that shifts, plus noise, which may have two modes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from ..core.frames import Stretch, stacked
from ..core.metrics import is_passing
from .changepoints.shifts import Shift, fitted_levels, segments_of
from .levels import MATERIAL_SHARE, median
from .row_statistics import by_length, counts, map_rows, medians, pick

# Iglewicz and Hoaglin's (1993) limit for a robust z-score.
SUSPICIOUS_DEVIATIONS = 3.5
MAD_TO_DEVIATION = 1.4826
# Values are held within this and its inverse, so that no square of a ratio overflows.
LARGEST = 1e30
# With fewer points the noise is unknown, so no point can be called far from it.
MIN_POINTS_FOR_NOISE = 5
_RUNS_FOR_A_LEVEL = 3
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
    level: float  # the median of its runs in `index_range`
    share: float  # of all runs
    index_range: tuple[int, int]  # the ends of the newest stretch between steps that has both modes


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """Each array has one entry for each point."""

    level: np.ndarray
    noise: np.ndarray  # one robust deviation; the band is level ± SUSPICIOUS_DEVIATIONS * noise
    deviations: np.ndarray  # from the level, or from the nearer of two modes, in robust deviations
    levelled: np.ndarray  # the values, had the level always been the present one
    outliers: np.ndarray
    noise_pct: float | None  # None for too few points, or a level of zero
    modes: list[Mode]  # two, or none


def readings_of(rows: Stretch) -> tuple[Stretch, np.ndarray, bool]:
    """The points that have a number, those numbers, and False; or if none has, 1 for each pass, and True."""
    if (numbers := rows.where(has_number)).height:
        return numbers, numbers.array(_safe_values), False
    return rows, np.array([is_passing(status or "") for status in rows.values("status")], dtype=float), True


def values_of(points: pl.DataFrame) -> np.ndarray:
    return points.get_column("value").to_numpy()


def has_number(points: pl.DataFrame) -> np.ndarray:
    column = points.get_column("value")
    return column.is_not_null().to_numpy() if column.has_nulls() else np.ones(len(column), dtype=bool)


def _safe_values(points: pl.DataFrame) -> np.ndarray:
    values = values_of(points)
    return np.where(np.abs(values) > 1 / LARGEST, np.minimum(np.maximum(values, -LARGEST), LARGEST), 0)


def numbers_in(parts: Sequence[Stretch], name: Literal["value", "samples"]) -> list[np.ndarray]:
    """All the numbers that each part has in this column."""
    rows = stacked(parts, name)
    rows = (rows.explode(name) if name == "samples" else rows).drop_nulls().rename({name: "value"})
    values, ends = _safe_values(rows), np.bincount(rows["series"], minlength=len(parts)).cumsum()
    return [values[start:end] for start, end in pairwise([0, *ends.tolist()])]


def fit_all(series: Sequence[np.ndarray], shifts: Sequence[list[Shift]]) -> list[Fit]:
    fits: dict[int, Fit] = {}
    for rows, values in by_length(series):
        fits |= zip(rows.tolist(), _fit_alike(values, [shifts[i] for i in rows]), strict=True)
    return [fits[i] for i in range(len(series))]


def _fit_alike(values: np.ndarray, shifts: list[list[Shift]]) -> list[Fit]:
    """For series of one length."""
    level, n = fitted_levels(values, shifts), values.shape[1]
    # Noise is taken to scale with the level, unless the level comes near zero.
    proportional = np.asarray((level > 0).all(axis=1) | (level < 0).all(axis=1))
    size = np.where(proportional[:, None], np.abs(level), 1)
    residuals = (values - level) / size
    levelled = level[:, -1:] + residuals * size[:, -1:]
    if n < MIN_POINTS_FOR_NOISE:
        zeros, nowhere = np.zeros(n), np.zeros(n, dtype=bool)
        return [
            Fit(own, zeros, zeros, now, nowhere, None, []) for own, now in zip(level, levelled, strict=True)
        ]
    rounding = _rounding(values) / size[:, -1]
    upper = _upper_modes(residuals, rounding, MATERIAL_SHARE * proportional)
    spread = np.maximum(robust_deviations(residuals), rounding)
    noise = np.repeat(spread[:, None], n, axis=1)
    modes: list[list[Mode]] = [[] for _ in shifts]
    parts: list[tuple[int, slice | np.ndarray]] = []  # each a row, and some of its points
    has_modes = np.asarray(upper.any(axis=1))
    for row, bimodal in enumerate(has_modes.tolist()):
        if bimodal:
            groups = [~upper[row], upper[row]]
            low, high = (median(residuals[row, group]) for group in groups)
            stretch, measured = measured_levels(values[row], groups, shifts[row])
            modes[row] = [
                Mode(own, float(group.mean()), (stretch.start, stretch.stop - 1))
                for own, group in zip(measured, groups, strict=True)
            ]
            spread[row] = residuals[row].clip(low, high).std()
            residuals[row] -= np.where(upper[row], high, low)
            noise[row] = max(robust_deviations(residuals[row, None])[0], rounding[row])
            parts += ((row, group) for group in groups)
        elif shifts[row]:
            parts += ((row, part) for part in segments_of(shifts[row], n))
    # Each point has the noise of the whole or of its own part, whichever is more.
    parts = [part for part in parts if MIN_POINTS_FOR_NOISE <= len(residuals[part]) < n]
    of_parts = map_rows(robust_deviations, [residuals[part] for part in parts])
    for part, own in zip(parts, of_parts, strict=True):
        noise[part] = np.maximum(noise[part], own)
    band = np.where(has_modes[:, None], spread[:, None], noise) * size
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.where(residuals == 0, 0, residuals / noise)
    spread[np.ptp(values, axis=1) == 0] = 0
    noise_pct = [
        100 * own / present if present else None if own else 0.0
        for own, present in zip(spread.tolist(), np.abs(level[:, -1] / size[:, -1]).tolist(), strict=True)
    ]
    outliers = np.abs(deviations) > SUSPICIOUS_DEVIATIONS
    return list(map(Fit, level, band, deviations, levelled, outliers, noise_pct, modes))


def measured_levels(
    values: np.ndarray, groups: Sequence[np.ndarray], shifts: list[Shift]
) -> tuple[slice, list[float]]:
    """The newest stretch between steps in which every group of points ran, and each group's median there."""
    stretches = reversed(segments_of(shifts, len(values)))
    shared = (part for part in stretches if all(group[part].sum() >= _RUNS_FOR_A_LEVEL for group in groups))
    stretch = next(shared, slice(0, len(values)))
    return stretch, [median(values[stretch][group[stretch]]) for group in groups]


def robust_deviations(residuals: np.ndarray) -> np.ndarray:
    """For each row, the deviation of the points that are not outliers, starting from the median's."""
    sizes, n = np.sort(np.abs(residuals)), counts(residuals)
    # What one point in five does is ordinary noise, even where all the others are equal.
    ordinary = pick(sizes, (0.8 * (n - 1)).astype(int)) / 2
    deviation: np.ndarray = np.maximum(MAD_TO_DEVIATION * pick(sizes, n // 2), ordinary)
    squares = (sizes * sizes).cumsum(axis=1)
    for _ in range(4):
        # The wider limit keeps an estimate that began too low from confirming itself.
        kept = (sizes <= (SUSPICIOUS_DEVIATIONS + 0.5) * deviation[:, None]).sum(axis=1)
        deviation = np.sqrt(pick(squares, kept - 1) / np.maximum(kept - 1, 1))
    return deviation


def _rounding(values: np.ndarray) -> np.ndarray:
    """The noise that printing adds, such that a difference in the last digit alone is never suspicious."""
    size = np.abs(medians(values))
    # A digit worth more than 1% of the value, or a decimal worth 3%, is a count or a round number.
    digits = np.log10(np.where(size > 0, size, 1))
    coarsest = np.floor(np.where(size < 10, digits - 1.5, digits - 2))
    found = size * 1e-6
    for finer in (3, 2, 1, 0):
        tick = 10.0 ** (coarsest - finer)
        ticks = values / tick[:, None]
        found = np.where(np.abs(ticks - np.rint(ticks)).max(axis=1) < 1e-6, tick / 3, found)
    return np.where(size > 0, found, 0)


def _upper_modes(residuals: np.ndarray, rounding: np.ndarray, smallest_gap: np.ndarray) -> np.ndarray:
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
