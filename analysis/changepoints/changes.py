"""Lasting shifts as a user reads them: how large, at which commits, and what else differs there."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ...core.metrics import Direction
from ...core.records import Series
from ...core.series_key import SeriesKey
from ..environment import Difference
from ..failures import is_failure, passes_of, shifts_in_passes
from ..fitting import readings
from ..levels import median
from ..run_order import RunRef
from .other_causes import NEARBY, environment_at, sides_of, switch_at
from .shifts import Shape, Shift

Kind = Literal["regression", "improvement", "change", "switch"]

# A ratio is shown beside the times that it is made of.
PARTS_OF = {"speedup": ("eager_latency_ms", "latency_ms")}
_WIDEST_LOG_MARGIN = 20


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
    machine: str | None = None  # as "gpu=A100", where it is a change in the runs on that machine alone
    index: int
    kind: Kind  # "change" where nobody said which way is better; "switch" where the settings changed too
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
    failure: str | None = None  # the status, such as OOM, where runs began or ceased to fail
    differences: list[Difference]
    cause: str | None  # runner, gpu or another field of the machine, where the data shows that it is
    same_runners: bool  # runners that ran on both sides show the change
    latencies: list[Latency]
    accepted: str | None  # the user's reason
    muted: str | None
    series: SeriesKey
    summary: str | None = None  # its kind, if the series is computed from others
    members: int = field(default=1, repr=False)  # of a summary
    of_statuses: bool = field(repr=False)
    runs: list[RunRef] = field(repr=False)  # from the last surely before it to the first surely after it
    likeliest: int = field(repr=False)  # which of `runs` is the likeliest first after it

    @property
    def first_moved(self) -> int:
        """As `likeliest`, but for a drift it is the start of the ramp."""
        return 1 if self.shape == "drift" else self.likeliest


def kind_of(rise: float, direction: Direction | None) -> Kind:
    if direction is None:
        return "change"
    return "improvement" if (rise > 0) == (direction == "higher") else "regression"


def describe_shifts(
    series: Series,
    shifts: list[Shift],
    label: str = "",
    siblings: Sequence[Series] = (),
    values: np.ndarray | None = None,
) -> list[Change]:
    """`siblings` are the model's other series, which may hold the latencies behind a ratio.

    `values` are those that were searched, if they are not the series' own.
    """
    if not shifts:
        return []
    points, own, of_statuses = readings(series.points)
    searched = _Searched(replace(series, points=points), own if values is None else values, of_statuses)
    return [_describe(searched, shift, shifts[-1], label, siblings) for shift in shifts]


def describe_failures(series: Series, label: str = "") -> list[Change]:
    """Where a series of numbers began or ceased to fail. Positions count all its points."""
    passed = passes_of(series.points)
    if passed.all() or not series.points["value"].count():
        return []
    searched, shifts = _Searched(series, passed.astype(float), True), shifts_in_passes(passed)
    return [_describe(searched, shift, shifts[-1], label, ()) for shift in shifts]


class _Searched(NamedTuple):
    series: Series
    values: np.ndarray  # one for each of its points
    of_statuses: bool


def _describe(
    searched: _Searched, shift: Shift, newest: Shift, label: str, siblings: Sequence[Series]
) -> Change:
    series, values, of_statuses = searched
    key, points, drift = series.key, series.points, shift.shape == "drift"
    around = points.slice(shift.earliest - 1, shift.latest - shift.earliest + 2)
    runs = list(map(RunRef, *(around[name].to_list() for name in RunRef._fields)))
    last_before, first_after = runs[shift.index - shift.earliest : shift.index - shift.earliest + 2]
    reached = runs[-1] if drift else first_after
    before, after = shift.before, shift.after
    if of_statuses:
        before, after = (float(values[side].mean()) for side in sides_of(shift, len(values)))
    size, interval = (100 * (after - before), None) if of_statuses else _size(shift, values)
    differences, cause, same_runners = environment_at(points, values, shift)
    kind = kind_of(after - before, "higher" if of_statuses else series.direction)
    if switch := switch_at(points, values, shift):
        differences.insert(0, switch)
        # A model that crashes under its new settings is still broken.
        kind = kind if of_statuses else "switch"
    return Change(
        model=key.model,
        metric=key.metric,
        label=label,
        index=shift.index,
        kind=kind,
        shape=shift.shape,
        change_pct=size,
        interval_pct=interval,
        before=before,
        after=after,
        n_before=shift.index - shift.start,
        n_after=shift.stop - shift.index,
        index_range=(shift.earliest, shift.latest),
        commit_before=last_before.commit,
        commit_after=reached.commit,
        commit_range=(runs[0].commit, runs[-1].commit),
        compare_url=compare_url(key, runs[0], runs[-1]),
        job_before=last_before.job_id,
        job_after=reached.job_id,
        time=first_after.time,
        reverted=shift is not newest and _undone(shift, newest),
        failure=_commonest_failure(points, shift) if of_statuses else None,
        differences=differences,
        cause=cause,
        same_runners=same_runners,
        latencies=[] if of_statuses else _latencies(key, points, shift, siblings),
        accepted=_accepted(series, runs[1:]),
        muted=series.muted,
        series=key,
        summary=key.summary_kind,
        members=points["members"][shift.index] if key.summary else 1,
        of_statuses=of_statuses,
        runs=runs,
        likeliest=len(runs) - 1 if drift else shift.index - shift.earliest + 1,
    )


def _size(shift: Shift, values: np.ndarray) -> tuple[float | None, tuple[float, float] | None]:
    """In percent, with its interval."""
    if not shift.before:
        return None, None
    size = 100 * (shift.after - shift.before) / abs(shift.before)
    if shift.log_margin is not None:
        ratio, spread = shift.after / shift.before, math.exp(min(shift.log_margin, _WIDEST_LOG_MARGIN))
        return size, (100 * (ratio / spread - 1), 100 * (ratio * spread - 1))
    margin = 100 * shift.margin / abs(shift.before)
    return size, (max(size - margin, -100 if values.min() >= 0 else -math.inf), size + margin)


def _commonest_failure(points: pl.DataFrame, shift: Shift) -> str | None:
    statuses = points["status"][shift.start : shift.stop].to_list()
    cut = shift.index - shift.start
    failing_side = statuses[cut:] if shift.after < shift.before else statuses[:cut]
    return next((status for status, _ in Counter(filter(is_failure, failing_side)).most_common(1)), None)


def _accepted(series: Series, runs: list[RunRef]) -> str | None:
    """The position can move as points arrive, so an acceptance may name any run that could be the first."""
    named = (c for c in series.accepted if any(c.begins_at(run.job_id, run.commit) for run in runs))
    return next((acceptance.reason for acceptance in named), None)


def _undone(shift: Shift, newest: Shift) -> bool:
    return abs(newest.after - shift.before) < abs(shift.after - shift.before) / 4


def _latencies(
    key: SeriesKey, points: pl.DataFrame, shift: Shift, siblings: Sequence[Series]
) -> list[Latency]:
    found = []
    for metric in PARTS_OF.get(key.metric, ()):
        for other in siblings:
            if other.key == replace(key, metric=metric, unit=other.key.unit):
                value_of = dict(other.points.select("job_id", "value").drop_nulls().iter_rows())
                jobs = (points["job_id"][side] for side in sides_of(shift, NEARBY))
                old, new = (np.array([value_of[job] for job in side if job in value_of]) for side in jobs)
                if len(old) and len(new):
                    found.append(Latency(metric, median(old), median(new)))
    return found


def compare_url(key: SeriesKey, old: RunRef, new: RunRef) -> str | None:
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
