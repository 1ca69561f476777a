"""Everything that is said about one series: distribution, verdict, changes and suspicious points."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from ..core.metrics import METRICS, Direction, is_explanatory
from ..core.records import Series
from ..core.series_key import SeriesKey
from .causes import Factor, factors
from .changepoints.changes import Change, describe_failures, describe_shifts
from .changepoints.search import SeriesChanges
from .environment import context_of
from .fitting import Mode, measured_levels, values_of
from .flakiness import Assessment, Flakiness, is_floor
from .row_statistics import by_length, dots
from .verdicts import MIN_POINTS_FOR_VERDICT, Verdict

PERCENTILES = {f"p{p}": p for p in (1, 5, 25, 50, 75, 95, 99)}
# A factor worth naming shows in so many runs, and reading every run's packages is slow.
_FACTOR_RUNS = 300


@dataclass(frozen=True, slots=True, kw_only=True)
class Suspicious:
    """A point far from the level around it, or one that fails."""

    job_id: str
    value: float | None
    status: str | None
    index: int
    time: datetime | None
    commit: str | None
    url: str | None
    level: float | None
    deviations: float | None  # infinite where the other points do not vary
    fails: bool
    command: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesStats:
    """The figures of the distribution are None for a series of statuses."""

    model: str
    metric: str
    unit: str | None
    direction: Direction | None
    n: int
    min: float | None
    max: float | None
    mean: float | None
    std: float | None  # the sample's, over all points
    percentiles: dict[str, float | None]
    verdict: Verdict
    flakiness: Flakiness
    threshold: float | None
    threshold_side: Literal["floor", "ceiling"] | None
    statuses: dict[str, int]  # for a series of numbers, what jobs printed in place of one
    runs_without_value: int  # of a series of numbers; `n` does not count them
    latest_status: str | None  # of the newest run, which may have no value
    modes: list[Mode]
    factors: list[Factor]
    changes: list[Change]
    failures: list[Change]  # where a series of numbers began or ceased to fail; positions count all runs
    suspicious: list[Suspicious]  # the worst first
    muted: str | None
    series: SeriesKey
    summary: str | None = None  # its kind, if the series is computed from others
    detail: Assessment = field(repr=False, compare=False)  # each point with its level and noise, for charts


class Subject(NamedTuple):
    series: Series
    assessed: Assessment
    threshold: float | None
    command_for: Callable[[str], str]  # gives the command that re-runs a job
    siblings: Sequence[Series] = ()  # the model's other series
    search: SeriesChanges | None = None  # its part of `search_batch`, where that was run


def describe_all(subjects: Sequence[Subject]) -> list[SeriesStats]:
    figures: dict[int, list[float | None]] = {}
    for rows, values in by_length([one.assessed.rows.array(values_of) for one in subjects]):
        figures |= zip(rows.tolist(), _distributions(values), strict=True)
    return [_describe(one, figures[i]) for i, one in enumerate(subjects)]


def _describe(subject: Subject, figures: list[float | None]) -> SeriesStats:
    series, found, threshold, command_for, siblings, search = subject
    values, fit, n = found.values, found.fit, len(found.values)
    side: Literal["floor", "ceiling"] | None = None
    if fit and threshold is not None:
        side = "floor" if is_floor(series, values, threshold) else "ceiling"
    mean, std, low, *quantiles, high = figures if fit else [None] * len(figures)
    if search:
        changes = [change for change in search.changes if not (fit and change.of_statuses)]
        failures = [change for change in search.changes if fit and change.of_statuses]
    else:
        changes = describe_shifts(series, found.shifts, siblings=siblings)
        failures = describe_failures(series)
    statuses = series.rows.stated("status")
    return SeriesStats(
        model=series.key.model,
        metric=series.key.metric,
        unit=series.key.unit,
        direction=series.direction,
        n=n,
        min=low,
        max=high,
        mean=mean,
        std=std,
        percentiles=dict(zip(PERCENTILES, quantiles, strict=True)),
        verdict=found.verdict,
        flakiness=found.flakiness,
        threshold=threshold if side else None,
        threshold_side=side,
        statuses=dict(Counter(statuses).most_common()) if statuses else {},
        runs_without_value=series.rows.height - n,
        latest_status=series.rows.item("status", -1),
        modes=fit.modes if fit else [],
        factors=_factors(found),
        changes=changes,
        failures=failures,
        suspicious=_suspicious(series, found, command_for),
        muted=series.muted,
        series=series.key,
        summary=series.key.summary_kind,
        detail=found,
    )


def _factors(found: Assessment) -> list[Factor]:
    n = len(found.values)
    if not found.fit or n < MIN_POINTS_FOR_VERDICT:
        return []
    fields, first = context_of(found.rows[-_FACTOR_RUNS:]), max(n - _FACTOR_RUNS, 0)
    named = factors(fields, found.fit.levelled[first:])
    if not found.shifts:
        return named
    # The groups' medians were moved to the present level, which some of them may never have run at.
    for at, factor in enumerate(named):
        own = np.array([None] * first + fields[factor.field], dtype=object)
        members = [own == (group.value or "") for group in factor.groups]
        _, medians = measured_levels(found.values, members, found.shifts)
        groups = (replace(g, median=m) for g, m in zip(factor.groups, medians, strict=True))
        named[at] = replace(factor, groups=list(groups))
    return named


def _distributions(values: np.ndarray) -> list[list[float | None]]:
    """Each row's mean, deviation, least, each of PERCENTILES and most."""
    ordered, n = np.sort(values), values.shape[1]
    places = np.array([0, *PERCENTILES.values(), 100]) / 100 * (n - 1)
    below, above = (ordered[:, at.astype(int)] for at in (np.floor(places), np.ceil(places)))
    with np.errstate(over="ignore", invalid="ignore"):
        away = ordered - (means := ordered.mean(axis=1, keepdims=True))
        deviations = np.sqrt(dots(away, away) / (n - 1)) if n > 1 else np.full(len(values), None)
        return np.column_stack([means, deviations, below + places % 1 * (above - below)]).tolist()  # type: ignore[no-any-return]


def most_informative_first(series: Series) -> tuple[int, bool, int]:
    """A sort key: speedup, then the other known metrics, then a user's own, then compiler counters."""
    metric, known = series.key.metric, list(METRICS)
    rank = known.index(metric) if metric in METRICS else len(known)
    return rank, is_explanatory(metric), -series.rows.height


def _suspicious(series: Series, found: Assessment, command_for: Callable[[str], str]) -> list[Suspicious]:
    fit, item = found.fit, found.rows.item
    fails = np.zeros(len(found.values), dtype=bool) if found.passed is None else ~found.passed
    if not len(positions := (fails | fit.outliers if fit else fails).nonzero()[0][::-1]):
        return []
    if fit:
        away = fit.deviations[positions]
        good = away > 0 if series.direction == "higher" else (away < 0) & (series.direction == "lower")
        positions = positions[np.lexsort((-np.abs(away), good, ~fails[positions]))]
    return [
        Suspicious(
            **{name: item(name, at) for name in ("job_id", "value", "status", "time", "commit", "url")},
            index=at,
            level=float(fit.level[at]) if fit else None,
            deviations=float(fit.deviations[at]) if fit else None,
            fails=bool(fails[at]),
            command=command_for(item("job_id", at)),
        )
        for at in positions.tolist()
    ]
