"""Series that moved at the same commits are one event, in `changes`, the report and `watch` alike."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.units import unit_named
from ..run_order import Range, RunOrder
from .changes import Change, Kind

WORST_KIND_FIRST: tuple[Kind, ...] = ("regression", "change", "improvement", "switch")
# A ramp of up to this many runs may as well be a step, so it can join a step's event.
_SHORT_RAMP = 24
# Metrics of one quantity restate each other if their sizes agree within this share.
_SAME_SIZE = 0.25
# A rate and a time do so only if one is the other's inverse within this share.
_INVERSE = 0.01
_STATISTICS = re.compile(r"(?<![a-z0-9])(mean|median|avg|average|min|max|p\d+)(?![a-z0-9])|[\W_]")


class Move(NamedTuple):
    """Where a series moved, and how far."""

    series: Hashable  # an event holds one move of each
    scope: Hashable  # only moves of one scope, such as a repository, can share an event
    likely: Range
    possible: Range
    doublings: float
    rank: int = 0  # the moves of the lowest rank place an event, and others only join it
    is_gradual: bool = False  # it places no event before a step does, and joins only one of its own rank
    is_summary: bool = False  # it is steadier than its members, so it places an event before they do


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
        votes, ranks, gradual = np.array([(1 + int(1e6 * m.doublings), m.rank, m.is_gradual) for m in own]).T
        turns = 2 * (ranks + gradual * (ranks.max() + 1)) + [not move.is_summary for move in own]
        left = np.ones(len(own), dtype=bool)
        while left.any():
            voters = left & (turns == turns[left].min())
            opened, closed = (np.bincount(at[voters], votes[voters], len(places)) for at in (start, end))
            place = (opened - closed).cumsum().argmax() + 1
            there = np.flatnonzero(voters & (start < place) & (place <= end))
            lead = there[(places[latest[there]] - places[earliest[there]]).argmin()]
            may_join = left & ((ranks == ranks[lead]) | (gradual == gradual[lead]))
            members: dict[Hashable, int] = {}
            for i in (lead, *np.flatnonzero(may_join & (earliest < place) & (place <= latest))):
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
    def own(self) -> list[Change]:
        """The members of its own kind."""
        return [change for change in self.changes if change.kind == self.kind]

    @property
    def reverted(self) -> bool:
        return all(change.reverted for change in self.own)

    @property
    def stands(self) -> bool:
        return any(change.stands for change in self.own)

    def holds(self, change: Change) -> bool:
        """Whether the event's range of commits holds this member's own likeliest one."""
        own = change.runs[change.likeliest]
        return any(run.name == own.name for run in self.lead.runs[1:])


def impact_of(change: Change) -> float:
    return doublings(change.before, change.after, of_statuses=change.of_statuses)


def group_events(changes: Sequence[Change], order: RunOrder) -> list[Event]:
    """The events, those that stand first and then the worst, with each change's place in them filled in."""
    groups = []
    for positions in group_moves([_move(change, order) for change in changes]):
        members = sorted((changes[at] for at in positions), key=_severity)
        groups.append((changes[positions[0]], list(zip(members, _restated(members), strict=True))))
    events = []
    for number, (lead, group) in enumerate(sorted(groups, key=lambda group: _rank(*group)), 1):
        same_code = order.same_code(*lead.commit_range)
        members = [
            replace(
                c,
                event=number,
                restates=metric,
                same_code=same_code if c.commit_range == lead.commit_range else None,
            )
            for c, metric in group
        ]
        impact = sum(impact_of(c) for c in members if c.kind == lead.kind and not c.restates)
        position = next(at for at, (change, _) in enumerate(group) if change is lead)
        events.append(Event(number, lead.kind, members, members[position], impact))
    return events


def ranges_of(change: Change, order: RunOrder) -> tuple[Range, Range]:
    """Where it most likely lies, and where it may. A drift lies all along its ramp."""
    runs = change.runs
    return order.span(runs[change.first_moved - 1], runs[change.likeliest]), order.span(runs[0], runs[-1])


def _move(change: Change, order: RunOrder) -> Move:
    series = change.series, change.machine, change.of_statuses
    is_drift = change.shape == "drift"
    scope = change.series.repo, is_drift and len(change.runs) > _SHORT_RAMP, change.kind == "switch"
    # Regressions choose first, so that other changes never move them.
    rank = WORST_KIND_FIRST.index(change.kind)
    return Move(
        series, scope, *ranges_of(change, order), impact_of(change), rank, is_drift, bool(change.summary)
    )


def _restated(changes: list[Change]) -> Iterator[str | None]:
    """For each change, the metric of an earlier one of the same benchmark that says the same, if any."""
    shown: dict[Hashable, list[Change]] = defaultdict(list)
    for change in changes:
        key = change.series
        earlier = shown[key.model, key.source, key.labels, change.machine, change.kind, change.stands]
        same = next((other.metric for other in earlier if _says_the_same(other, change)), None)
        if same is None:
            earlier.append(change)
        yield same


def _says_the_same(a: Change, b: Change) -> bool:
    if a.of_statuses or b.of_statuses:
        return a.of_statuses == b.of_statuses and (a.failure, a.after) == (b.failure, b.after)
    if min(a.before, a.after, b.before, b.after) <= 0:
        return False
    ours, theirs = (math.log(change.after / change.before) for change in (a, b))
    if _quantity(a) == _quantity(b):
        return math.isclose(ours, theirs, rel_tol=_SAME_SIZE)
    return "rate" in (_quantity(a), _quantity(b)) and math.isclose(ours, -theirs, rel_tol=_INVERSE)


def _quantity(change: Change) -> str:
    """All rates are one quantity, and so are the mean and the percentiles of one measure."""
    unit = unit_named(change.series.unit or "")
    is_rate = "throughput" in change.metric.lower() or (unit and unit.direction == "higher")
    return "rate" if is_rate else _STATISTICS.sub("", change.metric.lower())


def _rank(lead: Change, members: list[tuple[Change, str | None]]) -> tuple[float, ...]:
    own = [change for change, restates in members if change.kind == lead.kind and not restates]
    standing = [change for change in own if change.stands]
    # The last term orders events whose members all reached the bound of one doubling.
    sizes = sum(map(impact_of, standing or own)), abs(own[0].change_pct or 0)
    return not standing, WORST_KIND_FIRST.index(lead.kind), -sizes[0], -sizes[1]


def _severity(change: Change) -> tuple[int, bool, float, float]:
    size = math.inf if change.change_pct is None or change.of_statuses else abs(change.change_pct)
    return WORST_KIND_FIRST.index(change.kind), not change.stands, -impact_of(change), -size
