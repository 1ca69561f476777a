"""The size and shape of each shift. Steps in one direction that a ramp fits better are one drift."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from typing import Literal, NamedTuple

import numpy as np

from ..distributions import t_isf
from ..levels import (
    MATERIAL_SHARE,
    Level,
    Step,
    autocorrelations,
    inflation,
    levels_between,
    locate,
    margin,
    median,
)
from ..row_statistics import centred, counts, dots, map_rows, medians, pick
from .local_moves import jumps
from .rank_test import MIN_POINTS, SHORT
from .segmentation import Segmented, segment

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


class _Stairs(NamedTuple):
    """Neighbouring levels of one series, which step in one direction."""

    series: int
    levels: list[Level]


def measure_all(series: Sequence[np.ndarray], known: Sequence[Segmented] = ()) -> list[list[Shift]]:
    """Every lasting shift of each series, oldest first. `known` is what `segment` gave, if it was run."""
    segmented = {
        i: one
        for i, one in enumerate(known or segment(series))
        if one.cuts or MIN_POINTS <= len(one.values) <= SHORT  # a short ramp has no cuts
    }
    values = {i: one.values for i, one in segmented.items()}
    cuts = [one.cuts for one in segmented.values()]
    levels = dict(zip(values, levels_between(list(values.values()), cuts), strict=True))
    winsorized = {i: _winsorized(values[i], own) for i, own in levels.items()}
    flat = [_Stairs(i, own) for i, own in levels.items() if not own[1:]]
    ramps = {
        i: one
        for (i, _), one in zip(flat, _drifts(winsorized, flat), strict=True)
        if one and _is_significant(one)
    }
    moved = [i for i, own in levels.items() if own[1:] or i in ramps]
    sharp = dict(zip(moved, map_rows(jumps, [series[i] for i in moved]), strict=True))
    jumpy = [i for i in ramps if sharp[i]]
    levels |= zip(
        jumpy, levels_between([values[i] for i in jumpy], [sharp[i][:1] for i in jumpy]), strict=True
    )
    found = [[ramps[i]] if i in ramps and not sharp[i] else [] for i in range(len(series))]

    pending, steps = [stairs for i in moved for stairs in _staircases(i, levels[i])], []
    while tried := [one for one in pending if one.levels[1:]]:
        pending = []
        for (i, own), drift in zip(tried, _drifts(winsorized, tried), strict=True):
            # A drift blames no commit, so it must not hold a jump.
            if drift and not any(drift.start < at < drift.stop for at in sharp[i]):
                found[i].append(drift)
                continue
            sizes = [
                (after.start in sharp[i], abs(after.mean - before.mean)) for before, after in pairwise(own)
            ]
            k = sizes.index(max(sizes)) + 1
            steps.append((i, Step(values[i], own[k - 1], own[k])))
            pending += _Stairs(i, own[:k]), _Stairs(i, own[k:])
    own_steps = [step for _, step in steps]
    for (i, step), place, log_margin in zip(steps, locate(own_steps), _log_margins(own_steps), strict=True):
        found[i].append(_step(series[i], step, place, log_margin))
    return [sorted(own, key=lambda shift: shift.index) for own in found]


def _staircases(series: int, levels: list[Level]) -> Iterator[_Stairs]:
    for _, run in groupby(pairwise(levels), key=lambda step: step[1].mean > step[0].mean):
        steps = list(run)
        yield _Stairs(series, [steps[0][0], *(after for _, after in steps)])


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


def _winsorized(values: np.ndarray, levels: list[Level]) -> np.ndarray:
    found = np.empty(len(values))
    for start, stop, mean, variance, _ in levels:
        reach = 2.5 * math.sqrt(variance)
        found[start:stop] = np.minimum(np.maximum(values[start:stop], mean - reach), mean + reach)
    return found


def _step(given: np.ndarray, step: Step, place: tuple[int, int, int], log_margin: float | None) -> Shift:
    values, before, after = step
    earliest, latest = min(place[0], after.start), max(place[2], after.start)
    # A spike beside the step could belong to either level.
    while earliest > before.start + 1 and given[earliest - 1] != values[earliest - 1]:
        earliest -= 1
    while latest < after.stop - 1 and given[latest] != values[latest]:
        latest += 1
    sizes = before.mean, after.mean, margin(before, after), log_margin
    return Shift("step", after.start, earliest, latest, before.start, after.stop, *sizes)


def _log_margins(steps: Sequence[Step]) -> list[float | None]:
    parts = (values[before.start : after.stop] for values, before, after in steps)
    logs = {i: np.log(both) for i, both in enumerate(parts) if both.min() > 0}
    levels = levels_between(list(logs.values()), [[steps[i].before.size] for i in logs])
    found = {i: margin(*pair, in_logs=True) for i, pair in zip(logs, levels, strict=True)}
    return list(map(found.get, range(len(steps))))


def _drifts(series: Mapping[int, np.ndarray], stairs: Sequence[_Stairs]) -> list[Shift | None]:
    """The flat, sloping, flat line through each one's levels, if it fits better than their steps."""
    parts, narrowest = {}, []
    for k, (i, levels) in enumerate(stairs):
        values = series[i][levels[0].start : levels[-1].stop]
        if len(values) > (shortest := min(MIN_DRIFT_POINTS, len(series[i]) - 1)):
            parts[k] = values
            # A step at an uncertain position looks like a short ramp, so one step yields only to a long one.
            narrowest.append(max(shortest, len(values) // 2 if len(levels) <= 2 else 0))
    treads = [
        series[i][level.start : level.stop]
        for i, levels in map(stairs.__getitem__, parts)
        for level in levels
    ]
    squares = iter(map_rows(lambda rows: (centred(rows) ** 2).sum(axis=1).tolist(), treads))
    found: list[Shift | None] = [None] * len(stairs)
    for (k, values), (cost, foot, top) in zip(
        parts.items(), map_rows(_best_ramps, list(parts.values()), narrowest), strict=True
    ):
        levels = stairs[k].levels
        penalty = min((FIRST_STEP_COST + STEP_COST * (len(levels) - 2)) / len(values), 9)
        if cost < sum(islice(squares, len(levels))) * math.exp(penalty):
            found[k] = _drift(values, levels[0].start, foot, top)
    return found


def _best_ramps(values: np.ndarray, narrowest: np.ndarray) -> Iterator[tuple[float, int, int]]:
    """Each row's least sum of squares that a ramp leaves, with the penalty for its bends, and those bends."""
    sizes, kind = np.unique([counts(values), narrowest], axis=1, return_inverse=True)
    foot, top, weight, penalty = (own[kind.ravel()] for own in _ramps(*sizes[..., None]))
    away, rows = centred(values), np.arange(len(values))[:, None]
    # A ramp is a mean of steps, so its product with the values comes from their sums summed again.
    twice = np.hstack([np.zeros(rows.shape), away.cumsum(axis=1).cumsum(axis=1)])
    total = dots(away, away)[:, None]
    explained = (twice[rows, foot] - twice[rows, top]) ** 2 * weight
    costs = np.maximum(total - explained, np.maximum(1e-12 * total, 1e-300)) * penalty
    best = costs.argmin(axis=1)
    return zip(*(pick(own, best).tolist() for own in (costs, foot, top)), strict=True)


def _ramps(n: np.ndarray, narrowest: np.ndarray) -> list[np.ndarray]:
    """For so many points: each ramp's two bends, its inverse sum of squares, and the factor on its cost."""
    foot, top = (_FROM * (n - 1)).astype(int), (_TO * (n - 1)).astype(int)
    is_tried, width, beyond = top - foot >= narrowest, top - foot, n - 1 - top
    squares = (
        (width + 1) * (2 * width + 1) / (6 * width.clip(1)) + beyond - ((width + 1) / 2 + beyond) ** 2 / n
    )
    weight = is_tried / np.where(is_tried, squares * width**2, 1)
    penalty = np.where(is_tried, np.exp(BEND_COST / n * (1.0 * (foot > 0) + (beyond > 0))), np.inf)
    return [own[:, is_tried.any(axis=0)] for own in (foot, top, weight, penalty)]


def _drift(values: np.ndarray, start: int, foot: int, top: int) -> Shift:
    n, mean, least, most = len(values), float(values.mean()), float(values.min()), float(values.max())
    ramp = np.clip((np.arange(n) - foot) / (top - foot), 0, 1)
    shape = ramp - ramp.mean()
    rise = float((values - mean) @ shape / (shape @ shape))
    rest = values - mean - rise * shape
    error = math.sqrt(rest @ rest / (n - 4) / (shape @ shape) * inflation(float(autocorrelations(rest))))
    before, index = mean - rise * float(ramp.mean()), start + foot + 1
    # The bends were fitted too, which about doubles the variance of the rise.
    half_width = t_isf(0.025, min(n - 4, 200)) * error * math.sqrt(2)
    # A straight line through a curve can end beyond every run, even below zero.
    before, after = (min(max(end, least), most) for end in (before, before + rise))
    log_margin = half_width / mean if least > 0 else None
    return Shift("drift", index, index, start + top, start, start + n, before, after, half_width, log_margin)
