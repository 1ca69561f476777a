"""Series that moved at the same commits are one event."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from .changes import Change, Kind, RunRef

WORST_KIND_FIRST: tuple[Kind, ...] = ("regression", "change", "improvement", "switch")
# A change that has since been undone counts for this share of one that stands.
_UNDONE_WEIGHT = 0.25

# The time that sorts each commit. A commit that is not here is placed by the time of its run.
CommitPlaces = Mapping[str, datetime | None]


@dataclass(frozen=True, slots=True)
class Event:
    number: int  # 1 is the worst
    kind: Kind  # the worst among its changes
    changes: list[Change]  # the worst first
    lead: Change  # the member of that kind whose position is surest; its commits and time are the event's
    impact: float  # about how many series it made twice as bad; see `impact_of`

    @property
    def reverted(self) -> bool:
        return all(change.reverted for change in self.changes if change.kind == self.kind)

    def holds(self, change: Change) -> bool:
        """Whether the event's range of commits holds this member's own likeliest one."""
        own = change.runs[change.likeliest]
        return any(_name(run) == _name(own) for run in self.lead.runs[1:])


def impact_of(change: Change) -> float:
    """The size in doublings, up to 1, so that no one series' percentage outranks many series."""
    if change.of_statuses:
        return abs(change.after - change.before)
    ratio = change.after / change.before if change.before else 0
    return min(abs(math.log2(ratio)), 1) if ratio > 0 else 1


def group_events(changes: Sequence[Change], places: CommitPlaces | None = None) -> list[Event]:
    """The events, worst first, with each change's `event` filled in."""
    comparable = defaultdict(list)
    for change in sorted(changes, key=_severity):
        comparable[change.series.repo, change.shape, change.kind == "switch"].append(change)
    events = [event for group in comparable.values() for event in _events_among(group, places or {})]
    events.sort(key=lambda event: (WORST_KIND_FIRST.index(event.kind), -_weight(event)))
    numbered = []
    for number, event in enumerate(events, 1):
        members = [replace(change, event=number) for change in event.changes]
        lead = next(new for old, new in zip(event.changes, members, strict=True) if old is event.lead)
        numbered.append(replace(event, number=number, changes=members, lead=lead))
    return numbered


def _events_among(changes: list[Change], places: CommitPlaces) -> list[Event]:
    """Takes the place that most changes point to, with every change that could lie there, and repeats.

    Regressions choose first, so that other changes never move them.
    """
    first, likely_first, likely_last, last = _spans(changes, places).T
    kinds = np.array([WORST_KIND_FIRST.index(change.kind) for change in changes])
    left, size, events = np.ones(len(changes), dtype=bool), last.max() + 2, []
    while left.any():
        voters = left & (kinds == kinds[left].min())
        opened, closed = (np.bincount(at[voters], minlength=size) for at in (likely_first, likely_last + 1))
        place = (opened - closed).cumsum().argmax()
        members = np.flatnonzero(left & (first <= place) & (place <= last))
        surest = np.flatnonzero(voters & (likely_first <= place) & (place <= likely_last))
        lead = changes[surest[(last - first)[surest].argmin()]]
        own = [changes[i] for i in members]
        events.append(Event(0, lead.kind, own, lead, sum(impact_of(c) for c in own if c.kind == lead.kind)))
        left[members] = False
    return events


def _spans(changes: list[Change], places: CommitPlaces) -> np.ndarray:
    """For each change, the places where it may lie and where it most likely does, as ranks of commits.

    A series that skipped a night may have changed on that night too.
    """
    times: dict[str, float] = {}
    for run in (run for change in changes for run in change.runs):
        time = places.get(run.commit or "") or run.time
        times[_name(run)] = min(time.timestamp() if time else math.inf, times.get(_name(run), math.inf))
    rank = {name: n for n, name in enumerate(sorted(times, key=times.__getitem__))}
    spans = []
    for change in changes:
        ranks = [rank[_name(run)] for run in change.runs]
        after = ranks[change.likeliest]
        if change.shape == "drift":
            spans.append([ranks[1]] * 4)  # drifts that began together
        elif math.isinf(times[_name(change.runs[change.likeliest])]):
            spans.append([after] * 4)
        else:
            likely_first = min(ranks[change.likeliest - 1] + 1, after)
            spans.append([min(ranks[0] + 1, likely_first), likely_first, after, max(ranks[-1], after)])
    return np.array(spans)


def _name(run: RunRef) -> str:
    # Each row of a table without job ids is a job of its own, and only its time ties it to others.
    return run.commit or (str(run.time) if run.job_id.startswith("row-") and run.time else run.job_id)


def _weight(event: Event) -> float:
    own = (change for change in event.changes if change.kind == event.kind)
    # The last term orders events whose members all reached the bound.
    largest = min(abs(event.changes[0].change_pct or 0), 1e6)
    return sum(impact_of(c) * (_UNDONE_WEIGHT if c.reverted else 1) for c in own) + 1e-9 * largest


def _severity(change: Change) -> tuple[int, bool, float, float]:
    size = math.inf if change.change_pct is None or change.of_statuses else abs(change.change_pct)
    return WORST_KIND_FIRST.index(change.kind), change.reverted, -impact_of(change), -size
