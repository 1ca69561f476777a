"""Finds lasting shifts: a partition for the large ones, a rank test for the rest, then pruning."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..levels import Level, Step, as_shares, jitters, levels_between, locate, separation, smallest_material
from ..row_statistics import counts, map_rows
from .local_moves import clean_steps, far_streaks, without_spikes
from .partition import partition
from .rank_test import MIN_AT_END, MIN_INSIDE, MIN_POINTS, Segment, scan

# Neighbouring levels must differ by this many standard errors.
MIN_SEPARATION = 3


class Segmented(NamedTuple):
    values: np.ndarray  # without spikes
    cuts: list[int]  # the 0-based position of the first point after each lasting shift


class _Search(NamedTuple):
    values: np.ndarray
    shares: np.ndarray
    noise: float
    cuts: list[int]  # each pass changes these in place


def segment(series: Sequence[np.ndarray]) -> list[Segmented]:
    """Each pass takes all the series at once. A drift gives a staircase."""
    long = {i: values for i, values in enumerate(series) if len(values) >= MIN_POINTS}
    searches = map_rows(_begin, list(long.values()))
    varying = [one for one in searches if one.noise]
    for one, cuts in zip(
        varying, partition([s.shares for s in varying], [s.noise for s in varying]), strict=True
    ):
        one.cuts.extend(cuts)
    _refine(varying)
    _prune(varying)
    _add_clean_steps([one for one in varying if one.cuts])
    found = [Segmented(values, []) for values in series]
    streaks = far_streaks(list(long.values()), [one.cuts for one in searches])
    for i, (values, _, _, cuts), own in zip(long, searches, streaks, strict=True):
        for start, stop in own:
            values[start:stop] = series[i][start:stop]
            cuts += start, stop
        found[i] = Segmented(values, sorted(cuts))
    return found


def _begin(given: np.ndarray) -> Iterator[_Search]:
    values = without_spikes(given)
    shares = as_shares(values)
    for own, scaled, n, noise in zip(
        values, shares, counts(given).tolist(), jitters(shares).tolist(), strict=True
    ):
        yield _Search(own[:n], scaled[:n], noise, [])


def _refine(searches: Sequence[_Search]) -> None:
    """Adds the cuts that scanning finds between those that there are."""
    pending = [(one, ends) for one in searches for ends in pairwise([0, *one.cuts, len(one.shares)])]
    while pending := [(one, (start, stop)) for one, (start, stop) in pending if stop - start >= MIN_POINTS]:
        found = scan([Segment(one.shares, *ends, one.noise) for one, ends in pending])
        split = [place for place, cuts in zip(pending, found, strict=True) if cuts]
        parts = [one.shares[start:stop] for one, (start, stop) in split]
        levels = levels_between(parts, list(filter(None, found)))
        # Ranks find that there is a shift; the values say more exactly where.
        steps = [Step(part, *pair) for part, own in zip(parts, levels, strict=True) for pair in pairwise(own)]
        positions, pending = iter(locate(steps)), []
        for (one, (start, stop)), own in zip(split, levels, strict=True):
            cuts = sorted({start + next(positions)[1] for _ in own[1:]})
            one.cuts[:] = sorted([*one.cuts, *cuts])
            pending += ((one, ends) for ends in pairwise([start, *cuts, stop]))


def _prune(searches: Sequence[_Search]) -> None:
    """Keeps the cuts that hold. Each round drops the weak cuts that have no weaker one beside them."""
    while searches := [one for one in searches if one.cuts]:
        levels, changed = levels_between([s.shares for s in searches], [s.cuts for s in searches]), []
        for one, own in zip(searches, levels, strict=True):
            strengths = [_strength(a, b, len(one.shares), one.noise) for a, b in pairwise(own)]
            if min(strengths) < 1:
                around = zip(
                    one.cuts, [math.inf, *strengths], strengths, [*strengths[1:], math.inf], strict=False
                )
                one.cuts[:] = [cut for cut, left, its, right in around if its >= min(1, left) or its > right]
                changed.append(one)
        searches = changed


def _add_clean_steps(searches: Sequence[_Search]) -> None:
    """Among outliers or between larger steps, both passes can miss a clean step, or cut between two."""
    steps = map_rows(clean_steps, [one.shares for one in searches], [one.noise for one in searches])
    parts = []
    for one, own in zip(searches, steps, strict=True):
        added: list[int] = []
        for at in own:
            if min(abs(at - cut) for cut in (*one.cuts, *added)) >= MIN_INSIDE:
                added.append(at)
        if added:
            for start, stop in pairwise([0, *added, len(one.shares)]):
                within = [cut - start for cut in one.cuts if start < cut < stop]
                parts.append((one, start, one._replace(shares=one.shares[start:stop], cuts=within)))
            one.cuts[:] = added
    _prune([part for *_, part in parts])
    for one, start, part in parts:
        one.cuts[:] = sorted([*one.cuts, *(start + cut for cut in part.cuts)])


def _strength(before: Level, after: Level, n: int, noise: float) -> float:
    """At least 1 for a cut that holds. Negative beside too brief a level, which then joins the nearer one."""
    gap = abs(after.mean - before.mean)
    for side in (before, after):
        if side.size < (MIN_AT_END if side.start == 0 or side.stop == n else MIN_INSIDE):
            return -noise / (noise + gap)
    return min(separation(before, after) / MIN_SEPARATION, gap / smallest_material(noise))
