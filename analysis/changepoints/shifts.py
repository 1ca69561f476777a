"""The size and shape of each shift. Steps in one direction that a ramp fits better are one drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from ..distributions import t_isf
from ..levels import MATERIAL_SHARE, Level, autocorrelation, inflation, levels_between, locate, margin, median
from ..row_statistics import medians
from .local_moves import jumps
from .rank_test import MIN_POINTS, SHORT
from .screen import may_shift
from .segmentation import segment

Shape = Literal["step", "drift"]

# A ramp spans at least this many points, or else the whole of a shorter series.
MIN_DRIFT_POINTS = 15
# A ramp in which no step was found must rise by this many margins.
MIN_SLOPE_MARGINS = 2
# Penalties, as likelihood ratios: for a ramp's bend, for the first step, and for each further step.
BEND_COST = 4
FIRST_STEP_COST = 3
STEP_COST = 9
# A ramp is tried between every two of these shares of the segment.
_FROM, _TO = np.array(np.triu_indices(25, 1)) / 24


@dataclass(frozen=True, slots=True)
class Shift:
    shape: Shape
    index: int  # the first point that has moved
    earliest: int  # where else a step could be; for a drift, its first and last points
    latest: int
    start: int  # the points that it was measured on
    stop: int
    before: float
    after: float
    margin: float  # half the 95% interval of after - before
    log_margin: float | None = None  # and of the logarithm of their ratio, where all values are positive


def measure_shifts(values: np.ndarray) -> list[Shift]:
    """Every lasting shift, oldest first."""
    if len(values) < MIN_POINTS:
        return []
    given, (values, cuts) = values, segment(values)
    if not cuts and len(values) > SHORT:
        return []
    levels = levels_between(values, cuts)
    winsorized = np.concatenate([_winsorized(values, level) for level in levels])
    if not cuts:
        drift = _drift(winsorized, levels)
        if not (drift and _is_significant(drift)):
            return []
        if not (sharp := jumps(given)):
            return [drift]
        levels = levels_between(values, sharp[:1])
    steps, sharp = list(pairwise(levels)), jumps(given)
    pending = [list(run) for _, run in groupby(steps, key=lambda step: step[1].mean > step[0].mean)]
    shifts = []
    while pending:
        if not (run := pending.pop()):
            continue
        drift = _drift(winsorized, [run[0][0], *(after for _, after in run)])
        # A drift blames no commit, so it must not hold a jump.
        if drift and not any(drift.start < at < drift.stop for at in sharp):
            shifts.append(drift)
            continue
        sizes = [(after.start in sharp, abs(after.mean - before.mean)) for before, after in run]
        k = sizes.index(max(sizes))
        shifts.append(_step(values, given != values, *run[k]))
        pending += run[:k], run[k + 1 :]
    return sorted(shifts, key=lambda shift: shift.index)


def measure_all(series: Sequence[np.ndarray]) -> list[list[Shift]]:
    """As `measure_shifts` for each, and far faster for many."""
    return [measure_shifts(one) if may else [] for one, may in zip(series, may_shift(series), strict=True)]


def fitted_levels(values: np.ndarray, shifts: Sequence[list[Shift]]) -> np.ndarray:
    """As `fitted_level` for each row."""
    levels = np.repeat(medians(values)[:, None], values.shape[1], axis=1)
    for row, own in enumerate(shifts):
        if own:
            levels[row] = fitted_level(values[row], own)
    return levels


def segments_of(shifts: list[Shift], n: int) -> list[slice]:
    """The points between steps."""
    return [slice(*ends) for ends in pairwise([0, *(s.index for s in shifts if s.shape == "step"), n])]


def fitted_level(values: np.ndarray, shifts: list[Shift]) -> np.ndarray:
    """For each point, the median between steps, or a drift's ramp."""
    level = np.empty(len(values))
    for part in segments_of(shifts, len(values)):
        level[part] = median(values[part])
    done = 0
    for drift in (shift for shift in shifts if shift.shape == "drift"):
        start = max(drift.start, min(done, drift.index))
        bends = [drift.index - 1, drift.latest], [drift.before, drift.after]
        level[start : drift.stop] = np.interp(np.arange(start, drift.stop), *bends)
        done = drift.latest
    return level


