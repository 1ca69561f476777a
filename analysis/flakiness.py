"""How much a series varies for no lasting reason."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..core.frames import Stretch
from ..core.records import Series
from ..core.series_key import SeriesKey
from .changepoints.job_noise import Observed, Searched, search_together
from .changepoints.shifts import Shift, fitted_level
from .failures import has_failed, passes_of, shifts_in_passes, with_implied_passes
from .fitting import MIN_POINTS_FOR_NOISE, Fit, fit_all, readings_of, robust_deviations
from .row_statistics import map_rows
from .series_batches import Wanted, in_batches
from .stopped_series import Schedule
from .verdicts import (
    NOISY_PCT,
    Verdict,
    has_collapsed,
    verdict_of_failures,
    verdict_of_statuses,
    verdict_of_values,
)

# A job is an outlier if it is one in this many series, and in this share of them.
MIN_OUTLIER_SERIES = 4
OUTLIER_JOB_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Flakiness:
    """Shares run from 0 to 1. Numbers fail against a threshold, or else by a status in their place."""

    noise_pct: float | None  # one robust deviation, with shifts taken out
    outlier_rate: float | None
    fail_rate: float | None
    flip_rate: float | None  # the share of neighbouring runs in which one passed and one failed
    split_commits: int | None  # commits that both passed and failed
    own_noise_pct: float | None = None  # without the noise that it shares with its jobs, where there is such


@dataclass(frozen=True, slots=True, eq=False)
class Assessment:
    """What every judgement of a series starts from, so that it is segmented once."""

    rows: Stretch  # those with a number; for a series of statuses, all
    values: np.ndarray  # for statuses, 1 for a pass and 0 for a failure
    shifts: list[Shift]
    fit: Fit | None  # None for statuses
    passed: np.ndarray | None
    verdict: Verdict
    flakiness: Flakiness

    @property
    def points(self) -> pl.DataFrame:
        return self.rows.frame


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
    return assess_all([series], [threshold])[0]


def assess_all(
    series: Sequence[Series],
    thresholds: Sequence[float | None] = (),
    searches: Sequence[Searched | None] = (),
    schedule: Schedule | None = None,
    search: Callable[[Sequence[Observed]], list[Searched]] = search_together,
) -> list[Assessment]:
    """`searches` gives each series' search for shifts, where one was made already."""
    found: dict[int, Assessment] = {}
    numeric = {}
    for i, one in enumerate(series):
        points, values, of_statuses = readings_of(one.rows)
        if of_statuses:
            found[i] = _of_statuses(points, values)
        else:
            numeric[i] = Observed(points, values, one.direction)
    made = {i: one for i, one in enumerate(searches) if one}
    fresh = iter(search([one for i, one in numeric.items() if i not in made]))
    searched = [made.get(i) or next(fresh) for i in numeric]
    fits = fit_all([one.values for one in numeric.values()], [one.shifts for one in searched])
    for i, shifted, fitted, own in zip(numeric, searched, fits, _own_noise_pcts(searched), strict=True):
        found[i] = _of_values(
            series[i], numeric[i], shifted.shifts, fitted, own, thresholds[i] if thresholds else None
        )
    for i, one in enumerate(series):
        if schedule and found[i].verdict == "stable" and schedule.has_stopped(one):
            found[i] = replace(found[i], verdict="stopped")
    return [found[i] for i in range(len(series))]


def _of_statuses(points: Stretch, values: np.ndarray) -> Assessment:
    passes = values > 0
    shifts, outcomes = shifts_in_passes(passes), _outcomes(points, passes)
    verdict = verdict_of_statuses(passes, shifts, outcomes[2])
    return Assessment(points, values, shifts, None, passes, verdict, Flakiness(None, None, *outcomes))


