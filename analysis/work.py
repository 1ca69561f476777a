"""Compares the work that runs state, such as tokens generated, since less work is not more speed."""

import json
import math
from collections.abc import Iterable
from functools import lru_cache
from statistics import median
from typing import NamedTuple

_RECENT_RUNS = 10
# Work is far less than usual under this share of what the recent runs did.
_FAR_LESS = 0.9
# A smaller change of workload is no cause of anything.
_LEAST_CHANGE = 0.01
# A change of workload explains a change of up to this many times its own size.
_MOST_EXPLAINED = 1.5
# After this many runs of one length, a shorter run has ended early.
_RUNS_OF_ONE_LENGTH = 3


class WorkChange(NamedTuple):
    name: str  # such as output_tokens
    before: float
    after: float
    is_far_less: bool
    ends_early: bool = False  # it ran fewer steps than every recent run, and those all ran the same number

    @property
    def size(self) -> float:
        return abs(math.log(self.after / self.before)) if self.after > 0 else math.inf

    def explains(self, change_pct: float) -> bool:
        return change_pct > -100 and abs(math.log1p(change_pct / 100)) <= _MOST_EXPLAINED * self.size

    def describe(self) -> str:
        return f"{self.name.replace('_', ' ')} {written(self.before)} -> {written(self.after)}"


def written(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def work_change(old: Iterable[str | None], new: Iterable[str | None]) -> WorkChange | None:
    """The amount that lies furthest outside its usual range. Each side has its runs' work, oldest first."""
    return _change(tuple(filter(None, old))[-_RECENT_RUNS:], tuple(filter(None, new))[-_RECENT_RUNS:])


@lru_cache(maxsize=1024)  # the metrics of one run share their work
def _change(old: tuple[str, ...], new: tuple[str, ...]) -> WorkChange | None:
    earlier, later = ([json.loads(text) for text in side] for side in (old, new))
    found = []
    for name in dict.fromkeys(name for run in later for name in run):
        usual = [run[name] for run in earlier if name in run]
        if not usual or (before := median(usual)) <= 0:
            continue
        after = median(run[name] for run in later if name in run)
        # One odd run in the past widens no range, unless it is the last, which may have begun a new workload.
        inner = sorted(usual)[1:-1] if len(usual) > 4 else usual
        low, high = min(*inner, usual[-1]), max(*inner, usual[-1])
        reach = max(high - low if usual[-1] in inner else 0, _LEAST_CHANGE * before)
        ends_early = name == "steps" and len(usual) >= _RUNS_OF_ONE_LENGTH and after < low == high
        if ends_early or not low - reach <= after <= high + reach:
            found.append(WorkChange(name, before, after, after < _FAR_LESS * low, ends_early))
    return max(found, key=lambda change: (change.is_far_less, change.size), default=None)
