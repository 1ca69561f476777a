"""Series that moved at the same commits are one event."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from .changes import Change, Kind, Run

WORST_KIND_FIRST: tuple[Kind, ...] = ("regression", "change", "improvement")


def number_events(changes: Sequence[Change]) -> list[Change]:
    """The changes with their event's number, the worst event first, and the worst change first in each."""
    votes = Counter(_place(change, change.runs[0]) for change in changes)
    events = defaultdict(list)
    for change in sorted(changes, key=_severity):
        # A change whose position is in doubt goes where most others are.
        places = (_place(change, run) for run in change.runs)
        events[max(places, key=votes.__getitem__)].append(change)
    return [replace(change, event=n) for n, event in enumerate(events.values(), 1) for change in event]


def _place(change: Change, run: Run) -> Hashable:
    # Each row of a table without job ids is a job of its own, and only its time ties it to others.
    job = run.time if run.job_id.startswith("row-") and run.time else run.job_id
    return change.series.repo, change.shape, run.commit or job


def _severity(change: Change) -> tuple[int, bool, float]:
    size = math.inf if change.change_pct is None else abs(change.change_pct)
    return WORST_KIND_FIRST.index(change.kind), change.reverted, -size
