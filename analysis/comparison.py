"""A baseline against a proposal, series by series."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from ..metrics import Direction, is_counter, is_passing
from ..records import SOURCE_FIELDS, VARIANT_FIELDS, Series, SeriesKey
from .baseline import ENOUGH_RUNS, begins_at, least_noise, noise_of, recent_baseline, worse_sign
from .distributions import t_isf
from .environment import Difference, differences
from .levels import Level, margin
from .pairing import describe_switch, pair_up

# The chance that any series of a comparison gets a verdict from noise alone.
_FALSE_ALARM_RATE = 0.05
# With no measure of noise, a difference is given a name only from this size up.
UNMEASURED_PCT = 5.0
_RUNS_FOR_OWN_NOISE = 5
_RUNS_FOR_ANY_NOISE = 4

# Worst first.
Verdict = Literal[
    "failing", "regression", "changed", "fixed", "improvement", "accepted", "muted", "inconclusive", "same"
]
FINDINGS: tuple[Verdict, ...] = ("failing", "regression")


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesComparison:
    """One series on both sides. A side's value is the mean of its runs, less the top and bottom fifth."""

    model: str
    metric: str
    series: SeriesKey
    direction: Direction | None
    before: float | None = None
    after: float | None = None
    status_before: str | None = None
    status_after: str | None = None
    runs_before: int
    runs_after: int
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None  # 95%
    noise: Literal["runs", "history", "unknown"] | None = None  # what the interval rests on
    verdict: Verdict = "inconclusive"
    latency_ms: tuple[float, float] | None = None  # before and after, beside a speedup
    variant_change: str | None = None
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Geomean:
    metric: str
    n: int  # the series that both sides have, muted ones aside
    before: float
    after: float
    change_pct: float
    interval_pct: tuple[float, float] | None  # as wide as if all series moved together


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
class Side:
    name: str
    runs: int
    series: Sequence[Series] = field(repr=False)

    @classmethod
    def of(cls, name: str, series: Sequence[Series]) -> "Side":
        return cls(name, pl.concat(one.points["job_id"] for one in series).n_unique(), series)


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    before: Side
    after: Side
    finding: bool  # a series regressed, began to fail or went missing
    results: list[SeriesComparison]  # worst first
    geomeans: list[Geomean]
    absent: list[Absence]
    counters: list[CounterChange]  # those that differ
    environment: list[Difference]


def compare_sides(before: Side, after: Side, history: Sequence[Series]) -> Comparison:
    """`history` supplies the noise where the sides have too few runs, and must not hold their runs."""
    old, new = ([one for one in side.series if not is_counter(one.key.metric)] for side in (before, after))
    old_keys = [one.key for one in old]
    pairs = pair_up([one.key for one in new], old_keys, (*SOURCE_FIELDS, *VARIANT_FIELDS))
    pasts = pair_up(old_keys, [one.key for one in history], ())
    tests = sum(new[i].points["value"].count() > 0 for i in pairs)
    results = [
        _compare(old[j], new[i], history[pasts[j]] if j in pasts else None, _FALSE_ALARM_RATE / max(tests, 1))
        for i, j in sorted(pairs.items())
    ]
    paired = set(pairs.values())
    absent = [_absence(one, "before") for j, one in enumerate(old) if j not in paired]
    absent += [_absence(one, "after") for i, one in enumerate(new) if i not in pairs]
    results = sorted(
        _with_latency(results), key=lambda r: (get_args(Verdict).index(r.verdict), -abs(r.change_pct or 0))
    )
    lost = (a.only_in == "before" and not a.muted and a.metric != "run_status" for a in absent)
    return Comparison(
        before=before,
        after=after,
        finding=any(r.verdict in FINDINGS for r in results) or any(lost),
        results=results,
        geomeans=_geomeans(results),
        absent=absent,
        counters=_counters(before.series, after.series),
        environment=differences(_jobs(before.series), _jobs(after.series)),
    )


def _jobs(side: Sequence[Series]) -> pl.DataFrame:
    points = pl.concat(one.points for one in side).unique(
        ["job_id", "command"], keep="first", maintain_order=True
    )
    return points.sort("time", maintain_order=True)


def _absence(one: Series, side: Literal["before", "after"]) -> Absence:
    return Absence(one.key.model, one.key.metric, one.key, side, _status(one), one.muted)


def _failures(one: Series) -> list[str]:
    return [status for status in one.points["status"].drop_nulls() if not is_passing(status)]


def _status(one: Series) -> str | None:
    """The side's last failure, else its last status."""
    statuses = _failures(one) or one.points["status"].drop_nulls().to_list()
    return statuses[-1] if statuses else None


def _compare(old: Series, new: Series, past: Series | None, rate: float) -> SeriesComparison:
    result = SeriesComparison(
        model=new.key.model,
        metric=new.key.metric,
        series=new.key,
        direction=new.direction,
        status_before=_status(old),
        status_after=_status(new),
        runs_before=old.points.height,
        runs_after=new.points.height,
        variant_change=describe_switch(old.key, new.key),
    )
    a, b = (one.points["value"].drop_nulls().to_numpy() for one in (old, new))
    result = _of_values(result, a, b, past, rate) if len(a) and len(b) else _of_statuses(result, old, new)
    if new.muted:
        return replace(result, verdict="muted", note=new.muted)
    if result.verdict in FINDINGS and (reason := _accepted_between(old, new, past)):
        return replace(result, verdict="accepted", note=reason)
    return result


