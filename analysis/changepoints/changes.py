"""Lasting shifts as a user reads them: how large, at which commits, and what else differs there."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from ...core.frames import Stretch
from ...core.metrics import Direction
from ...core.records import VLLM_REPO, VLLM_RUNNER_REPO, Series
from ...core.series_key import SeriesKey
from ..causes import machine_cause
from ..environment import Difference, context_of, differences_at, machines_of
from ..failures import has_failed, is_failure, passes_of, shifts_in_passes
from ..fitting import has_number, readings_of
from ..levels import median
from ..run_order import RunRef, SameCode
from ..workloads import FAR_LESS_WORK, as_difference, by_job, workload_change
from .rank_test import MIN_INSIDE
from .shifts import Shape, Shift

Kind = Literal["regression", "improvement", "change", "switch"]

# A ratio is shown beside the times that it is made of.
PARTS_OF = {"speedup": ("eager_latency_ms", "latency_ms")}
_WIDEST_LOG_MARGIN = 20
# Environments are compared over this many runs on each side, and a runner is judged on twice as many.
_NEARBY = 20
# A change is undone once a later level keeps less than this share of it.
_LEFT_WHEN_UNDONE = 1 / 4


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
    kind: Kind  # "change" where nobody said which way is better; "switch" of settings or of workload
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
    stopped: bool = False  # its series has since stopped reporting
    restates: str | None = None  # the metric whose change, in the same event, is the same fact
    failure: str | None = None  # a status, such as OOM, where runs began or ceased to fail; or far less work
    differences: list[Difference]
    cause: str | None  # workload, or a field of the machine such as gpu, where the data shows that it is
    same_code: SameCode | None = None  # commit_range holds no change of code
    same_runners: bool  # runners that ran on both sides show the change
    latencies: list[Latency]
    accepted: str | None  # the user's reason
    muted: str | None
    series: SeriesKey
    summary: str | None = None  # its kind, if the series is computed from others
    members: int = field(default=1, repr=False)  # of a summary
    of_statuses: bool = field(repr=False)
    is_recovery: bool = field(repr=False)  # an improvement that only undoes the regression before it
    runs: list[RunRef] = field(repr=False)  # from the last surely before it to the first surely after it
    likeliest: int = field(repr=False)  # which of `runs` is the likeliest first after it

    @property
    def stands(self) -> bool:
        return not (self.reverted or self.stopped or self.is_recovery)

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
    """`siblings` are the model's other series, which may hold the work, or the latencies behind a ratio.

    `values` are those that were searched, if they are not the series' own.
    """
    if not shifts:
        return []
    points, own, of_statuses = readings_of(series.rows)
    searched = _Searched(replace(series, points=points), own if values is None else values, of_statuses)
    return [_describe(searched, shifts, at, label, siblings) for at in range(len(shifts))]


def describe_failures(series: Series, label: str = "") -> list[Change]:
    """Where a series of numbers began or ceased to fail. Positions count all its points."""
    if not (has_failed(series.rows) and series.rows.array(has_number).any()):
        return []
    passed = passes_of(series.rows)
    searched, shifts = _Searched(series, passed.astype(float), True), shifts_in_passes(passed)
    return [_describe(searched, shifts, at, label, ()) for at in range(len(shifts))]


class _Searched(NamedTuple):
    series: Series
    values: np.ndarray  # one for each of its points
    of_statuses: bool


def _describe(
    searched: _Searched, shifts: list[Shift], at: int, label: str, siblings: Sequence[Series]
) -> Change:
    (series, values, of_statuses), shift = searched, shifts[at]
    key, points, drift = series.key, series.rows, shift.shape == "drift"
    runs = list(map(RunRef, *map(points[shift.earliest - 1 : shift.latest + 1].values, RunRef._fields)))
    last_before, first_after = runs[shift.index - shift.earliest : shift.index - shift.earliest + 2]
    reached = runs[-1] if drift else first_after
    before, after = shift.before, shift.after
    if of_statuses:
        before, after = (float(values[side].mean()) for side in _sides_of(shift, len(values)))
    size, interval = (100 * (after - before), None) if of_statuses else _size(shift, values)
    differences, cause, same_runners = _environment_at(points, values, shift)
    kind = kind_of(after - before, "higher" if of_statuses else series.direction)
    failure = _commonest_failure(points, shift) if of_statuses else None
    if switch := _switch_at(points, values, shift):
        differences.insert(0, switch)
        # A model that crashes under its new settings is still broken.
        kind = kind if of_statuses else "switch"
    elif not of_statuses and (work := workload_change(series, siblings, *_surely_on_sides(shift))):
        differences.insert(0, as_difference(work))
        if work.is_far_less:
            kind, failure = "regression", FAR_LESS_WORK
        elif size is not None and work.explains(size):
            kind, cause = "switch", "workload"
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
        reverted=any(_share_left(shift, later) < _LEFT_WHEN_UNDONE for later in shifts[at + 1 :]),
        failure=failure,
        differences=differences,
        cause=cause,
        same_runners=same_runners,
        latencies=[] if of_statuses else _latencies(key, points, shift, siblings),
        accepted=_accepted(series, runs[1:]),
        muted=series.muted,
        series=key,
        summary=key.summary_kind,
        members=points.item("members", shift.index) if key.summary else 1,
        of_statuses=of_statuses,
        is_recovery=kind == "improvement"
        and at > 0
        and abs(_share_left(shifts[at - 1], shift)) < _LEFT_WHEN_UNDONE,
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


def _commonest_failure(points: Stretch, shift: Shift) -> str | None:
    side = slice(shift.index, shift.stop) if shift.after < shift.before else slice(shift.start, shift.index)
    failures = Counter(filter(is_failure, points[side].stated("status")))
    return max(failures, key=failures.__getitem__, default=None)


def _accepted(series: Series, runs: list[RunRef]) -> str | None:
    """The position can move as points arrive, so an acceptance may name any run that could be the first."""
    named = (c for c in series.accepted if any(c.begins_at(run.job_id, run.commit) for run in runs))
    return next((acceptance.reason for acceptance in named), None)


def _share_left(shift: Shift, later: Shift) -> float:
    return (later.after - shift.before) / (shift.after - shift.before or 1)


def _sides_of(shift: Shift, most: int) -> tuple[slice, slice]:
    """The points just before and just after; for a drift, its two ends."""
    old, new = shift.index, shift.index
    if shift.shape == "drift":
        quarter = (shift.latest - shift.index) // 4
        old, new = shift.index + quarter, shift.latest - quarter
    return slice(max(shift.start, old - most), old), slice(new, min(shift.stop, new + most))


def _surely_on_sides(shift: Shift) -> tuple[slice, slice]:
    """The points before and after it, without those that could lie on either side."""
    before, after = _sides_of(shift, _NEARBY)
    old, new = (shift.earliest, shift.latest) if shift.shape == "step" else (before.stop, after.start)
    return slice(shift.start, old), slice(new, shift.stop)


def _environment_at(
    points: Stretch, values: np.ndarray, shift: Shift
) -> tuple[list[Difference], str | None, bool]:
    """What differs, the machine field that is the cause, and whether the same runners show the shift."""
    before, after = _sides_of(shift, _NEARBY)
    near, (old, new) = context_of(points[before.start : after.stop]), _surely_on_sides(shift)
    found = differences_at(near, max(old.stop - before.start, 0), new.start - before.start)
    if not near:
        return found, None, False
    start, stop = max(before.stop - 2 * _NEARBY, 0), after.start + 2 * _NEARBY
    sides = (slice(side.start - start, side.stop - start) for side in (before, after))
    return found, *machine_cause(machines_of(points[start:stop]), values[start:stop].tolist(), *sides)


def _switch_at(points: Stretch, values: np.ndarray, shift: Shift) -> Difference | None:
    """The settings that were switched at this shift, in a series that joins several variants."""
    if not (variants := points.stated("variant")):
        return None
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


def _latencies(key: SeriesKey, points: Stretch, shift: Shift, siblings: Sequence[Series]) -> list[Latency]:
    found = []
    for metric in PARTS_OF.get(key.metric, ()):
        for other in siblings:
            if other.key.metric == metric and other.key == replace(key, metric=metric, unit=other.key.unit):
                value_of = by_job(other)
                jobs = (points[side].values("job_id") for side in _sides_of(shift, _NEARBY))
                old, new = (np.array([value_of[job] for job in side if job in value_of]) for side in jobs)
                if len(old) and len(new):
                    found.append(Latency(metric, median(old), median(new)))
    return found


def compare_url(key: SeriesKey, old: RunRef, new: RunRef) -> str | None:
    hashes = f"{old.commit}...{new.commit}"
    if not key.repo or old.commit == new.commit or not re.fullmatch(r"[0-9a-f]{7,}\.{3}[0-9a-f]{7,}", hashes):
        return None
    if key.repo == VLLM_RUNNER_REPO and "vLLM" in (key.test_config or ""):
        return f"https://github.com/{VLLM_REPO}/compare/{hashes}"
    # A job's own page tells which host the repository is on.
    page = re.match(rf"https?://[^/]+/{re.escape(key.repo)}(?=/)", new.url or "", re.IGNORECASE)
    if key.service == "gitlab":
        return f"{page[0]}/-/compare/{hashes}" if page else None
    if key.service in ("github", None):
        return f"{page[0] if page else f'https://github.com/{key.repo}'}/compare/{hashes}"
    return None
