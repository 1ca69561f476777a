"""Advice on where to put a fixed gate, and a judgement of the one in use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ...core.frames import Stretch
from ...core.metrics import Direction
from ...core.records import Series
from ...core.series_key import SeriesKey
from ..causes import factors
from ..changepoints.shifts import Shift, measure_all
from ..environment import machines_of
from ..fitting import LARGEST, readings_of
from ..gates.baseline import ENOUGH_RUNS, Regime, accepted_positions, current_regimes, usual_runs, worse_sign
from ..row_statistics import by_length
from ..verdicts import MIN_POINTS_FOR_VERDICT
from .backtest import Backtest, backtest_all
from .fixed_gate import GateKind, is_observable, rate_at_most, thresholds_for

_NEWEST_RUNS = 1000
_COUNT_UNITS = ("count", "allocs/op", "B/op")
_RUNS_TO_END_A_DRIFT = 20
# A gate is sound from where it fails this many times the rate asked, to where it needs a regression
# this many times the advised gate's.
_TOO_TIGHT = 2
_TOO_LOOSE = 1.5
# A floor under this share of the level is as good as none.
_LOWEST_FLOOR = 0.01
_MOST_IN_UNIT = {"fraction": 1, "%": 100}
_Outliers = tuple[list[int], float]


@dataclass(frozen=True, slots=True)
class PastRun:
    job_id: str
    time: datetime | None
    commit: str | None
    url: str | None
    value: float


class PastRuns(Sequence[PastRun]):
    """Points as runs. They are made when read, since an overview of thousands of series reads none."""

    def __init__(self, points: Stretch) -> None:
        self._points = points

    @cached_property
    def _runs(self) -> tuple[PastRun, ...]:
        return tuple(map(PastRun, *(self._points.values(field.name) for field in fields(PastRun))))

    def __getitem__(self, index: Any) -> Any:
        return self._runs[index]

    def __len__(self) -> int:
        return self._points.height

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._runs == tuple(other)

    def __hash__(self) -> int:
        return hash(self._runs)

    def __repr__(self) -> str:
        return repr(self._runs)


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
    runs: Sequence[PastRun]


class _Gated(NamedTuple):
    series: Series
    points: Stretch  # the newest that have a number
    values: np.ndarray
    accepted: list[int]
    kind: GateKind

    @classmethod
    def of(cls, series: Series) -> "_Gated":
        points, values, _ = readings_of(series.rows)
        points, values = points[-_NEWEST_RUNS:], values[-_NEWEST_RUNS:]
        counts = series.key.unit in _COUNT_UNITS and not np.any(values % 1)
        kind = GateKind(worse_sign(series.direction), counts)
        return cls(series, points, values, accepted_positions(series, points), kind)


def advise_all(
    series: Sequence[Series], rate: float, current: Sequence[float | None] = (), *, in_full: bool = True
) -> list[Advice]:
    """Each series needs a value. `current` gives the gate that each has now, if any.

    Without `in_full` there is no backtest, and no search for a drift or a noisy machine.
    """
    gated = list(map(_Gated.of, series))
    regimes = current_regimes([one.values for one in gated], [one.accepted for one in gated])
    refusals = list(map(_why_no_gate, gated, regimes))
    usable = [i for i, refusal in enumerate(refusals) if refusal is None]
    own, kinds = [gated[i] for i in usable], [gated[i].kind for i in usable]
    theirs = [regimes[i] for i in usable]
    thresholds = thresholds_for(theirs, kinds, rate)
    tests = [Backtest(0, [])] * len(own)
    shifts: list[list[Shift]] = [[]] * len(own)
    if in_full:
        tests = backtest_all([one.values for one in own], [one.accepted for one in own], kinds, rate)
        since_accepted = [one.values[max(one.accepted, default=0) :] for one in own]
        shifts = measure_all(since_accepted, [regime.segmented for regime in theirs])
    outliers = _outliers(theirs, kinds, rate)
    details = dict(zip(usable, zip(thresholds, tests, shifts, outliers, strict=True), strict=True))

    found = []
    for i, (one, regime) in enumerate(zip(gated, regimes, strict=True)):
        if refusal := refusals[i] or _why_it_cannot_fire(one, regime, details[i][0]):
            advice = _basis(one, regime, rate)(note=refusal)
        else:
            advice = _advice(one, regime, rate, *details[i], in_full)
        if current and (gate := current[i]) is not None:
            advice = replace(advice, current=_judge(one.kind, regime, advice, gate))
        found.append(advice)
    return found


def _why_no_gate(one: _Gated, regime: Regime) -> str | None:
    if one.series.direction is None:
        hint = "Give it a direction under [metrics] in logscan.toml."
        return f"Nothing says which way is better for {one.series.key.metric}. {hint}"
    if (runs := len(regime.sample)) < ENOUGH_RUNS:
        return f"It takes {ENOUGH_RUNS} runs to know the noise, and there are {runs}. Fetch or import more."
    if abs(one.values[largest := int(np.abs(one.values).argmax())]) == LARGEST:
        culprit = f"Job {one.points.item('job_id', largest)} has a value too large to be a measurement."
        return f"{culprit} List it under [[excluded]] in logscan.toml."
    return None


def _why_it_cannot_fire(one: _Gated, regime: Regime, threshold: float) -> str | None:
    if one.values.min() < 0:
        return None
    if one.kind.worse < 0:
        useless = threshold <= _LOWEST_FLOOR * regime.level
    else:
        most = _MOST_IN_UNIT.get(one.series.key.unit or "", math.inf)
        useless = threshold >= most >= one.values.max()
    if not useless:
        return None
    worst = regime.start + int((one.kind.worse * regime.own).argmax())
    return (
        f"To pass these runs, a gate would lie at {threshold:.3g}, where it could never fire. The worst run "
        f"is {one.values[worst]:.4g}, in job {one.points.item('job_id', worst)}. List broken runs under "
        "[[excluded]] in logscan.toml, or allow a higher --false-alarm-rate."
    )


def _outliers(regimes: Sequence[Regime], kinds: Sequence[GateKind], rate: float) -> list[_Outliers | None]:
    """For each regime that has outliers, which of its runs they are, and the gate without them."""
    far, rest = {}, []
    for rows, samples in by_length([regime.sample for regime in regimes]):
        usual = usual_runs(samples, np.array([regimes[i].level for i in rows]))
        for row in np.flatnonzero(~usual.all(axis=1)):
            far[rows[row]], kept = np.flatnonzero(~usual[row]).tolist(), samples[row, usual[row]]
            rest.append(regimes[rows[row]]._replace(sample=kept, runs=len(kept)))
    gates = dict(zip(far, thresholds_for(rest, [kinds[i] for i in far], rate), strict=True))
    return [(far[i], gates[i]) if i in far else None for i in range(len(regimes))]


def _basis(one: _Gated, regime: Regime, rate: float) -> partial[Advice]:
    return partial(
        Advice,
        model=one.series.key.model,
        metric=one.series.key.metric,
        series=one.series.key,
        direction=one.series.direction,
        false_alarm_rate=rate,
        median=regime.level,
        n=regime.runs,
        earlier_runs=regime.start,
        muted=one.series.muted,
        runs=PastRuns(one.points[regime.start :]),
    )


def _advice(
    one: _Gated,
    regime: Regime,
    rate: float,
    threshold: float,
    test: Backtest,
    shifts: list[Shift],
    outliers: _Outliers | None,
    in_full: bool,
) -> Advice:
    drift = _ongoing_drift(shifts, len(one.values) - max(one.accepted, default=0))
    field = _noisy_machine_field(one.points, regime) if in_full else None
    caveats = (
        _drift_caveat(one.kind, drift) if drift else None,
        _noise_caveat(one, regime, threshold, outliers),
        field and f"The {field} makes much of the noise: --where {field}=... gives a tighter gate for each.",
    )
    return _basis(one, regime, rate)(
        kind="ceiling" if one.kind.worse > 0 else "floor",
        threshold=threshold,
        false_alarm_rate_at_most=rate_at_most(one.kind.failures(regime.own, threshold), regime.runs),
        drifting=drift is not None,
        extrapolated=regime.borrows or not is_observable(rate, regime.runs),
        detectable_pct=one.kind.needed(regime, threshold)[1],
        backtest_runs=test.runs,
        backtest_failures=len(test.failures),
        backtest=tuple(
            BacktestFailure(PastRuns(one.points[at : at + 1])[0], gate, lasting)
            for at, gate, lasting in test.failures
        ),
        note=" ".join(filter(None, caveats)) or None,
    )


def _noisy_machine_field(points: Stretch, regime: Regime) -> str | None:
    """The field, such as runner, whose values account for much of the current regime's noise."""
    machines = machines_of(points[regime.start :]) if regime.runs >= MIN_POINTS_FOR_VERDICT else {}
    return next((factor.field for factor in factors(machines, regime.own)), None)


