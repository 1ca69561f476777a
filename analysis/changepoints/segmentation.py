"""Finds lasting shifts: a partition for the large ones, a rank test for the rest, then pruning."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..levels import Level, as_shares, jitter, levels_between, locate, separation, smallest_material
from .local_moves import clean_steps, far_streaks, without_spikes
from .partition import partition
from .rank_test import MIN_AT_END, MIN_INSIDE, MIN_POINTS, scan

# Neighbouring levels must differ by this many standard errors.
MIN_SEPARATION = 3


class Segmented(NamedTuple):
    values: np.ndarray  # without spikes
    cuts: list[int]  # the 0-based position of the first point after each lasting shift


def find_shifts(values: np.ndarray) -> list[int]:
    """The 0-based position of the first point after each lasting shift. A drift gives a staircase."""
    return segment(values).cuts if len(values) >= MIN_POINTS else []


def segment(given: np.ndarray) -> Segmented:
    """Needs MIN_POINTS values."""
    return _segment(given.astype(float, copy=False).tobytes())


@lru_cache(maxsize=4096)  # a gate, its backtest and the search for changes all ask about the same series
def _segment(floats: bytes) -> Segmented:
    given = np.frombuffer(floats)
    values = without_spikes(given)
    shares, cuts = as_shares(values), []
    if noise := jitter(shares):
        cuts = _pruned(shares, _refine(shares, partition(shares, noise), noise), noise)
    if cuts:
        cuts = _with_clean_steps(shares, cuts, noise)
    for start, stop in far_streaks(given, cuts):
        values = np.concatenate([values[:start], given[start:stop], values[stop:]])
        cuts = sorted([*cuts, start, stop])
    return Segmented(values, cuts)


def _with_clean_steps(values: np.ndarray, cuts: list[int], noise: float) -> list[int]:
    """Among outliers or between larger steps, both passes can miss a clean step, or cut between two."""
    found = list(cuts)
    for at in clean_steps(values, noise):
        if min(abs(at - cut) for cut in found) >= MIN_INSIDE:
            found.append(at)
    if not (added := found[len(cuts) :]):
        return cuts
    found = list(added)
    for start, stop in pairwise([0, *added, len(values)]):
        within = [cut - start for cut in cuts if start < cut < stop]
        found += (start + cut for cut in _pruned(values[start:stop], within, noise))
    return sorted(found)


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


def _pruned(values: np.ndarray, cuts: list[int], noise: float) -> list[int]:
    """The cuts that hold. Each round drops the weak cuts that have no weaker one beside them."""
    if not cuts:
        return []
    levels = levels_between(values, cuts)
    while True:
        strengths = [math.inf, *(_strength(a, b, len(values), noise) for a, b in pairwise(levels)), math.inf]
        if min(strengths) >= 1:
            return [level.start for level in levels[1:]]
        merged = levels[:1]
        for k, level in enumerate(levels[1:], 1):
            if strengths[k] < min(1, strengths[k - 1]) and strengths[k] <= strengths[k + 1]:
                merged[-1] = Level.of(values, merged[-1].start, level.stop)
            else:
                merged.append(level)
        levels = merged


def _strength(before: Level, after: Level, n: int, noise: float) -> float:
    """At least 1 for a cut that holds. Negative beside too brief a level, which then joins the nearer one."""
    gap = abs(after.mean - before.mean)
    for side in (before, after):
        if side.size < (MIN_AT_END if side.start == 0 or side.stop == n else MIN_INSIDE):
            return -noise / (noise + gap)
    return min(separation(before, after) / MIN_SEPARATION, gap / smallest_material(noise))
