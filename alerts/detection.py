"""Finds the trouble in recent runs: change points, runs too new to be one, and series gone silent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

import numpy as np
import polars as pl

from ..analysis.changepoints.changes import Change, kind_of
from ..analysis.changepoints.events import ranges_of
from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ..analysis.changepoints.search import search_batch
from ..analysis.explained import is_explained
from ..analysis.failures import is_failure, ran_together
from ..analysis.gates.check import check_runs
from ..analysis.gates.check_values import RUNS_TO_FAIL
from ..analysis.gates.judgement import Judgement
from ..analysis.gates.prior_runs import BaselineChoice
from ..analysis.run_order import RunOrder, RunRef, overlap
from ..analysis.stopped_series import Schedule, longest_usual_pause, times_of
from ..analysis.workloads import FAR_LESS_WORK
from ..core.config import GateRule
from ..core.frames import Stretch, stacked
from ..core.metrics import is_explanatory
from ..core.records import Job, JobResults, Series
from .findings import SeriesFinding
from .timelines import Timeline, by_id, timelines_of

# How often the gate may fail any of a pass's newest runs when all are healthy.
_FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True)
class RecentHistory:
    timelines: dict[str, Timeline]  # of every series, by id
    findings: list[SeriesFinding]
    outages: list[list[SeriesFinding]]  # one list for each repository whose CI has stopped
    judged: int  # series with recent runs, and enough runs to judge
    too_short: int
    newest: datetime | None  # the time of the newest result


def look_at(
    series: Sequence[Series],
    jobs: pl.DataFrame,
    order: RunOrder,
    since: datetime,
    now: datetime,
    rules: Sequence[GateRule] = (),
) -> RecentHistory:
    """`series` are in the order of their models. `jobs` are JOBS, oldest first."""
    models = (list(of_model) for _, of_model in groupby(series, lambda one: one.key.model))
    timelines = list(timelines_of(models, order, since, rules))
    live = [one for one in timelines if one.series.muted is None]
    recent = [one for one in live if one.ran_since(since)]
    lasting = list(lasting_findings(recent))
    ranges: dict[str, list[tuple[float, float]]] = {}
    for one in lasting:
        ranges.setdefault(one.series, []).append(one.possible)
    early = [
        one
        for one in early_findings(recent, rules)
        if not any(overlap(one.possible, other) for other in ranges.get(one.series, ()))
    ]
    recent = [one for one in recent if not one.key.summary]
    judged = sum(one.series.rows.height > RUNS_TO_FAIL for one in recent)
    newest = max(filter(None, (one.series.rows.item("time", -1) for one in timelines)), default=None)
    findings = [*lasting, *early, *silences(live, Schedule(lambda: jobs), since)]
    stopped = list(outages(live, since, now))
    return RecentHistory(by_id(timelines), findings, stopped, judged, len(recent) - judged, newest)


def lasting_findings(timelines: Sequence[Timeline]) -> Iterator[SeriesFinding]:
    """Change points for the worse that have not been undone, also where the workload explains them."""
    searched = [one for one in timelines if one.series.rows.height > MIN_AT_END]
    found = search_batch([one.labelled for one in searched], lambda key: True)
    changes = [change for one in found.values() for change in one.changes]
    for one in searched:
        for change in found[one.series].changes:
            if is_explained(change, changes, one.order):
                continue
            by_workload = change.cause == "workload" and _is_worse(one, change.after - change.before)
            if (change.kind == "regression" or by_workload) and not change.reverted:
                finding = _of_change(one, change)
                if finding.change_pct is None or abs(finding.change_pct) >= (one.min_change or 0):
                    yield finding


def _is_worse(timeline: Timeline, rise: float) -> bool:
    return kind_of(rise, timeline.series.direction) == "regression"


def _of_change(timeline: Timeline, change: Change) -> SeriesFinding:
    likely, possible = ranges_of(change, timeline.order)
    cut_short = change.failure == FAR_LESS_WORK
    return SeriesFinding(
        series=timeline.id,
        verdict="failing" if change.of_statuses or cut_short else "regression",
        lasting=True,
        job=change.runs[change.first_moved].job_id,
        likely=likely,
        possible=possible,
        before=1 if cut_short else change.before,
        after=0 if cut_short else change.after,
    )


def early_findings(timelines: Sequence[Timeline], rules: Sequence[GateRule]) -> Iterator[SeriesFinding]:
    """What `check` fails in each series' newest two runs together, or else in its newest alone."""
    found: set[str] = set()
    for runs in range(MIN_AT_END - 1, 0, -1):
        jobs = defaultdict(list)
        for one in timelines:
            if one.id not in found and _can_judge(one, runs):
                jobs[one.key.source, *(_job_name(one, at) for at in range(-runs, 0))].append(one)
        total = sum(map(len, jobs.values()))
        for together in jobs.values():
            for finding in _gate(together, runs, _FALSE_ALARM_RATE * len(together) / total, rules):
                found.add(finding.series)
                yield finding


def _job_name(timeline: Timeline, at: int) -> str:
    return RunRef(timeline.jobs[at], None, timeline.series.rows.item("time", at)).name


