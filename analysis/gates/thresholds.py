"""Advice on where to put a fixed gate, and how gates would have fared."""

import math
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from ...metrics import Direction
from ...records import Series, SeriesKey
from ..changepoints.shifts import Shift, measure_shifts
from ..fitting import LARGEST, numbers
from .baseline import (
    ENOUGH_RUNS,
    Baseline,
    accepted_positions,
    baseline_of,
    least_noise,
    noise_of,
    worse_sign,
)
from .caveats import noisy_machine_field
from .tails import is_observable, rate_at_most, upper_bound

# A regression counts as caught when this share of its runs fail the gate.
POWER = 0.9
_NEWEST_RUNS = 1000
# With fewer runs the tail rests on too few gaps, and Student's bound backs it up.
_RUNS_FOR_A_TAIL = 20
_RUNS_TO_END_A_DRIFT = 20
_BACKTEST_WARM_UP = 10
_BACKTEST_RUNS = 100
_BACKTEST_STRIDE = 5
# A gate is sound from where it fails this many times the rate asked, to where it needs a regression
# this many times the advised gate's.
_TOO_TIGHT = 2
_TOO_LOOSE = 1.5


@dataclass(frozen=True, slots=True)
class PastRun:
    job_id: str
    time: datetime | None
    commit: str | None
    url: str | None
    value: float


@dataclass(frozen=True, slots=True)
class BacktestFailure:
    run: PastRun
    threshold: float  # as advised from the runs before it
    lasting: bool  # it came with a lasting shift, so it was no false alarm


@dataclass(frozen=True, slots=True)
class CurrentGate:
    threshold: float
    verdict: Literal["sound", "too-tight", "too-loose", "stale", "insufficient"]
    failures: int  # among the runs of the current regime
    detectable_pct: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Advice:
    """A run fails when it is strictly beyond the threshold, which is None where `note` says why."""

    model: str
    metric: str
    series: SeriesKey
    direction: Direction | None
    kind: Literal["floor", "ceiling"] | None = None
    threshold: float | None = None
    false_alarm_rate: float  # as asked: the average over the histories that the benchmark could have given
    false_alarm_rate_at_most: float | None = None  # for this very gate, with 95% confidence
    extrapolated: bool = True
    detectable_pct: float | None = None
    median: float
    n: int  # runs in the current regime
    earlier_runs: int  # runs before it
    drifting: bool = False  # the regime is only the newest part of a drift, so the gate will go stale
    backtest_runs: int = 0
    backtest_failures: int = 0
    backtest: tuple[BacktestFailure, ...] = ()
    current: CurrentGate | None = None
    muted: str | None
    note: str | None = None
    runs: tuple[PastRun, ...]


def advise(series: Series, rate: float, current: float | None = None) -> Advice:
    """Needs a series with at least one value."""
    points = series.points.drop_nulls("value").tail(_NEWEST_RUNS)
    values, accepted = numbers(points), accepted_positions(series, points)
    baseline = baseline_of(values, accepted)
    runs = _runs(points)
    known = Advice(
        model=series.key.model,
        metric=series.key.metric,
        series=series.key,
        direction=series.direction,
        false_alarm_rate=rate,
        median=baseline.level,
        n=baseline.runs,
        earlier_runs=baseline.start,
        muted=series.muted,
        runs=runs[baseline.start :],
    )
    if series.direction is None:
        hint = "Give it a direction under [metrics] in logscan.toml."
        return replace(known, note=f"Nothing says which way is better for {series.key.metric}. {hint}")
    if len(baseline.sample) < 2:
        return replace(known, note="One run says nothing about noise. Fetch or import more.")
    if abs(values[largest := int(np.abs(values).argmax())]) == LARGEST:
        culprit = f"Job {runs[largest].job_id} has a value too large to be a measurement."
        return replace(known, note=f"{culprit} List it under [[excluded]] in logscan.toml.")

    rule = _rule_for(series.key, series.direction, values, rate)
    threshold = rule.threshold(baseline)
    drift = _ongoing_drift(values, accepted)
    caveats = (
        _drift_caveat(rule, drift),
        _caveat(rule, baseline, known.runs),
        _machine_caveat(points, baseline),
    )
    tested, failures = _backtest(rule, values, accepted)
    return replace(
        known,
        kind="ceiling" if rule.worse > 0 else "floor",
        threshold=threshold,
        false_alarm_rate_at_most=rate_at_most(rule.failures(baseline.own, threshold), baseline.runs),
        drifting=drift is not None,
        extrapolated=baseline.borrows or not is_observable(rate, baseline.runs),
        detectable_pct=rule.detectable_pct(baseline, threshold),
        backtest_runs=tested,
        backtest_failures=len(failures),
        backtest=tuple(BacktestFailure(runs[at], gate, lasting) for at, gate, lasting in failures),
        current=None if current is None else _judge(rule, baseline, current),
        note=" ".join(filter(None, caveats)) or None,
    )