def _accepted_between(old: Series, new: Series, past: Series | None) -> str | None:
    """The reason for an accepted change that came after the first run before, and by the last run after."""
    columns = "job_id", "commit"
    runs = [*old.points.select(columns).rows()[1:], *new.points.select(columns).rows()]
    first, last = old.points["time"][0], new.points["time"][-1]
    if past and first and last:
        runs += past.points.filter(pl.col("time").is_between(first, last)).select(columns).rows()
    earliest = old.points.select(columns).row(0)
    since = (change for change in new.accepted if not begins_at(change, *earliest))
    return next((change.reason for change in since if any(begins_at(change, *run) for run in runs)), None)


def _of_statuses(result: SeriesComparison, old: Series, new: Series) -> SeriesComparison:
    failed = [len(_failures(one)) for one in (old, new)]
    runs = result.runs_before, result.runs_after
    shares = failed[0] / runs[0], failed[1] / runs[1]
    verdict: Verdict = "inconclusive"
    if shares[0] == shares[1]:
        verdict = "same"
    elif shares[0] == 0 and shares[1] >= 0.5:
        verdict = "failing"
    elif shares[1] == 0 and shares[0] >= 0.5:
        verdict = "fixed"
    counted = f"failed {failed[0]} of {runs[0]} runs, then {failed[1]} of {runs[1]}"
    return replace(result, verdict=verdict, note=counted if max(runs) > 1 and any(failed) else None)


def _of_values(
    result: SeriesComparison, a: np.ndarray, b: np.ndarray, past: Series | None, rate: float
) -> SeriesComparison:
    old, new = Level.of(a, 0, len(a)), Level.of(b, 0, len(b))
    shift = new.mean - old.mean
    change = 100 * shift / abs(old.mean) if old.mean else None
    result = replace(result, before=old.mean, after=new.mean, change_pct=change, noise="unknown")
    if doubt := _doubt(a, b, old, new, past):
        clear = abs(shift) > doubt.margin * t_isf(rate / 2, doubt.df) / t_isf(0.025, doubt.df)
        result = replace(result, noise=doubt.source)
        if change is not None:
            half = 100 * doubt.margin / abs(old.mean)
            result = replace(result, interval_pct=(change - half, change + half))
    else:
        clear = change is None or abs(change) >= UNMEASURED_PCT
    if not shift:
        return replace(result, verdict="same", change_pct=0.0)
    if not clear:
        return result
    if result.direction is None:
        return replace(result, verdict="changed")
    return replace(
        result, verdict="regression" if worse_sign(result.direction) * shift > 0 else "improvement"
    )


class _Doubt(NamedTuple):
    margin: float  # half the 95% interval of the difference
    df: int
    source: Literal["runs", "history"]


def _doubt(a: np.ndarray, b: np.ndarray, old: Level, new: Level, past: Series | None) -> _Doubt | None:
    least = least_noise(old.mean)
    weight = math.sqrt(1 / len(a) + 1 / len(b))
    fewer, more = sorted((len(a), len(b)))
    if fewer >= _RUNS_FOR_OWN_NOISE:
        # The trimmed means keep three fifths of the runs.
        return _Doubt(max(margin(old, new), 2 * least * weight), round(0.6 * (fewer + more)) - 1, "runs")
    source: Literal["runs", "history"] = "runs"
    if past and more < ENOUGH_RUNS <= past.points["value"].count():
        baseline = recent_baseline(past)
        noise, source = noise_of(baseline), "history"
        deviation, df = noise.deviation * (abs(old.mean / baseline.level) if baseline.level else 1), noise.df
    elif fewer + more >= _RUNS_FOR_ANY_NOISE:
        # A few runs cannot show their own noise, so the sides share one.
        df = fewer + more - 2
        deviation = math.sqrt((len(a) * a.var() + len(b) * b.var()) / df)
    else:
        return None
    # Noise grows with the level.
    growth = max(abs(new.mean / old.mean), 1) if old.mean else 1
    return _Doubt(t_isf(0.025, df) * max(deviation, least) * weight * math.sqrt(growth), df, source)


def _with_latency(results: Sequence[SeriesComparison]) -> Iterator[SeriesComparison]:
    """A speedup also falls when its baseline gets faster, so the time itself goes beside it."""
    latencies = {
        r.series._replace(metric="speedup", unit=None): (r.before, r.after)
        for r in results
        if r.metric == "latency_ms" and r.before is not None and r.after is not None
    }
    return (replace(r, latency_ms=latencies.get(r.series._replace(unit=None))) for r in results)


def _geomeans(results: Sequence[SeriesComparison]) -> list[Geomean]:
    shared = defaultdict(list)
    for r in results:
        if r.before and r.after and min(r.before, r.after) > 0 and r.verdict != "muted":
            low, high = r.interval_pct or (math.nan, math.nan)
            shared[r.metric, r.series.unit].append((r.before, r.after, 100 + low, 100 + high))
    found = []
    for (metric, _), rows in sorted(shared.items(), key=lambda item: item[0][0]):
        before, after, low, high = np.exp(np.log(np.maximum(rows, 1e-300)).mean(axis=0)).tolist()
        interval = None if math.isnan(low) else (low - 100, high - 100)
        found.append(Geomean(metric, len(rows), before, after, 100 * (after / before - 1), interval))
    return found


def _counters(before: Sequence[Series], after: Sequence[Series]) -> list[CounterChange]:
    """A pass that never fired is not printed, so it counts as 0 for a model that has other counters."""
    old, new = (
        {
            one.key[:2]: float(np.median(one.points["value"]))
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
