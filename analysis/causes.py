"""Code or machine? Tests whether a field of the environment accounts for what a series does."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import mul
from statistics import fmean, median

import numpy as np

from .distributions import beta_cdf
from .environment import FieldValues
from .levels import MATERIAL_SHARE

# A factor must explain this share of the variance, at this significance over all the fields tried.
MIN_EXPLAINED = 0.25
SIGNIFICANCE = 0.001
# A value that was in use for one period only cannot be told from whatever else happened then.
MIN_RETURNS = 3
MIN_RUNS_A_SIDE = 3


@dataclass(frozen=True, slots=True)
class Group:
    value: str | None  # None: absent
    n: int
    median: float


@dataclass(frozen=True, slots=True)
class Factor:
    """A field whose values go with the series' high and low runs."""

    field: str
    explained: float  # the share of the variance, from 0 to 1
    groups: list[Group]  # lowest first


def factors(fields: FieldValues, levelled: np.ndarray) -> list[Factor]:
    """One-way analysis of variance for each field, strongest first. `levelled` has no shifts left in it."""
    recurring = {name: members for name, values in fields.items() if (members := _recurring(tuple(values)))}
    if not recurring:
        return []
    # A lone spike would otherwise be blamed on the runner that it fell on.
    ordered = np.sort(levelled)
    winsorized = np.minimum(np.maximum(levelled, ordered[2]), ordered[-3])
    centred = (winsorized - ordered[len(ordered) // 2]).tolist()
    found = []
    for name, members in recurring.items():
        k, n = len(members), sum(map(len, members.values()))
        own = [[centred[position] for position in at] for at in members.values()]
        left = min(sum(map(_squares, own)) / (_squares(list(chain.from_iterable(own))) or np.inf), 1)
        explained = 1 - left * (n - 1) / (n - k)
        if explained < MIN_EXPLAINED or beta_cdf(left, (n - k) / 2, (k - 1) / 2) > SIGNIFICANCE / len(fields):
            continue
        groups = [Group(v or None, len(at), median(levelled[at].tolist())) for v, at in members.items()]
        groups.sort(key=lambda group: group.median)
        if groups[-1].median - groups[0].median > MATERIAL_SHARE / 2 * abs(groups[0].median):
            found.append(Factor(name, explained, groups))
    # Where a GPU and the runners that hold it explain as much, the GPU is the plainer answer.
    return sorted(found, key=lambda factor: (-round(factor.explained, 1), len(factor.groups)))


def machine_cause(
    fields: FieldValues, values: list[float], before: slice, after: slice
) -> tuple[str | None, bool]:
    """The machine field that a shift is due to, if any, and whether the same runners show the shift.

    A field is the cause when the change in its mix predicts the shift, and those of its values that were
    in use on both sides did not move. A swap of every runner at once proves nothing either way.
    """
    gap = fmean(values[after]) - fmean(values[before])
    same_runners = False
    for name, machines in fields.items() if gap else ():
        members = _members(tuple(machines))
        if (moved := _shift_within(members, values, after.start)) is None:
            continue
        if abs(moved / gap) < 1 / 3:
            usual = {value: median(values[i] for i in at) for value, at in members.items()}
            old, new = ([usual[v] for v in machines[side] if v is not None] for side in (before, after))
            if old and new and (fmean(new) - fmean(old)) / gap > 2 / 3:
                return name, False
        same_runners = name == "runner" and moved / gap > 2 / 3
    return None, same_runners


def _squares(values: list[float]) -> float:
    """The sum of squares around the mean. On groups this small, NumPy takes ten times as long."""
    total = sum(values)
    return max(float(sum(map(mul, values, values))) - total * total / len(values), 0)


@lru_cache(maxsize=1024)  # many series have the same jobs
def _recurring(values: tuple[str | None, ...]) -> dict[str, list[int]]:
    """The positions of each value, if several recur."""
    members, known = _members(values), [value for value in values if value is not None]
    returns = sum(map(str.__ne__, known, known[1:])) - (len(members) - 1)
    return members if len(known) >= 2 * len(members) and returns >= MIN_RETURNS else {}


@lru_cache(maxsize=1024)
def _members(values: tuple[str | None, ...]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for position, value in enumerate(values):
        if value is not None:
            members[value].append(position)
    return members


def _shift_within(members: dict[str, list[int]], values: list[float], cut: int) -> float | None:
    """How far the groups that have runs on both sides of the cut moved across it."""
    shifts, weights = [], []
    for at in members.values():
        earlier = bisect_left(at, cut)
        if (runs := min(earlier, len(at) - earlier)) >= MIN_RUNS_A_SIDE:
            old, new = [values[i] for i in at[:earlier]], [values[i] for i in at[earlier:]]
            shifts.append(median(new) - median(old))
            weights.append(runs)
    return fmean(shifts, weights) if shifts else None
