"""Lasting shifts as a user reads them: how large, at which commits, and what else differs there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ...metrics import Direction
from ...records import Series, SeriesKey
from ..causes import blame
from ..environment import MACHINE_FIELDS, Difference, context_of, differences_at, machines_of
from ..fitting import readings
from ..levels import median
from .shifts import Shape, Shift

Kind = Literal["regression", "improvement", "change"]

# Environments are compared over this many runs on each side, and a runner is judged on twice as many.
NEARBY = 20
# A ratio is shown beside the times that it is made of.
PARTS_OF = {"speedup": ("eager_latency_ms", "latency_ms")}


class Run(NamedTuple):
    job_id: str
    commit: str | None
    time: datetime | None
    url: str | None


@dataclass(frozen=True, slots=True)
class Latency:
    metric: str
    before: float
    after: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    event: int | None = None  # shared by the series that moved at the same commits; 1 is the worst
    model: str
    metric: str
    label: str  # what tells this series from the model's others of this metric
    index: int
    kind: Kind  # "change" where nobody said which way is better
    shape: Shape
    change_pct: float | None  # None from a level of zero; for statuses, in points of the passing share
    interval_pct: tuple[float, float] | None  # 95%
    before: float  # for statuses, the share that passed
    after: float
    n_before: int
    n_after: int
    index_range: tuple[int, int]  # where else `index` could be; for a drift, its first and last points
    commit_before: str | None
    commit_after: str | None  # for a drift, at its end
    commit_range: tuple[str | None, str | None]  # the commits around index_range
    compare_url: str | None  # of commit_range
    job_before: str
    job_after: str
    time: datetime | None  # of the point at `index`
    reverted: bool  # a later change brought the level back
    differences: list[Difference]
    cause: str | None  # runner, runner_type, gpu or driver, where the data shows that it is
    same_runners: bool  # runners that ran on both sides show the change
    latencies: list[Latency]
    accepted: str | None  # the user's reason
    muted: str | None
    series: SeriesKey
    of_statuses: bool = field(repr=False)
    runs: list[Run] = field(repr=False)  # those that could be the first after it, the likeliest first


def kind_of(rise: float, direction: Direction | None) -> Kind:
    if direction is None:
        return "change"
    return "improvement" if (rise > 0) == (direction == "higher") else "regression"


def describe_shifts(
    series: Series, shifts: list[Shift], label: str = "", siblings: Sequence[Series] = ()
) -> list[Change]:
    """`siblings` are the model's other series, which may hold the latencies behind a ratio."""
    if not shifts:
        return []
    points, values, of_statuses = readings(series.points)
    key = series.key
    changes = []
    for k, shift in enumerate(shifts):
        drift = shift.shape == "drift"
        around = points.slice(shift.earliest - 1, shift.latest - shift.earliest + 2)
        runs = list(map(Run, *(around[name].to_list() for name in Run._fields)))
        last_before, first_after = runs[shift.index - shift.earliest : shift.index - shift.earliest + 2]
        reached = runs[-1] if drift else first_after
        before, after = shift.before, shift.after
        if of_statuses:
            before, after = (float(values[side].mean()) for side in _sides(shift, len(values)))
        base = 1 if of_statuses else abs(before)
        size, margin = (100 * x / base if base else 0 for x in (after - before, shift.margin))
        differences, cause, same_runners = _environment(points, values, shift)
        changes.append(
            Change(
                model=key.model,
                metric=key.metric,
                label=label,
                index=shift.index,
                kind=kind_of(after - before, "higher" if of_statuses else series.direction),
                shape=shift.shape,
                change_pct=size if base else None,
                interval_pct=(size - margin, size + margin) if base and not of_statuses else None,
                before=before,
                after=after,
                n_before=shift.index - shift.start,
                n_after=shift.stop - shift.index,
                index_range=(shift.earliest, shift.latest),
                commit_before=last_before.commit,
                commit_after=reached.commit,
                commit_range=(runs[0].commit, runs[-1].commit),
                compare_url=_compare_url(key, runs[0], runs[-1]),
                job_before=last_before.job_id,
                job_after=reached.job_id,
                time=first_after.time,
                reverted=k + 1 < len(shifts) and _undone(shift, shifts[-1]),
                differences=differences,
                cause=cause,
                same_runners=same_runners,
                latencies=_latencies(key, points, shift, siblings),
                accepted=_accepted(series, runs[1:]),
                muted=series.muted,
                series=key,
                of_statuses=of_statuses,
                runs=[reached] if drift else [first_after, *runs[1:]],
            )
        )
    return changes


