"""Finds lasting shifts: a partition for the large ones, a rank test for the rest, then pruning."""

import math
from itertools import pairwise

import numpy as np

from .levels import Level, jitter, levels_between, locate, separation, smallest_material
from .partition import partition
from .scanning import MIN_AT_END, MIN_INSIDE, MIN_POINTS, scan

# Neighbouring levels must differ by this many standard errors.
MIN_SEPARATION = 3
# A past stretch this many times noisier than the series is one disturbance, whatever happens inside it.
TURBULENCE = 2


def find_shifts(values: np.ndarray) -> list[int]:
    """The 0-based position of the first point after each lasting shift. A drift gives a staircase."""
    return [level.start for level in find_levels(np.asarray(values, dtype=float))[1:]]


def find_levels(values: np.ndarray) -> list[Level]:
    """The stretches between lasting shifts, oldest first; none if there is no shift."""
    if len(values) < MIN_POINTS or not (noise := jitter(values)):
        return []
    cuts = _refine(values, partition(values, noise), noise)
    if not cuts:
        return []
    levels = _prune(values, levels_between(values, cuts), noise)
    for k in range(1, len(levels)):
        before, after = levels[k - 1 : k + 1]
        if (best := locate(values, before, after)[1]) != after.start:
            levels[k - 1 : k + 1] = Level.of(values, before.start, best), Level.of(values, best, after.stop)
    levels = _prune(values, levels, noise)
    return levels if len(levels) > 1 else []


def _refine(values: np.ndarray, cuts: list[int], noise: float) -> list[int]:
    """The cuts, with those that scanning finds between them."""
    n = len(values)
    pending = list(pairwise([0, *cuts, n]))
    while pending:
        start, stop = pending.pop()
        part = values[start:stop]
        if len(part) < MIN_POINTS or (stop < n and jitter(part) > TURBULENCE * noise):
            continue
        if found := [start + cut for cut in scan(part, noise)]:
            cuts += found
            pending += pairwise([start, *found, stop])
    return sorted(cuts)


def _prune(values: np.ndarray, levels: list[Level], noise: float) -> list[Level]:
    """Merges neighbours until every cut holds. Each round drops the weak cuts that have no weaker beside."""
    while True:
        strengths = [math.inf, *(_strength(a, b, len(values), noise) for a, b in pairwise(levels)), math.inf]
        if min(strengths) >= 1:
            return levels
        merged = levels[:1]
        for k, level in enumerate(levels[1:], 1):
            if strengths[k] < min(1, strengths[k - 1]) and strengths[k] <= strengths[k + 1]:
                merged[-1] = Level.of(values, merged[-1].start, level.stop)
            else:
                merged.append(level)
        levels = merged


def _strength(before: Level, after: Level, n: int, noise: float) -> float:
    """At least 1 for a cut that holds. Negative beside a spike, which then joins its nearer neighbour."""
    gap = abs(after.mean - before.mean)
    for side in (before, after):
        if side.size < (MIN_AT_END if side.start == 0 or side.stop == n else MIN_INSIDE):
            return -noise / (noise + gap)
    smallest = smallest_material(before.mean, noise)
    return min(separation(before, after) / MIN_SEPARATION, gap / smallest if smallest else math.inf)