def _can_judge(timeline: Timeline, runs: int) -> bool:
    rows = timeline.series.rows
    if rows.height < RUNS_TO_FAIL + runs and (rows.height <= runs or not is_failure(rows.item("status", -1))):
        return False
    # A difference across a switch of settings is no regression.
    return len(set(rows[-runs - 1 :].stated("variant"))) <= 1


def _gate(
    together: list[Timeline], runs: int, rate: float, rules: Sequence[GateRule]
) -> Iterator[SeriesFinding]:
    """For series whose newest runs are the same jobs."""
    ids, new, past = together[0].jobs[-runs:], [], []
    for one in together:
        rows = one.series.rows[-runs:]
        if one.jobs[-runs:] != ids:
            rows = Stretch.of(rows.frame.with_columns(job_id=pl.Series(ids)))
        new.append(replace(one.series, points=rows))
        past.append(replace(one.series, points=one.series.rows[:-runs]))
    jobs = [JobResults(Job(job_id=job_id), []) for job_id in ids]
    timelines = {one.key: one for one in together}
    for result in check_runs(jobs, new, past, rate, BaselineChoice(blames_later_runs=True), rules):
        if timeline := timelines.get(result.series):
            explained = result.verdict == "switched" and _is_worse(timeline, result.change_pct or 0)
            if result.verdict in ("regression", "failing") or explained:
                yield _of_result(timeline, result, runs)


def _of_result(timeline: Timeline, result: Judgement, runs: int) -> SeriesFinding:
    first, failed = len(timeline.jobs) - runs, result.verdict == "failing"
    span = timeline.span(first - 1, first)
    finding = SeriesFinding(
        series=timeline.id,
        verdict="failing" if failed else "regression",
        lasting=False,
        job=timeline.jobs[first],
        likely=span,
        possible=span,
        before=1 if failed else result.baseline or 0,
        after=0 if failed else float(np.median(result.values)),
    )
    # The baseline's own newest runs may be bad already.
    start = first
    while not failed and start > 1 and finding.share_of_step(timeline.values[start - 1]) > 1 / 2:
        start -= 1
    possible = timeline.span(start - 1, first)
    return replace(
        finding, job=timeline.jobs[start], likely=timeline.span(start - 1, start), possible=possible
    )


def silences(timelines: Sequence[Timeline], schedule: Schedule, since: datetime) -> Iterator[SeriesFinding]:
    """The series that have become overdue since then. A benchmark that fails is reported as failing."""
    for one, times in _regular(timelines):
        due = schedule.overdue_since(one.series, times)
        if due is not None and due / 1e6 >= since.timestamp() and not _benchmark_is_failing(one):
            yield _silence(one, times[-1], due)


def outages(timelines: Sequence[Timeline], since: datetime, now: datetime) -> Iterator[list[SeriesFinding]]:
    """For each repository from which no results come any more, a silence of each series that was in use."""
    of_repo = defaultdict(list)
    for one in timelines:
        of_repo[one.key.repo].append(one)
    newest = _latest(timelines) if timelines else 0
    for series in of_repo.values():
        if any(one.series.rows.item("time", -1) is None for one in series):  # such a run may be new
            continue
        last = int(_latest(series) * 1e6)
        pauses = [(one, times[-1], longest_usual_pause(times)) for one, times in _regular(series)]
        in_use = {one: pause for one, own_last, pause in pauses if own_last + pause >= last}
        if not in_use:
            continue
        due = last + min(in_use.values())
        # An old outage is still news, unless another repository has taken over since.
        if min(since.timestamp(), newest) <= due / 1e6 < now.timestamp():
            yield [_silence(one, last, due) for one in in_use]


def _latest(timelines: Sequence[Timeline]) -> float:
    """In seconds, when the last of their runs began."""
    times = stacked([one.series.rows for one in timelines], "time")
    return float(times.select(pl.max("time").dt.epoch().fill_null(0)).item() / 1_000_000)


def _regular(timelines: Sequence[Timeline]) -> Iterator[tuple[Timeline, np.ndarray]]:
    """The series that have run often enough to be expected again, with their times in microseconds."""
    for one in timelines:
        rows, key = one.series.rows, one.key
        if key.summary:
            continue  # it stops only when its members do
        if rows.height >= MIN_POINTS and key.metric != "run_status" and not is_explanatory(key.metric):
            times = times_of(one.series)
            if len(times) >= MIN_POINTS:
                yield one, times


def _silence(timeline: Timeline, last_run: int, due: int) -> SeriesFinding:
    span = last_run / 1e6, due / 1e6
    return SeriesFinding(
        series=timeline.id,
        verdict="missing",
        lasting=True,
        job=timeline.jobs[-1],
        likely=span,
        possible=span,
        before=1,
        after=0,
    )


def _benchmark_is_failing(timeline: Timeline) -> bool:
    failing = (one for one in timeline.labelled.siblings if is_failure(one.rows.item("status", -1)))
    return any(ran_together(one.key, timeline.key) for one in failing)
