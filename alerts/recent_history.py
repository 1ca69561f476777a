"""One look at a history: the series that ran lately, and what is wrong with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import polars as pl

from ..analysis.gates.check_values import RUNS_TO_FAIL
from ..analysis.run_order import RunOrder, overlap
from ..analysis.stopped_series import Schedule
from ..core.config import GateRule
from ..core.records import Series
from .detection import early_findings, lasting_findings, outages, silences
from .findings import SeriesFinding
from .timelines import Timeline, by_id, timelines_of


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
    judged = sum(len(one.jobs) > RUNS_TO_FAIL for one in recent)
    newest = max(filter(None, (one.times[-1] for one in timelines)), default=None)
    findings = [*lasting, *early, *silences(live, Schedule(lambda: jobs), since)]
    stopped = list(outages(live, since, now))
    return RecentHistory(by_id(timelines), findings, stopped, judged, len(recent) - judged, newest)