def _of_values(
    series: Series,
    observed: Observed,
    shifts: list[Shift],
    fitted: Fit,
    own_noise_pct: float | None,
    threshold: float | None,
) -> Assessment:
    points, values, _ = observed
    outcomes: tuple[float | None, float | None, int | None] = None, None, None
    verdict, passed = verdict_of_values(fitted, shifts), None
    if verdict == "stable" and has_collapsed(values, fitted, series.direction):
        verdict = "failing"
    if has_failed(series.rows):
        outcomes = _outcomes(series.rows, ran := passes_of(series.rows))
        verdict = verdict_of_failures(ran, shifts_in_passes(ran), outcomes[2]) or verdict
    if threshold is not None:
        passed = values >= threshold if is_floor(series, values, threshold) else values <= threshold
        outcomes = _outcomes(points, passed)
    rate = np.count_nonzero(fitted.outliers) / len(values) if len(values) >= MIN_POINTS_FOR_NOISE else None
    flakiness = Flakiness(fitted.noise_pct, rate, *outcomes, own_noise_pct)
    return Assessment(points, values, shifts, fitted, passed, verdict, flakiness)


def _own_noise_pcts(searched: Sequence[Searched]) -> list[float | None]:
    residuals = [one.values / fitted_level(one.values, one.shifts) - 1 for one in searched if one.adjusted]
    found = iter(map_rows(lambda rows: (100 * robust_deviations(rows)).tolist(), residuals))
    return [next(found) if one.adjusted else None for one in searched]


def is_floor(series: Series, values: np.ndarray, threshold: float) -> bool:
    """Without a direction, a threshold under most of the values is a floor."""
    return series.direction == "higher" if series.direction else bool(threshold <= np.median(values))


def rank_by_flakiness(
    models: Iterable[list[Series]], wanted: Wanted, schedule: Schedule
) -> tuple[list[FlakySeries], int]:
    """The wanted series, the flakiest first, and how many were left out as muted."""
    ranked, muted = [], 0
    for batch in in_batches(map(with_implied_passes, models)):
        assessed = assess_all([one.series for one in batch], schedule=schedule)
        for (series, label, _), found in zip(batch, assessed, strict=True):
            if not wanted(series.key):
                continue
            if series.muted is None:
                ranked.append(_summary(series, label, found))
            else:
                muted += 1
    return sorted(ranked, key=flakiest_first), muted


def _summary(series: Series, label: str, found: Assessment) -> FlakySeries:
    outliers = found.fit.outliers.nonzero()[0].tolist() if found.fit else []
    jobs = [found.rows.item("job_id", at) for at in outliers]
    runs = len(found.values) if found.flakiness.fail_rate is None else series.rows.height
    return FlakySeries(*series.key.name, label, runs, found.verdict, found.flakiness, series.key, jobs)


def outlier_jobs(ranked: Sequence[FlakySeries]) -> list[tuple[str, int]]:
    """Jobs that are outliers in many series at once, each with how many: the job was odd, not the series."""
    seen = Counter(job for series in ranked for job in series.outlier_jobs)
    many = max(MIN_OUTLIER_SERIES, OUTLIER_JOB_SHARE * len(ranked))
    return [(job, n) for job, n in seen.most_common() if n >= many]


def flakiest_first(series: FlakySeries) -> tuple[float, ...]:
    """A sort key: series that flip between pass and fail, then numbers by their own noise."""
    measured, flaky = series.flakiness, series.verdict in ("noisy", "bimodal", "flaky")
    flips, noise = measured.flip_rate or 0, measured.own_noise_pct or measured.noise_pct or 0
    return (
        series.verdict == "insufficient",
        not measured.split_commits,
        -flips * flaky,
        series.verdict != "failing",
        series.verdict != "stopped",
        not flaky and noise <= NOISY_PCT,
        -noise,
        -flips,
    )


def _outcomes(points: Stretch, passed: np.ndarray) -> tuple[float, float | None, int]:
    seen = defaultdict(set)
    if passed.any() and not passed.all():
        for commit, outcome in zip(points.values("commit"), passed.tolist(), strict=True):
            seen[commit].add(outcome)
    split = sum(len(outcomes) > 1 for commit, outcomes in seen.items() if commit)
    flip_rate = float((passed[1:] != passed[:-1]).mean()) if len(passed) > 1 else None
    return float((~passed).mean()), flip_rate, split
