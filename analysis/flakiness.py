"""How much a series varies for no lasting reason."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..records import Series, SeriesKey
from .changepoints.shifts import Shift, measure_shifts
from .fitting import MIN_POINTS_FOR_NOISE, Fit, fit, readings
from .verdicts import NOISY_PCT, Verdict, verdict_of_statuses, verdict_of_values

MIN_UPSET_SERIES = 4
UPSET_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Flakiness:
    """Shares run from 0 to 1. A series of numbers passes or fails only against a threshold."""

    noise_pct: float | None  # one robust deviation, with shifts taken out
    outlier_rate: float | None
    fail_rate: float | None
    flip_rate: float | None  # the share of neighbouring runs in which one passed and one failed
    split_commits: int | None  # commits that both passed and failed


@dataclass(frozen=True, slots=True, eq=False)
class Assessment:
    """What every judgement of a series starts from, so that it is segmented once."""

    points: pl.DataFrame  # those with a number; for a series of statuses, all
    values: np.ndarray  # for statuses, 1 for a pass and 0 for a failure
    shifts: list[Shift]
    fit: Fit | None  # None for statuses
    passed: np.ndarray | None
    verdict: Verdict
    flakiness: Flakiness


@dataclass(frozen=True, slots=True)
class FlakySeries:
    model: str
    metric: str
    label: str  # what tells this series from the model's others of this metric
    n: int
    verdict: Verdict
    flakiness: Flakiness
    series: SeriesKey
    outlier_jobs: Sequence[str] = ()


def assess(series: Series, threshold: float | None = None) -> Assessment:
    points, values, of_statuses = readings(series.points)
    shifts = measure_shifts(values)
    if of_statuses:
        passes = values > 0
        fail_rate, flip_rate, split = _outcomes(points, passes)
        stray = int((passes[1:] != passes[:-1]).sum()) - len(shifts)
        verdict = verdict_of_statuses(len(values), shifts, stray, split)
        return Assessment(
            points, values, shifts, None, passes, verdict, Flakiness(None, None, fail_rate, flip_rate, split)
        )
    fitted = fit(values, shifts)
    passed = None
    if threshold is not None:
        passed = values >= threshold if is_floor(series, values, threshold) else values <= threshold
    outcomes = (None, None, None) if passed is None else _outcomes(points, passed)
    outlier_rate = float(fitted.outliers.mean()) if len(values) >= MIN_POINTS_FOR_NOISE else None
    flakiness = Flakiness(fitted.noise_pct, outlier_rate, *outcomes)
    return Assessment(points, values, shifts, fitted, passed, verdict_of_values(fitted, shifts), flakiness)


def is_floor(series: Series, values: np.ndarray, threshold: float) -> bool:
    """Without a direction, a threshold under most of the values is a floor."""
    return series.direction == "higher" if series.direction else bool(threshold <= np.median(values))


def flakiness_of(series: Series, label: str) -> FlakySeries:
    found = assess(series)
    jobs = found.points["job_id"].gather(found.fit.outliers.nonzero()[0]).to_list() if found.fit else []
    return FlakySeries(
        *series.key[:2], label, len(found.values), found.verdict, found.flakiness, series.key, jobs
    )


def upsetting_jobs(ranked: Sequence[FlakySeries]) -> list[tuple[str, int]]:
    """Jobs that are outliers in many series at once, each with how many: the job was odd, not the series."""
    upset = Counter(job for series in ranked for job in series.outlier_jobs)
    many = max(MIN_UPSET_SERIES, UPSET_SHARE * len(ranked))
    return [(job, n) for job, n in upset.most_common() if n >= many]


def flakiest_first(series: FlakySeries) -> tuple[float, ...]:
    """A sort key: checks that flip, then numbers by their noise, with the unjudged last."""
    measured, flaky = series.flakiness, series.verdict in ("noisy", "bimodal")
    flips = measured.flip_rate or 0
    return (
        series.verdict == "insufficient",
        not measured.split_commits,
        -flips * flaky,
        not flaky and (measured.noise_pct or 0) <= NOISY_PCT,
        -(measured.noise_pct or 0),
        -flips,
    )


def _outcomes(points: pl.DataFrame, passed: np.ndarray) -> tuple[float, float | None, int]:
    seen = defaultdict(set)
    if passed.any() and not passed.all():
        for commit, outcome in zip(points["commit"].to_list(), passed.tolist(), strict=True):
            seen[commit].add(outcome)
    split = sum(len(outcomes) > 1 for commit, outcomes in seen.items() if commit)
    flip_rate = float((passed[1:] != passed[:-1]).mean()) if len(passed) > 1 else None
    return float((~passed).mean()), flip_rate, split
