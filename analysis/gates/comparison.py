"""A baseline against a proposal, series by series."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean
from typing import Literal

import numpy as np
import polars as pl

from ...core.metrics import is_counter
from ...core.records import Series
from ...core.results import Results
from ...core.series_key import SOURCE_FIELDS, SeriesKey
from ...core.units import dimension_of, factor
from ..environment import Difference, differences
from ..failures import is_failure, passes_of
from ..variants import SETTINGS
from .compare_values import Sides, compare_values
from .judgement import Judgement, worst_first
from .pairing import Pair, most_alike, pair_up
from .policy import Policy
from .rules import concluded, decided, status_of, unjudged


@dataclass(frozen=True, slots=True)
class Geomean:
    metric: str
    n: int  # the series that both sides have, but for muted ones and a few with other settings
    before: float
    after: float
    change_pct: float
    interval_pct: tuple[float, float] | None  # as wide as if all series moved together
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Absence:
    model: str
    metric: str
    series: SeriesKey
    only_in: Literal["before", "after"]
    status: str | None
    muted: str | None


@dataclass(frozen=True, slots=True)
class CounterChange:
    model: str | None
    counter: str
    before: float
    after: float


@dataclass(frozen=True, slots=True)
class ComparedSide:
    name: str
    runs: int
    series: Sequence[Series] = field(repr=False)

    @classmethod
    def of(cls, name: str, series: Sequence[Series]) -> "ComparedSide":
        return cls(name, pl.concat(one.points["job_id"] for one in series).n_unique(), series)


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    before: ComparedSide
    after: ComparedSide
    finding: bool  # a series regressed, began to fail or went missing
    results: Results[Judgement]  # worst first
    geomeans: list[Geomean]
    absent: list[Absence]
    counters: list[CounterChange]  # those that differ
    environment: list[Difference]


def compare_sides(before: ComparedSide, after: ComparedSide, history: Sequence[Series]) -> Comparison:
    """`history` supplies the noise where the sides have too few runs, and must not hold their runs."""
    old, new = ([one for one in side.series if not is_counter(one.key.metric)] for side in (before, after))
    pairs, gone = pair_up(new, old, (*SOURCE_FIELDS, *SETTINGS))
    both = [(pair, pair.old) for pair in pairs if pair.old]
    found = most_alike([own.key for _, own in both], [one.key for one in history])
    sides = [
        Sides(
            replace(unjudged(pair), runs_before=own.points.height),
            own,
            pair.new,
            history[found[i]] if i in found else None,
        )
        for i, (pair, own) in enumerate(both)
    ]
    tested = zip(compare_values(sides), sides, strict=True)
    results = sorted(_with_latency([_concluded(*one) for one in tested]), key=worst_first)
    absent = [_absence(one, "before") for one in gone] + [
        _absence(pair.new, "after") for pair in pairs if not pair.old
    ]
    # A failure that is no longer printed is no loss.
    lost = (
        a.only_in == "before" and not (a.muted or (a.metric == "run_status" and is_failure(a.status)))
        for a in absent
    )
    return Comparison(
        before=before,
        after=after,
        finding=any(r.finding for r in results) or any(lost),
        results=Results(Judgement, results),
        geomeans=_geomeans(results),
        absent=absent,
        counters=_counters(before.series, after.series),
        environment=differences(_jobs(before.series), _jobs(after.series)),
    )


def _concluded(tested: Judgement, sides: Sides) -> Judgement:
    _, old, new, past = sides
    result = concluded(tested, Pair(new, old), (~passes_of(past.points)).tolist() if past else ())
    if result.verdict == "pass":  # of two statuses
        result = replace(result, verdict="same")
    return decided(result, Policy(), new.muted, _accepted_between(old, new, past) if new.accepted else None)


def _accepted_between(old: Series, new: Series, past: Series | None) -> str | None:
    """The reason for an accepted change that came after the first run before, and by the last run after."""
    columns = "job_id", "commit"
    runs = [*old.points.select(columns).rows()[1:], *new.points.select(columns).rows()]
    first, last = old.points["time"][0], new.points["time"][-1]
    if past and first and last:
        runs += past.points.filter(pl.col("time").is_between(first, last)).select(columns).rows()
    earliest = old.points.select(columns).row(0)
    since = (change for change in new.accepted if not change.begins_at(*earliest))
    return next((change.reason for change in since if any(change.begins_at(*run) for run in runs)), None)


def _jobs(side: Sequence[Series]) -> pl.DataFrame:
    points = pl.concat(one.points for one in side).unique(
        ["job_id", "command"], keep="first", maintain_order=True
    )
    return points.sort("time", maintain_order=True)


def _absence(one: Series, side: Literal["before", "after"]) -> Absence:
    return Absence(one.key.model, one.key.metric, one.key, side, status_of(one), one.muted)


def _with_latency(results: Sequence[Judgement]) -> Iterator[Judgement]:
    """A speedup also falls when its baseline gets faster, so the time itself goes beside it."""
    latencies = {
        replace(r.series, metric="speedup", unit=None): (r.before, r.after)
        for r in results
        if r.metric == "latency_ms" and r.before is not None and r.after is not None
    }
    return (replace(r, latency_ms=latencies.get(replace(r.series, unit=None))) for r in results)


def _geomeans(results: Sequence[Judgement]) -> list[Geomean]:
    shared = defaultdict(list)
    units: dict[tuple[str, str | None], str | None] = {}
    # A few series that were paired across settings would distort the mean of those that are the same.
    unswitched = {r.metric for r in results if not r.variant_change}
    for r in (r for r in results if not (r.variant_change and r.metric in unswitched)):
        if r.before and r.after and min(r.before, r.after) > 0 and r.verdict != "muted":
            name = r.metric, dimension_of(r.series.unit)
            scale = factor(r.series.unit, units.setdefault(name, r.series.unit)) or 1
            margin = (
                math.log((1 + r.interval_pct[1] / 100) * r.before / r.after) if r.interval_pct else math.nan
            )
            shared[name].append((scale * r.before, scale * r.after, margin))
    found = []
    for name, rows in shared.items():
        befores, afters, margins = np.array(rows).T
        before, after = geometric_mean(befores), geometric_mean(afters)
        ratio, spread = after / before, math.exp(margins.mean())
        interval = None if math.isnan(spread) else (100 * (ratio / spread - 1), 100 * (ratio * spread - 1))
        found.append(Geomean(name[0], len(rows), before, after, 100 * (ratio - 1), interval, units[name]))
    return found


def _counters(before: Sequence[Series], after: Sequence[Series]) -> list[CounterChange]:
    """A pass that never fired is not printed, so it counts as 0 for a model that has other counters."""
    old, new = (
        {
            one.key.name: float(np.median(one.points["value"]))
            for one in side
            if is_counter(one.key.metric) and not one.muted
        }
        for side in (before, after)
    )
    counted = {model for model, _ in old} & {model for model, _ in new}
    found = (
        CounterChange(name[0] or None, name[1].partition(".")[2], old.get(name, 0), new.get(name, 0))
        for name in sorted(old | new)
        if name[0] in counted
    )
    return sorted((c for c in found if c.before != c.after), key=lambda c: -abs(c.after - c.before))