def advised_gate(series: Series, rate: float) -> tuple[float, int] | None:
    """The threshold of `advise` and its number of runs, without the backtest that takes most of the time."""
    points = series.points.drop_nulls("value").tail(_NEWEST_RUNS)
    values = numbers(points)
    if series.direction is None or len(values) < 2 or np.abs(values).max() == LARGEST:
        return None
    baseline = baseline_of(values, accepted_positions(series, points))
    if len(baseline.sample) < 2:
        return None
    return _rule_for(series.key, series.direction, values, rate).threshold(baseline), baseline.runs


def _rule_for(key: SeriesKey, direction: Direction, values: np.ndarray, rate: float) -> "_Rule":
    return _Rule(worse_sign(direction), rate, whole=key.unit == "count" and not np.any(values % 1))


def _runs(points: pl.DataFrame) -> tuple[PastRun, ...]:
    return tuple(PastRun(*row) for row in points.select(f.name for f in fields(PastRun)).iter_rows())


@dataclass(frozen=True, slots=True)
class _Rule:
    worse: int
    rate: float
    whole: bool  # a count

    def threshold(self, baseline: Baseline) -> float:
        sample = baseline.sample
        bound = upper_bound(self.worse * sample, self.rate)
        thin = len(sample) < _RUNS_FOR_A_TAIL and not is_observable(self.rate, len(sample))
        if thin or baseline.borrows or np.ptp(sample) == 0:
            noise = noise_of(baseline)
            bound = max(bound, self.worse * noise.centre + noise.reach(self.rate))
        if self.whole:
            bound = math.floor(bound)
        else:
            # Round outward, to a number that can be typed and that costs under 1% of the margin.
            margin = abs(bound - self.worse * baseline.level) or least_noise(baseline.level)
            digits = 2 - math.floor(math.log10(margin))
            bound = round(math.ceil(round(bound * 10**digits, 6)) / 10**digits, digits)
        return max(0.0, self.worse * float(bound)) if sample.min() >= 0 else self.worse * float(bound)

    def failures(self, values: np.ndarray | float, threshold: float) -> int:
        return int(np.sum(self.worse * values > self.worse * threshold))

    def needed(self, baseline: Baseline, threshold: float) -> float:
        """The worsening that takes even a lucky run past the gate."""
        first_failing = math.floor(self.worse * threshold) + 1 if self.whole else self.worse * threshold
        return max(first_failing - self._lucky(baseline), 0.0)

    def detectable_pct(self, baseline: Baseline, threshold: float) -> float | None:
        lucky = abs(self._lucky(baseline))
        return 100 * self.needed(baseline, threshold) / lucky if lucky else None

    def _lucky(self, baseline: Baseline) -> float:
        return float(np.quantile(self.worse * baseline.sample, 1 - POWER))


