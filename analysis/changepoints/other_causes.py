"""What else changed where a series shifted: the machine, the software or the settings."""

import numpy as np
import polars as pl

from ..causes import machine_cause
from ..environment import Difference, context_of, differences_at, machines_of
from ..levels import median
from .rank_test import MIN_INSIDE
from .shifts import Shift

# Environments are compared over this many runs on each side, and a runner is judged on twice as many.
NEARBY = 20


def sides_of(shift: Shift, most: int) -> tuple[slice, slice]:
    """The points just before and just after; for a drift, its two ends."""
    old, new = shift.index, shift.index
    if shift.shape == "drift":
        quarter = (shift.latest - shift.index) // 4
        old, new = shift.index + quarter, shift.latest - quarter
    return slice(max(shift.start, old - most), old), slice(new, min(shift.stop, new + most))


def environment_at(
    points: pl.DataFrame, values: np.ndarray, shift: Shift
) -> tuple[list[Difference], str | None, bool]:
    """What differs, the machine field that is the cause, and whether the same runners show the shift."""
    before, after = sides_of(shift, NEARBY)
    near = context_of(points.slice(before.start, after.stop - before.start))
    uncertain = (shift.earliest, shift.latest) if shift.shape == "step" else (before.stop, after.start)
    found = differences_at(near, max(uncertain[0] - before.start, 0), uncertain[1] - before.start)
    if not near:
        return found, None, False
    start, stop = max(before.stop - 2 * NEARBY, 0), after.start + 2 * NEARBY
    sides = (slice(side.start - start, side.stop - start) for side in (before, after))
    return found, *machine_cause(
        machines_of(points.slice(start, stop - start)), values[start:stop].tolist(), *sides
    )


def switch_at(points: pl.DataFrame, values: np.ndarray, shift: Shift) -> Difference | None:
    """The settings that were switched at this shift, in a series that joins several variants."""
    if "variant" not in points.columns:
        return None
    variants = points["variant"].to_list()
    first, last = shift.earliest, shift.latest
    near = range(max(first - MIN_INSIDE + 1, 1), min(last + MIN_INSIDE, len(values)))
    switches = [at for at in near if variants[at] != variants[at - 1]]

    def explains_it(at: int) -> bool:
        reach = MIN_INSIDE if shift.shape == "drift" else 1
        jump = median(values[at : at + reach]) - median(values[max(at - reach, 0) : at])
        return jump / (shift.after - shift.before or 1) > 1 / 3

    # A variant too brief to be a level of its own moves a step by a few points.
    switches = [at for at in switches if (shift.shape == "step" and first <= at <= last) or explains_it(at)]
    if not switches:
        return None
    old, new = variants[switches[0] - 1], variants[switches[-1]]
    return Difference("variant", old, new)