def _is_significant(drift: Shift) -> bool:
    """A short ramp has no two halves that stand apart, so it must show by its slope alone."""
    rise = abs(drift.after - drift.before)
    return rise > max(MIN_SLOPE_MARGINS * drift.margin, MATERIAL_SHARE * abs(drift.before))


def _winsorized(values: np.ndarray, level: Level) -> np.ndarray:
    reach = 2.5 * math.sqrt(level.variance)
    return values[level.start : level.stop].clip(level.mean - reach, level.mean + reach)


def _step(values: np.ndarray, spikes: np.ndarray, before: Level, after: Level) -> Shift:
    earliest, _, latest = locate(values, before, after)
    earliest, latest = min(earliest, after.start), max(latest, after.start)
    # A spike beside the step could belong to either level.
    while earliest > before.start + 1 and spikes[earliest - 1]:
        earliest -= 1
    while latest < after.stop - 1 and spikes[latest]:
        latest += 1
    where = after.start, earliest, latest
    sizes = before.mean, after.mean, margin(before, after)
    return Shift(
        "step", *where, before.start, after.stop, *sizes, log_margin=_log_margin(values, before, after)
    )


def _log_margin(values: np.ndarray, before: Level, after: Level) -> float | None:
    both = values[before.start : after.stop]
    if both.min() <= 0:
        return None
    return margin(*levels_between(np.log(both), [before.size]), in_logs=True)


def _drift(values: np.ndarray, levels: list[Level]) -> Shift | None:
    """The flat, sloping, flat line through these levels, if it fits better than their steps."""
    start, stop = levels[0].start, levels[-1].stop
    n, mean = stop - start, float(values[start:stop].mean())
    centred, shortest = values[start:stop] - mean, min(MIN_DRIFT_POINTS, len(values) - 1)
    if n <= shortest or not (total := float(centred @ centred)):
        return None
    sums = np.add.reduceat(centred, [level.start - start for level in levels])
    left_by_steps = total - float((sums**2 / [level.size for level in levels]).sum())
    # A step at an uncertain position looks like a short ramp, so one step gives way only to a long one.
    foot, top, explained = _ramps(centred, max(shortest, n // 2 if len(levels) <= 2 else 0))
    costs = np.maximum(total - explained, 1e-12 * total) * np.exp(
        BEND_COST / n * (1.0 * (foot > 0) + (top < n - 1))
    )
    best = int(costs.argmin())
    if costs[best] >= left_by_steps * math.exp(min((FIRST_STEP_COST + STEP_COST * (len(levels) - 2)) / n, 9)):
        return None
    first, last = int(foot[best]), int(top[best])
    ramp = np.clip((np.arange(n) - first) / (last - first), 0, 1)
    shape = ramp - ramp.mean()
    rise = float(centred @ shape / (shape @ shape))
    rest = centred - rise * shape
    error = math.sqrt(rest @ rest / (n - 4) / (shape @ shape) * inflation(autocorrelation(rest)))
    before, index = mean - rise * float(ramp.mean()), start + first + 1
    # The bends were fitted too, which about doubles the variance of the rise.
    half_width = t_isf(0.025, min(n - 4, 200)) * error * math.sqrt(2)
    # A straight line through a curve can end beyond every run, even below zero.
    least = float(values[start:stop].min())
    before, after = np.clip([before, before + rise], least, values[start:stop].max()).tolist()
    log_margin = half_width / mean if least > 0 else None
    return Shift("drift", index, index, start + last, start, stop, before, after, half_width, log_margin)


def _ramps(centred: np.ndarray, narrowest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ramp's two bends, and the sum of squares that it explains."""
    n = len(centred)
    foot, top = (_FROM * (n - 1)).astype(int), (_TO * (n - 1)).astype(int)
    wide = top - foot >= narrowest
    foot, top = foot[wide], top[wide]
    width, beyond = top - foot, n - 1 - top
    # A ramp is a mean of steps, so its product with the values comes from their sums summed again.
    twice = np.concatenate([[0], centred.cumsum().cumsum()])
    product = (twice[foot] - twice[top]) / width
    squares = (width + 1) * (2 * width + 1) / (6 * width) + beyond - ((width + 1) / 2 + beyond) ** 2 / n
    return foot, top, product**2 / squares
