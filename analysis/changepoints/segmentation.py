"""Finds lasting shifts: a partition for the large ones, a rank test for the rest, then pruning."""

import math
from itertools import pairwise

import numpy as np

from ..levels import Level, as_shares, jitter, levels_between, locate, separation, smallest_material
from .partition import partition
from .rank_test import MIN_AT_END, MIN_INSIDE, MIN_POINTS, scan
from .spikes import without_spikes

# Neighbouring levels must differ by this many standard errors.
MIN_SEPARATION = 3


def find_shifts(values: np.ndarray) -> list[int]:
    """The 0-based position of the first point after each lasting shift. A drift gives a staircase."""
    if len(values) < MIN_POINTS:
        return []
    values = as_shares(without_spikes(values))
    if not (noise := jitter(values)):
        return []
    cuts = _refine(values, partition(values, noise), noise)
    levels = _prune(values, levels_between(values, cuts), noise) if cuts else []
    return [level.start for level in levels[1:]]


def _refine(values: np.ndarray, cuts: list[int], noise: float) -> list[int]:
    """The cuts, with those that scanning finds between them."""
    pending = list(pairwise([0, *cuts, len(values)]))
    while pending:
        start, stop = pending.pop()
        if found := scan(values, start, stop, noise):
            part = values[start:stop]
            # Ranks find that there is a shift; the values say more exactly where.
            found = sorted({start + locate(part, *pair)[1] for pair in pairwise(levels_between(part, found))})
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
    return min(separation(before, after) / MIN_SEPARATION, gap / smallest_material(noise))
