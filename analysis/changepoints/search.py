"""The search of many series for change points."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.frames import Stretch
from ...core.records import Series
from ...core.results import Results
from ..explained import is_explained
from ..failures import shifts_in_passes, with_implied_passes
from ..fitting import has_number, readings_of
from ..levels import median
from ..machines import MachineRuns, split_by_machine
from ..run_order import RunOrder
from ..series_batches import Labelled, Wanted, in_batches
from ..stopped_series import Schedule
from ..variants import join_replaced_variants, key_at, key_labels
from .changes import Change, Kind, describe_failures, describe_shifts, kind_of
from .events import Event, group_events
from .job_noise import Observed, Searched, search_together
from .rank_test import MIN_POINTS

# After five runs, a step of this many usual moves between runs is nearly always found.
_DETECTABLE_MOVES = 4
TOO_NOISY_PCT = 50


@dataclass(frozen=True, slots=True)
class Hint:
    """The two ends of a series too short to search. They are single runs, which say nothing of noise."""

    model: str
    metric: str
    label: str
    n: int
    first: float
    last: float
    change_pct: float | None
    kind: Kind
    jobs: tuple[str, str]
    unit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeFilter:
    """Which changes to list. The search always sees the whole history."""

    only_regressions: bool = False
    include_decided: bool = False  # those that are accepted or muted
    since: datetime | None = None
    until: datetime | None = None
    min_change_pct: float = 0

    def admits(self, change: Change) -> bool:
        if self.only_regressions and change.kind != "regression":
            return False
        size = None if change.of_statuses else change.change_pct
        return self.is_large(size) and self.overlaps(change.time, change.time)

    def is_large(self, change_pct: float | None) -> bool:
        return change_pct is None or abs(change_pct) >= self.min_change_pct

    def overlaps(self, start: datetime | None, end: datetime | None) -> bool:
        begun = self.until is None or (start is not None and start <= self.until)
        return begun and (self.since is None or (end is not None and end >= self.since))


@dataclass(frozen=True, slots=True)
class FoundChanges:
    """The changes found, the worst event first. It can be read as a list of them."""

    changes: list[Change]
    events: list[Event]
    searched: int
    too_short: int
    hints: list[Hint]  # the largest first
    set_aside: int  # changes left out because they are accepted or muted
    filtered: int  # and because of their time or size
    undated: int = 0  # of those, the ones whose runs have no time
    # Of the series with no change: a new slowdown that would be found in the median one.
    detectable_pct: float | None = None
    too_noisy: int = 0  # those in which even one of TOO_NOISY_PCT could go unseen

    def __iter__(self) -> Iterator[Change]:
        return iter(self.changes)

    def __len__(self) -> int:
        return len(self.changes)

    def __getitem__(self, index: int) -> Change:
        return self.changes[index]

    def to_frame(self) -> pl.DataFrame:
        return Results(Change, self.changes).to_frame()

    @property
    def regressed(self) -> bool:
        """Whether any regression is neither accepted nor muted."""
        return any(change.kind == "regression" and not is_decided(change) for change in self.changes)


def find_changes(
    models: Iterable[list[Series]],
    listed: ChangeFilter,
    wanted: Wanted = lambda key: True,
    order: RunOrder | None = None,
    schedule: Schedule | None = None,
) -> FoundChanges:
    """`models` gives each model's series in turn. Those not `wanted` only tell what their jobs were like."""
    found: list[Change] = []
    hints: list[Hint] = []
    moves: list[float] = []
    searched = too_short = 0
    for batch in in_batches(join_replaced_variants(with_implied_passes(siblings)) for siblings in models):
        for changes, search in search_batch(batch, wanted, schedule).values():
            found += changes
            if search and search.usual_move and not changes:
                moves.append(search.usual_move)
        for series, label, _ in (one for one in batch if wanted(one.series.key)):
            if series.key.summary and searched + too_short:
                continue  # its members are counted
            if (series.rows.where(has_number).height or series.rows.height) >= MIN_POINTS:
                searched += len(set(series.rows.stated("variant"))) or 1
            elif not series.muted:
                too_short += 1
                hints += filter(None, [_hint(series, label, listed)])
    order = order or RunOrder()
    found = [change for change in found if not is_explained(change, found, order)]
    of_kind = sum(not listed.only_regressions or change.kind == "regression" for change in found)
    undated = sum(not listed.overlaps(None, None) and change.time is None for change in found)
    found = list(filter(listed.admits, found))
    kept = [change for change in found if listed.include_decided or not is_decided(change)]
    events = group_events(kept, order)
    hints.sort(key=lambda hint: -abs(hint.change_pct or 0))
    detectable = 100 * np.expm1(_DETECTABLE_MOVES * np.array(moves))
    return FoundChanges(
        changes=[change for event in events for change in event.changes],
        events=events,
        searched=searched,
        too_short=too_short,
        hints=hints,
        set_aside=len(found) - len(kept),
        filtered=of_kind - len(found),
        undated=undated,
        detectable_pct=median(detectable) if moves else None,
        too_noisy=int((detectable > TOO_NOISY_PCT).sum()),
    )


