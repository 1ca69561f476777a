"""Reads what happened in a period. The runs before it are read too, since they say what is usual."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

import polars as pl

from ...alerts.detection import early_findings
from ...alerts.timelines import Timeline, timelines_of
from ...analysis.changepoints.events import doublings
from ...analysis.changepoints.search import ChangeFilter, find_changes
from ...analysis.failures import is_failure
from ...analysis.machines import split_by_machine
from ...analysis.run_order import RunOrder
from ...analysis.stopped_series import Schedule, times_of
from ...core.config import GateRule
from ...core.metrics import is_explanatory
from ...core.records import Series
from ...core.selection import Selection
from ...core.summaries import GEOMEAN, UNASKED
from ...reports.period import Headline, Period
from ...store.history import History, NothingFoundError

_RUNS_BEFORE = 5
# Metrics with these words in their names lead, in this order.
_LEADING = (
    "pass_rate",
    "speedup",
    "output_throughput",
    "exact_match",
    "acc",
    "throughput",
    "ttft",
    "latency",
)


def read_period(history: History, selection: Selection, rules: Sequence[GateRule]) -> Period:
    since, order, schedule = selection.since, RunOrder.of(history), Schedule(history.jobs, selection.until)
    assert since
    series = history.series(replace(selection, since=None, summaries=True))
    models = [list(own) for _, own in groupby(series, lambda one: one.key.model)]
    timelines = [one for one in timelines_of(models, order, since, rules) if not one.series.muted]
    recent = [one for one in timelines if one.times[-1] and one.ran_since(since)]
    if not recent:
        raise NothingFoundError(history.why_nothing(selection))
    found = find_changes(models, ChangeFilter(), order=order, schedule=schedule)
    standing = [event for event in found.events if event.kind == "regression" and event.stands]
    began = [event for event in found.events if event.stands and (event.lead.time or since) >= since]
    regressions = [event for event in began if event.kind == "regression"]
    known = {change.series for event in regressions for change in event.own}
    worse = {one.series for one in early_findings(recent, rules) if one.verdict == "regression"}
    measured = [one for one in recent if not one.key.summary]
    runs = pl.concat(one.series.points["job_id", "time"] for one in recent).filter(pl.col("time") >= since)
    new = [one.key for one in measured if one.ran_since(since, 0)]
    first, last, jobs = runs.select(pl.min("time"), last=pl.max("time"), jobs=pl.n_unique("job_id")).row(0)
    return Period(
        first=first,
        last=last,
        jobs=jobs,
        models=len({one.key.model for one in measured}),
        headlines=_most_telling(recent, since),
        regressions=regressions,
        older=len(standing) - len(regressions),
        improvements=sum(event.kind == "improvement" for event in began),
        too_short=found.too_short,
        unconfirmed=[one.key for one in recent if one.id in worse and one.key not in known],
        failing=[one.key for one in measured if is_failure(one.series.points["status"][-1])],
        stopped=[one.key for one in timelines if _stopped_since(one, schedule, since)],
        new=new if len(new) < len(measured) else [],  # in a first week, that is no news
    )


def _stopped_since(one: Timeline, schedule: Schedule, since: datetime) -> bool:
    if one.key.summary or is_explanatory(one.key.metric) or not schedule.has_stopped(one.series):
        return False
    return (schedule.overdue_since(one.series, times_of(one.series)) or 0) / 1e6 >= since.timestamp()


def _most_telling(recent: Sequence[Timeline], since: datetime) -> list[Headline]:
    """The user's summaries first. Then the suites and the models outside them take turns, by their moves."""

    def rank(one: Headline) -> tuple[int, float]:
        words = (n for n, word in enumerate(_LEADING) if word in one.key.metric.lower())
        move = doublings(one.before, one.latest or 0) if one.before else 0
        return next(words, len(_LEADING)), -move

    in_suites = {(one.key.metric, one.key.source) for one in recent if one.key.summary == GEOMEAN}
    alone = (one for one in recent if one.key.summary or (one.key.metric, one.key.source) not in in_suites)
    alone = (one for one in alone if not is_explanatory(one.key.metric))
    turns: Counter[object] = Counter()
    ranked = []
    for one in sorted((row for own in alone for row in _headlines(own.series, since)), key=rank):
        turns[one.key.model] += 1
        ranked.append((one.key.summary in (None, *UNASKED), turns[one.key.model], one))
    return [one for *_, one in sorted(ranked, key=lambda item: item[:2])]


def _headlines(series: Series, since: datetime) -> Iterator[Headline]:
    numbers = series.points.drop_nulls("value")
    machines = split_by_machine(numbers, numbers["value"].to_numpy())
    parts: list[tuple[str | None, pl.DataFrame]] = [(m.describe(), numbers[m.positions]) for m in machines]
    for machine, points in parts or [(None, series.points)]:
        latest = points.row(-1, named=True)
        if numbers.height and latest["time"] and latest["time"] >= since:
            before = points.filter(pl.col("time") < since).select(pl.col("value").tail(_RUNS_BEFORE).median())
            note = latest["status"] or (latest["text"] if series.key.summary else None)
            yield Headline(series.key, machine, before.item(), latest["value"], note)
