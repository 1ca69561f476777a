"""The size and shape of each shift. Steps in one direction that a ramp fits better are one drift."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from ..distributions import t_isf
from ..levels import MATERIAL_SHARE, Level, autocorrelation, inflation, levels_between, locate, margin
from .rank_test import MIN_POINTS, SHORT
from .segmentation import find_shifts
from .spikes import without_spikes

Shape = Literal["step", "drift"]

# A ramp spans at least this many points, or else the whole of a shorter series.
MIN_DRIFT_POINTS = 15
# A ramp in which no step was found must rise by this many margins.
PLAIN_SLOPE = 2
# What each freedom costs a fit, as a likelihood ratio: a ramp's bend, the first step, each further step.
BEND_COST = 4
FIRST_STEP_COST = 3
STEP_COST = 9
# A ramp is tried between every two of these shares of the stretch.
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


def measure_shifts(values: np.ndarray) -> list[Shift]:
    """Every lasting shift, oldest first."""
    cuts = find_shifts(values)
    if not cuts and not MIN_POINTS <= len(values) <= SHORT:
        return []
    given, values = values, without_spikes(values)
    levels = levels_between(values, cuts)
    calm = np.concatenate([_pulled_in(values, level) for level in levels])
    if not cuts:
        drift = _drift(calm, levels)
        return [drift] if drift and _is_plain(drift) else []
    steps = list(pairwise(levels))
    pending = [list(run) for _, run in groupby(steps, key=lambda step: step[1].mean > step[0].mean)]
    shifts = []
    while pending:
        if not (run := pending.pop()):
            continue
        if drift := _drift(calm, [run[0][0], *(after for _, after in run)]):
            shifts.append(drift)
            continue
        k = max(range(len(run)), key=lambda i: abs(run[i][1].mean - run[i][0].mean))
        shifts.append(_step(values, given != values, *run[k]))
        pending += run[:k], run[k + 1 :]
    return sorted(shifts, key=lambda shift: shift.index)


def _is_plain(drift: Shift) -> bool:
    """A short ramp has no two halves that stand apart, so it must show by its slope alone."""
    rise = abs(drift.after - drift.before)
    return rise > max(PLAIN_SLOPE * drift.margin, MATERIAL_SHARE * abs(drift.before))


def _pulled_in(values: np.ndarray, level: Level) -> np.ndarray:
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
    return Shift("step", *where, before.start, after.stop, before.mean, after.mean, margin(before, after))


def _drift(values: np.ndarray, stairs: list[Level]) -> Shift | None:
    """The flat, sloping, flat line through these levels, if it fits better than their steps."""
    start, stop = stairs[0].start, stairs[-1].stop
    n, mean = stop - start, float(values[start:stop].mean())
    centred, shortest = values[start:stop] - mean, min(MIN_DRIFT_POINTS, len(values) - 1)
    if n <= shortest or not (total := float(centred @ centred)):
        return None
    sums = np.add.reduceat(centred, [level.start - start for level in stairs])
    left_by_steps = total - float((sums**2 / [level.size for level in stairs]).sum())
    # A step at an uncertain position looks like a short ramp, so one step gives way only to a long one.
    foot, top, explained = _ramps(centred, max(shortest, n // 2 if len(stairs) <= 2 else 0))
    costs = np.maximum(total - explained, 1e-12 * total) * np.exp(
        BEND_COST / n * (1.0 * (foot > 0) + (top < n - 1))
    )
    best = int(costs.argmin())
    if costs[best] >= left_by_steps * math.exp(min((FIRST_STEP_COST + STEP_COST * (len(stairs) - 2)) / n, 9)):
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
    return Shift("drift", index, index, start + last, start, stop, before, before + rise, half_width)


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