class SeriesChanges(NamedTuple):
    changes: list[Change]
    searched: Searched | None = None  # None for statuses, and where each machine's runs were searched apart


def search_batch(
    batch: list[Labelled], wanted: Wanted, schedule: Schedule | None = None
) -> dict[Series, SeriesChanges]:
    """The changes of each wanted series. Without a schedule, none counts as stopped."""
    found = {one.series: SeriesChanges([]) for one in batch if wanted(one.series.key)}
    owners: list[tuple[Labelled, MachineRuns | None]] = []
    observed = []
    for one in batch:
        series, label, _ = one
        points, values, of_statuses = readings_of(series.rows)
        if wanted(series.key):
            changes = describe_failures(series, label)
            if of_statuses:
                changes += describe_shifts(series, shifts_in_passes(values > 0), label)
            if changes:
                found[series].changes.extend(_placed(changes, one, series, None, schedule))
        if of_statuses:
            continue
        machines = split_by_machine(points, values)
        owners += ((one, machine) for machine in machines or (None,))
        parts = [(Stretch.of(points.frame[m.positions]), values[m.positions]) for m in machines]
        # A summary has no direction here, which keeps it out of the estimate of what its members share.
        direction = None if series.key.summary else series.direction
        observed += [Observed(*part, direction) for part in parts or [(points, values)]]
    for (one, machine), part, searched in zip(owners, observed, search_together(observed), strict=True):
        if one.series in found:
            changes = found[one.series].changes
            if searched.shifts:
                series = replace(one.series, points=part.rows)
                own = describe_shifts(series, searched.shifts, one.label, one.siblings, searched.values)
                changes += _placed(own, one, series, machine, schedule)
            found[one.series] = SeriesChanges(changes, None if machine else searched)
    return found


def _placed(
    changes: list[Change],
    owner: Labelled,
    searched: Series,
    machine: MachineRuns | None,
    schedule: Schedule | None,
) -> Iterator[Change]:
    """Gives each change its variant and machine. `searched` is the part of the series that was searched."""
    stopped = bool(schedule and schedule.has_stopped(owner.series))
    for change in changes:
        # A change from before a switch of settings belongs to the series of that time.
        if (key := key_at(searched, change.index)) != change.series:
            others = (one.key for one in owner.siblings if one.key.name == key.name and one.key != key)
            change = replace(
                change,
                series=key,
                label=key_labels([key, *others])[0] or searched.points["variant"][change.index],
            )
        if machine:
            index, first, last = np.take(machine.positions, [change.index, *change.index_range]).tolist()
            change = replace(change, machine=machine.describe(), index=index, index_range=(first, last))
        yield replace(change, stopped=True) if stopped else change


def is_decided(change: Change) -> bool:
    return change.accepted is not None or change.muted is not None


def _hint(series: Series, label: str, listed: ChangeFilter) -> Hint | None:
    """None where the first and last points do not differ in a number, or the filter leaves them out."""
    points, values, of_statuses = readings_of(series.rows)
    first, last = float(values[0]), float(values[-1])
    if of_statuses or first == last:
        return None
    size, kind = 100 * (last - first) / abs(first) if first else None, kind_of(last - first, series.direction)
    if points.item("variant", 0) != points.item("variant", -1):
        kind = "switch"
    if listed.only_regressions and kind != "regression":
        return None
    if not (listed.is_large(size) and listed.overlaps(points.item("time", 0), points.item("time", -1))):
        return None
    jobs = points.item("job_id", 0), points.item("job_id", -1)
    return Hint(*series.key.name, label, len(values), first, last, size, kind, jobs, series.key.unit)
