"""Series that moved at the same commits are one event, in `changes`, the report and `watch` alike."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..run_order import Range, RunOrder
from .changes import Change, Kind

WORST_KIND_FIRST: tuple[Kind, ...] = ("regression", "change", "improvement", "switch")
# A change that has since been undone counts for this share of one that stands.
_UNDONE_WEIGHT = 0.25


class Move(NamedTuple):
    """Where a series moved, and how far."""

    series: Hashable  # an event holds one move of each
    scope: Hashable  # only moves of one scope, such as a repository, can share an event
    likely: Range
    possible: Range
    doublings: float
    rank: int = 0  # the moves of the lowest rank place an event, and others only join it


def doublings(before: float, after: float, *, of_statuses: bool = False) -> float:
    """The size of a move, up to 1, so that no one series' percentage outranks many series."""
    if of_statuses:
        return abs(after - before)
    ratio = after / before if before else 0
    return min(abs(math.log2(ratio)), 1) if ratio > 0 else 1


def group_moves(moves: Sequence[Move]) -> Iterator[list[int]]:
    """The positions of each event's moves. The first is its lead, whose range of commits is the event's.

    It takes the place that the most doublings point to, with every move that could lie there, and repeats.
    """
    scopes = defaultdict(list)
    for at in sorted(range(len(moves)), key=lambda at: (moves[at].rank, -moves[at].doublings)):
        scopes[moves[at].scope].append(at)
    for positions in scopes.values():
        own = [moves[at] for at in positions]
        places, ends = np.unique([(*move.likely, *move.possible) for move in own], return_inverse=True)
        start, end, earliest, latest = ends.reshape(-1, 4).T
        earliest, latest = np.minimum(earliest, start), np.maximum(latest, end)
        # Whole numbers add up exactly, so that ties go to the earliest place.
        votes, ranks = np.array([(1 + int(1e6 * move.doublings), move.rank) for move in own]).T
        left = np.ones(len(own), dtype=bool)
        while left.any():
            voters = left & (ranks == ranks[left].min())
            opened, closed = (np.bincount(at[voters], votes[voters], len(places)) for at in (start, end))
            place = (opened - closed).cumsum().argmax() + 1
            there = np.flatnonzero(voters & (start < place) & (place <= end))
            lead = there[(places[latest[there]] - places[earliest[there]]).argmin()]
            members: dict[Hashable, int] = {}
            for i in (lead, *np.flatnonzero(left & (earliest < place) & (place <= latest))):
                members.setdefault(own[i].series, i)
            left[list(members.values())] = False
            yield [positions[i] for i in members.values()]


@dataclass(frozen=True, slots=True)
class Event:
    number: int  # 1 is the worst
    kind: Kind  # the worst among its changes
    changes: list[Change]  # the worst first
    lead: Change  # the member of that kind whose position is surest; its commits and time are the event's
    impact: float  # about how many series it made twice as bad

    @property
    def reverted(self) -> bool:
        return all(change.reverted for change in self.changes if change.kind == self.kind)

    def holds(self, change: Change) -> bool:
        """Whether the event's range of commits holds this member's own likeliest one."""
        own = change.runs[change.likeliest]
        return any(run.name == own.name for run in self.lead.runs[1:])


def impact_of(change: Change) -> float:
    return doublings(change.before, change.after, of_statuses=change.of_statuses)


def group_events(changes: Sequence[Change], order: RunOrder) -> list[Event]:
    """The events, worst first, with each change's `event` filled in."""
    events = []
    for positions in group_moves([_move(change, order) for change in changes]):
        lead, members = changes[positions[0]], sorted((changes[at] for at in positions), key=_severity)
        impact = sum(impact_of(change) for change in members if change.kind == lead.kind)
        events.append(Event(0, lead.kind, members, lead, impact))
    events.sort(key=lambda event: (WORST_KIND_FIRST.index(event.kind), -_weight(event)))
    numbered = []
    for number, event in enumerate(events, 1):
        members = [replace(change, event=number) for change in event.changes]
        lead = next(new for old, new in zip(event.changes, members, strict=True) if old is event.lead)
        numbered.append(replace(event, number=number, changes=members, lead=lead))
    return numbered


def ranges_of(change: Change, order: RunOrder) -> tuple[Range, Range]:
    """Where it most likely lies, and where it may. A drift lies all along its ramp."""
    runs = change.runs
    return order.span(runs[change.first_moved - 1], runs[change.likeliest]), order.span(runs[0], runs[-1])


def _move(change: Change, order: RunOrder) -> Move:
    series = change.series, change.machine, change.of_statuses
    scope = change.series.repo, change.shape, change.kind == "switch"
    # Regressions choose first, so that other changes never move them. A summary is steadier than its members.
    return Move(
        series,
        scope,
        *ranges_of(change, order),
        impact_of(change),
        2 * WORST_KIND_FIRST.index(change.kind) + (not change.summary),
    )


def _weight(event: Event) -> float:
    own = (change for change in event.changes if change.kind == event.kind)
    # The last term orders events whose members all reached the bound.
    largest = min(abs(event.changes[0].change_pct or 0), 1e6)
    return sum(impact_of(c) * (_UNDONE_WEIGHT if c.reverted else 1) for c in own) + 1e-9 * largest


def _severity(change: Change) -> tuple[int, bool, float, float]:
    size = math.inf if change.change_pct is None or change.of_statuses else abs(change.change_pct)
    return WORST_KIND_FIRST.index(change.kind), change.reverted, -impact_of(change), -size