def _judge(kind: GateKind, regime: Regime, advice: Advice, current: float) -> CurrentGate | None:
    if advice.direction is None or len(regime.sample) < 2:
        return None
    failures, (needed, detectable) = kind.failures(regime.own, current), kind.needed(regime, current)
    gate = partial(CurrentGate, current, failures=failures, detectable_pct=detectable)
    if advice.threshold is None:
        return gate("insufficient")
    if failures > regime.runs / 2:
        return gate("stale")
    [tightest] = thresholds_for([regime], [kind], min(_TOO_TIGHT * advice.false_alarm_rate, 0.5))
    if kind.fails(tightest, current):
        return gate("too-tight")
    return gate("too-loose" if needed > _TOO_LOOSE * kind.needed(regime, advice.threshold)[0] else "sound")


def _ongoing_drift(shifts: list[Shift], runs: int) -> Shift | None:
    """The newest change, if it is a drift that has not plainly ended."""
    if shifts and shifts[-1].shape == "drift" and runs - shifts[-1].latest <= _RUNS_TO_END_A_DRIFT:
        return shifts[-1]
    return None


def _drift_caveat(kind: GateKind, drift: Shift) -> str:
    fate = (
        "fail far more often than stated"
        if kind.fails(drift.after, drift.before)
        else "catch less than stated"
    )
    return (
        f"The series has drifted from {drift.before:.4g} to {drift.after:.4g} over "
        f"{drift.latest - drift.index + 1} runs. If that goes on, this gate will soon {fate}."
    )


def _noise_caveat(one: _Gated, regime: Regime, threshold: float, outliers: _Outliers | None) -> str | None:
    if regime.borrows:
        return "The current regime is short, so its noise is borrowed from the runs before it."
    if outliers is None:
        if one.kind.whole or (regime.sample != regime.level).any():
            return None
        return (
            "Every run printed the same value. If rounding hides the noise, one step of the last digit fails."
        )
    far, without = outliers
    failing = [at for at in far if one.kind.fails(regime.sample[at], without)]
    if not failing or one.kind.worse * (threshold - without) <= abs(without - regime.level) / 2:
        return None
    advice = "If a run was broken, list it under [[excluded]] in logscan.toml."
    if failing[-1] == regime.runs - 1:
        advice = "The newest run may be the start of a regression: settle that first."
    jobs = " and ".join(one.points.item("job_id", regime.start + at) for at in failing)
    return f"Without {jobs}, far from the other runs, the gate would be {without:.12g}. {advice}"