def _backtest(
    rule: _Rule, values: np.ndarray, accepted: list[int]
) -> tuple[int, list[tuple[int, float, bool]]]:
    """How many runs were tested, and each failure's position, its gate, and whether it marked a shift."""
    first = max(_BACKTEST_WARM_UP, len(values) - _BACKTEST_RUNS)
    failures, gate, stale = [], 0.0, True
    for at in range(first, len(values)):
        if stale or at % _BACKTEST_STRIDE == 0:
            gate = rule.threshold(baseline_of(values[:at], accepted))
        failed = at not in accepted and rule.failures(values[at], gate) > 0
        stale = failed or at in accepted
        if failed:
            following = float(np.median(values[at : at + _BACKTEST_STRIDE]))
            lasting = at + 2 < len(values) and rule.failures(following, gate) > 0
            failures.append((at, gate, lasting))
    return max(len(values) - first, 0), failures


def _judge(rule: _Rule, baseline: Baseline, current: float) -> CurrentGate:
    failures = rule.failures(baseline.own, current)
    detectable = rule.detectable_pct(baseline, current)
    gate = partial(CurrentGate, current, failures=failures, detectable_pct=detectable)
    if len(baseline.sample) < ENOUGH_RUNS:
        return gate("insufficient")
    if failures > baseline.runs / 2:
        return gate("stale")
    tightest = replace(rule, rate=min(_TOO_TIGHT * rule.rate, 0.5)).threshold(baseline)
    if rule.failures(tightest, current):
        return gate("too-tight")
    needed, advised = (rule.needed(baseline, at) for at in (current, rule.threshold(baseline)))
    return gate("too-loose" if needed > _TOO_LOOSE * advised else "sound")


def _ongoing_drift(values: np.ndarray, accepted: list[int]) -> Shift | None:
    """The newest change since the last accepted one, if it is a drift that has not plainly ended."""
    values = values[max(accepted, default=0) :]
    shifts = measure_shifts(values)
    if shifts and shifts[-1].shape == "drift" and len(values) - shifts[-1].latest <= _RUNS_TO_END_A_DRIFT:
        return shifts[-1]
    return None


def _drift_caveat(rule: _Rule, drift: Shift | None) -> str | None:
    if drift is None:
        return None
    worsening = rule.worse * (drift.after - drift.before) > 0
    fate = "fail far more often than stated" if worsening else "catch less than stated"
    return (
        f"The series has drifted from {drift.before:.4g} to {drift.after:.4g} over "
        f"{drift.latest - drift.index + 1} runs. If that goes on, this gate will soon {fate}."
    )


def _machine_caveat(points: pl.DataFrame, baseline: Baseline) -> str | None:
    field = noisy_machine_field(points, baseline)
    return (
        field and f"The {field} makes much of the noise: --where {field}=... gives a tighter gate for each."
    )


def _caveat(rule: _Rule, baseline: Baseline, runs: tuple[PastRun, ...]) -> str | None:
    if baseline.borrows:
        return "The current regime is short, so its noise is borrowed from the runs before it."
    if np.ptp(baseline.sample) == 0 and not rule.whole:
        return (
            "Every run printed the same value. If rounding hides the noise, one step of the last digit fails."
        )
    usual = noise_of(baseline).usual
    calm = rule.threshold(replace(baseline, sample=baseline.sample[usual], runs=int(usual.sum())))
    wild = [
        run.job_id for run, ok in zip(runs, usual, strict=True) if not ok and rule.failures(run.value, calm)
    ]
    if not wild or rule.worse * (rule.threshold(baseline) - calm) <= abs(calm - baseline.level) / 2:
        return None
    advice = "If a run was broken, list it under [[excluded]] in logscan.toml."
    if wild[-1] == runs[-1].job_id:
        advice = "The newest run may be the start of a regression: settle that first."
    return f"Without {' and '.join(wild)}, far from the other runs, the gate would be {calm:.12g}. {advice}"