def _accepted(series: Series, runs: list[Run]) -> str | None:
    """The position can move as points arrive, so an acceptance may name any run that could be the first."""
    named = (c for c in series.accepted if any(c.begins_at(run.job_id, run.commit) for run in runs))
    return next((acceptance.reason for acceptance in named), None)


def _undone(shift: Shift, newest: Shift) -> bool:
    return abs(newest.after - shift.before) < abs(shift.after - shift.before) / 4


def _sides(shift: Shift, most: int) -> tuple[slice, slice]:
    """The points just before and just after; for a drift, its two ends."""
    old, new = shift.index, shift.index
    if shift.shape == "drift":
        quarter = (shift.latest - shift.index) // 4
        old, new = shift.index + quarter, shift.latest - quarter
    return slice(max(shift.start, old - most), old), slice(new, min(shift.stop, new + most))


def _environment(
    points: pl.DataFrame, values: np.ndarray, shift: Shift
) -> tuple[list[Difference], str | None, bool]:
    before, after = _sides(shift, NEARBY)
    near = context_of(points.slice(before.start, after.stop - before.start))
    doubt = (shift.earliest, shift.latest) if shift.shape == "step" else (before.stop, after.start)
    found = differences_at(near, max(doubt[0] - before.start, 0), doubt[1] - before.start)
    if "variant" in points:
        old, new = points["variant"].gather([shift.earliest - 1, shift.latest])
        found = [Difference("variant", old, new), *found] if old != new else found
    if not any(name in near for name in MACHINE_FIELDS):
        return found, None, False
    start, stop = max(before.stop - 2 * NEARBY, 0), after.start + 2 * NEARBY
    sides = (slice(side.start - start, side.stop - start) for side in (before, after))
    return found, *blame(machines_of(points.slice(start, stop - start)), values[start:stop].tolist(), *sides)


def _latencies(
    key: SeriesKey, points: pl.DataFrame, shift: Shift, siblings: Sequence[Series]
) -> list[Latency]:
    found = []
    for metric in PARTS_OF.get(key.metric, ()):
        for other in siblings:
            if other.key == key._replace(metric=metric, unit=other.key.unit):
                value_of = dict(other.points.select("job_id", "value").drop_nulls().iter_rows())
                jobs = (points["job_id"][side] for side in _sides(shift, NEARBY))
                old, new = (np.array([value_of[job] for job in side if job in value_of]) for side in jobs)
                if len(old) and len(new):
                    found.append(Latency(metric, median(old), median(new)))
    return found


def _compare_url(key: SeriesKey, old: Run, new: Run) -> str | None:
    hashes = f"{old.commit}...{new.commit}"
    if not key.repo or old.commit == new.commit or not re.fullmatch(r"[0-9a-f]{7,}\.{3}[0-9a-f]{7,}", hashes):
        return None
    # A job's own page tells which host the repository is on.
    page = re.match(rf"https?://[^/]+/{re.escape(key.repo)}(?=/)", new.url or "", re.IGNORECASE)
    if key.service == "gitlab":
        return f"{page[0]}/-/compare/{hashes}" if page else None
    if key.service in ("github", None):
        return f"{page[0] if page else f'https://github.com/{key.repo}'}/compare/{hashes}"
    return None
