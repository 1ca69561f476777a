"""A baseline against a proposal, series by series."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from ...core.config import Decision, GateRule
from ...core.frames import first_rows, stacked
from ...core.metrics import is_counter, is_explanatory
from ...core.records import POINTS, Series
from ...core.results import Results
from ...core.series_key import SOURCE_FIELDS, SeriesKey
from ...core.summaries import is_member
from ..environment import Difference, differences
from ..explained import is_news
from ..failures import is_failure
from ..variants import SETTINGS
from .compare_suites import Geomean, PassRate, geomeans, pass_rate
from .compare_values import Sides, compare_values
from .judgement import Judgement, worst_first
from .pairing import Pair, most_alike, pair_up
from .policy import Policy
from .rules import concluded, decided, status_of, unjudged


@dataclass(frozen=True, slots=True)
class Absence:
    model: str
    metric: str
    series: SeriesKey
    only_in: Literal["before", "after"]
    status: str | None
    muted: str | None

    @property
    def is_lost(self) -> bool:
        """A failure that is no longer printed is no loss."""
        was_failure = self.metric == "run_status" and is_failure(self.status)
        return self.only_in == "before" and not (self.muted or was_failure)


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
    accuracy: Sequence[Series] = field(default=(), repr=False)  # where --metric leaves it out of `series`

    @classmethod
    def of(cls, name: str, series: Sequence[Series]) -> "ComparedSide":
        return cls(name, stacked([one.rows for one in series], "job_id")["job_id"].n_unique(), series)


@dataclass(frozen=True, slots=True, kw_only=True)
class Turns:
    pairs: int
    false_alarm_rate: float  # for all the series and their means together
    size_pct: float  # `same` rules out a change of this size
    suites: list[Judgement]  # the geometric mean of each metric
    stopped: str | None  # why it ended before every series was settled


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    before: ComparedSide
    after: ComparedSide
    finding: bool  # a series regressed, began to fail or went missing
    results: Results[Judgement]  # worst first
    geomeans: list[Geomean]
    pass_rates: tuple[PassRate, PassRate] | None  # before and after
    absent: list[Absence]
    counters: list[CounterChange]  # those that differ
    environment: list[Difference]
    turns: Turns | None = None  # where the sides were measured for this comparison


def compare_sides(
    before: ComparedSide,
    after: ComparedSide,
    history: Sequence[Series],
    muted: Sequence[Decision] = (),
    *,
    test: Callable[[Sequence[Sides]], list[Judgement]] = compare_values,
    rules: Sequence[GateRule] = (),
) -> Comparison:
    """`history` supplies the noise where the sides have too few runs, and must not hold their runs."""
    old, new = (
        [one for one in side.series if not is_explanatory(one.key.metric)] for side in (before, after)
    )
    pairs, gone = pair_up(new, old, (*SOURCE_FIELDS, *SETTINGS))
    both = [(pair, pair.old) for pair in pairs if pair.old]
    found = most_alike([own.key for _, own in both], [one.key for one in history])
    pasts = [history[found[i]] if i in found else None for i in range(len(both))]
    sides = [
        Sides(unjudged(pair, runs_before=own.rows.height), own, pair.new, past)
        for (pair, own), past in zip(both, pasts, strict=True)
    ]
    tested = zip(test(sides), sides, both, strict=True)
    sides = [_concluded(result, one, pair, rules) for result, one, (pair, _) in tested]
    measured = [one for one in sides if not one.result.summary]
    beside = (*before.series, *before.accuracy, *after.series, *after.accuracy, *history)
    accuracy = [one for one in beside if one.key.metric == "accuracy"]
    results, means = geomeans(measured, accuracy, muted, before.runs + after.runs)
    results += [
        one.result
        for one in sides
        if one.result.summary
        and is_news(one.result, [r for r in results if is_member(one.new.key, r.series)])
    ]
    results = sorted(_with_latency(results), key=worst_first)
    absent = [_absence(one, "before") for one in gone if not one.key.summary] + [
        _absence(pair.new, "after") for pair in pairs if not (pair.old or pair.new.key.summary)
    ]
    passed_before, passed_after = (pass_rate([*side.series, *side.accuracy]) for side in (before, after))
    return Comparison(
        before=before,
        after=after,
        finding=any(r.finding for r in results) or any(one.is_lost for one in absent),
        results=Results(Judgement, results),
        geomeans=means,
        pass_rates=(passed_before, passed_after) if passed_before and passed_after else None,
        absent=absent,
        counters=_counters(before.series, after.series),
        environment=differences(_jobs(before.series), _jobs(after.series)),
    )


def without_blame(found: Comparison) -> Comparison:
    """For two machines or settings, of which neither is the other's regression."""

    def neutral(result: Judgement) -> Judgement:
        if result.verdict in ("regression", "improvement"):
            word = "worse" if result.verdict == "regression" else "better"
            result = replace(result, verdict="changed", note=word)
        elif result.verdict == "suspect":
            result = replace(result, verdict="inconclusive")
        return replace(result, finding=False)

    return replace(found, finding=False, results=Results(Judgement, map(neutral, found.results)))


def _concluded(tested: Judgement, sides: Sides, pair: Pair, rules: Sequence[GateRule]) -> Sides:
    _, old, new, past = sides
    result = concluded(tested, pair, past)
    if result.verdict == "pass":  # of two statuses
        result = replace(result, verdict="same")
    accepted = _accepted_between(old, new, past) if new.accepted else None
    return Sides(decided(result, Policy.of(rules, *new.key.name), new.muted, accepted), old, new, past)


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
    """The first point of each job and command."""
    parts, run = [one.rows for one in side], pl.struct("job_id", "command").hash().alias("run")
    points = first_rows(parts, stacked(parts, "job_id", "command"), run, POINTS.names())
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
    for r in results:
        beside = latencies.get(replace(r.series, unit=None)) if r.metric == "speedup" else None
        yield replace(r, latency_ms=beside) if beside else r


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
