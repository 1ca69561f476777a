"""One series on the two sides of a comparison: the size of the difference, and whether noise explains it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ...core.metrics import Direction, is_passing
from ...core.records import Series
from ...core.series_key import SeriesKey
from ..failures import count_streaks, passes_of
from ..fitting import numbers
from ..levels import Level
from ..variants import SETTINGS
from .baseline import ENOUGH_RUNS
from .cost_scale import Costs, predict_costs
from .difference import RUNS_FOR_OWN_NOISE, BorrowedNoise, Uncertainty, between_runs, within_runs
from .pairing import describe_switch

# The chance that any series of a comparison gets a verdict from noise alone.
_FALSE_ALARM_RATE = 0.05
# With no measure of noise, a difference is given a name only from this size up.
UNMEASURED_PCT = 5.0
# A check that comes and goes has changed only if its record makes the new side rarer than this.
_FLUKE = 0.01
# Many samples make the slightest difference between two machines significant.
_LEAST_BY_SAMPLES = 0.02
WITHIN_RUNS = "within these runs; says nothing of noise between jobs"

# Worst first.
Verdict = Literal[
    "failing", "regression", "changed", "fixed", "improvement", "accepted", "muted", "inconclusive", "same"
]
FINDINGS: tuple[Verdict, ...] = ("failing", "regression")


@dataclass(frozen=True, slots=True, kw_only=True)
class Contrast:
    """A side's value is the mean of its runs, less their top and bottom fifth."""

    model: str
    metric: str
    series: SeriesKey
    direction: Direction | None
    before: float | None = None
    after: float | None = None
    status_before: str | None
    status_after: str | None
    runs_before: int
    runs_after: int
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None  # 95%
    noise: Literal["runs", "history", "samples", "unknown"] | None = None  # what the interval rests on
    verdict: Verdict = "inconclusive"
    latency_ms: tuple[float, float] | None = None  # before and after, beside a speedup
    variant_change: str | None
    note: str | None = None


class Pair(NamedTuple):
    old: Series
    new: Series
    past: Series | None  # the stored history, without the sides' runs


def contrasts(pairs: Sequence[Pair]) -> list[Contrast]:
    borrowed = _borrowed_noise(pairs)
    rate = _FALSE_ALARM_RATE / max(sum(_runs(pair.new) > 0 for pair in pairs), 1)
    return [_contrast(pair, borrowed.get(i), rate) for i, pair in enumerate(pairs)]


def _borrowed_noise(pairs: Sequence[Pair]) -> dict[int, BorrowedNoise]:
    noisy = {i: one for i, pair in enumerate(pairs) if (one := _noise_source(pair))}
    if not noisy:
        return {}
    costs = [Costs.of(one) for one in noisy.values()]
    prediction = predict_costs(costs, np.empty((len(costs), 0)))
    spread = prediction.around_level
    # Either side may hold the outlier, in either direction.
    outliers = spread.margin(_FALSE_ALARM_RATE / 2 / len(costs), 1, prediction.level_runs)
    return {
        i: BorrowedNoise(deviation, n - 1, outlier, "history" if one is pairs[i].past else "runs")
        for (i, one), deviation, n, outlier in zip(
            noisy.items(), spread.deviation.tolist(), spread.n.tolist(), outliers.tolist(), strict=True
        )
    }


def _runs(one: Series) -> int:
    return one.points["value"].count()


def _noise_source(pair: Pair) -> Series | None:
    shorter, longer = sorted((pair.old, pair.new), key=_runs)
    if not 0 < _runs(shorter) < RUNS_FOR_OWN_NOISE:
        return None
    return next((one for one in (longer, pair.past) if one and _runs(one) >= ENOUGH_RUNS), None)


def _failures(one: Series) -> list[str]:
    return [status for status in one.points["status"].drop_nulls() if not is_passing(status)]


def status_of(one: Series) -> str | None:
    """A side's last failure, else its last status."""
    statuses = _failures(one) or one.points["status"].drop_nulls().to_list()
    return statuses[-1] if statuses else None


def _contrast(pair: Pair, borrowed: BorrowedNoise | None, rate: float) -> Contrast:
    old, new, _ = pair
    result = Contrast(
        model=new.key.model,
        metric=new.key.metric,
        series=new.key,
        direction=new.direction,
        status_before=status_of(old),
        status_after=status_of(new),
        runs_before=old.points.height,
        runs_after=new.points.height,
        variant_change=describe_switch(old.key, new.key),
    )
    if _runs(old) and _runs(new):
        result = _of_values(result, pair, borrowed, rate)
    # A run can print a number and fail too, as when some of its repetitions or requests do.
    of_statuses = _of_statuses(result, pair)
    if result.noise is None or of_statuses.verdict == "failing":
        result = of_statuses
    if new.muted:
        return replace(result, verdict="muted", note=new.muted)
    if result.verdict in FINDINGS and (reason := _accepted_between(*pair)):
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
    since = (change for change in new.accepted if not change.begins_at(*earliest))
    return next((change.reason for change in since if any(change.begins_at(*run) for run in runs)), None)


def _of_statuses(result: Contrast, pair: Pair) -> Contrast:
    old, new, past = pair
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
    record = (~passes_of(past.points)).tolist() if past and verdict in ("failing", "fixed") else []
    if count_streaks(record) > 1:
        usual = sum(record) / len(record)
        chance = usual ** failed[1] if verdict == "failing" else (1 - usual) ** runs[1]
        if chance > _FLUKE:
            return replace(result, note=f"flaky: it failed {sum(record)} of {len(record)} other runs")
    counted = f"failed {failed[0]} of {runs[0]} runs, then {failed[1]} of {runs[1]}"
    return replace(result, verdict=verdict, note=counted if max(runs) > 1 and any(failed) else None)


def _of_values(result: Contrast, pair: Pair, borrowed: BorrowedNoise | None, rate: float) -> Contrast:
    a, b = numbers(pair.old.points), numbers(pair.new.points)
    before, after = (Level.of(side, 0, len(side)).mean for side in (a, b))
    change = 100 * (after - before) / abs(before) if before else None
    result = replace(result, before=before, after=after, change_pct=change, noise="unknown")
    of_samples = within_runs(_samples(pair.old), _samples(pair.new))
    known = between_runs(a, b, borrowed) or of_samples
    positive = min(a.min(), b.min()) > 0
    size = abs(math.log(after / before) if positive else math.inf if change is None else change / 100)
    if known:
        interval = None if change is None else _interval(change, known.margin, positive)
        result = replace(result, noise=known.source, interval_pct=interval)
    if before == after:
        return replace(result, verdict="same", change_pct=0.0)
    settled = of_samples is not None and _settles(of_samples, size, rate)
    if known is None:
        clear = change is None or abs(change) >= UNMEASURED_PCT
    elif known is of_samples:
        clear = settled
        result = replace(result, note=WITHIN_RUNS if clear else None)
    elif not (clear := size > known.limit(rate)) and settled:
        result = replace(result, note="the samples differ, but by no more than jobs often do")
    if not clear:
        return result
    if result.direction is None:
        return replace(result, verdict="changed")
    worse = (after > before) == (result.direction == "lower")
    if switch := describe_switch(pair.old.key, pair.new.key, SETTINGS):
        return replace(result, verdict="changed", note=f"{'worse' if worse else 'better'} with {switch}")
    return replace(result, verdict="regression" if worse else "improvement")


def _samples(one: Series) -> np.ndarray:
    return one.points["samples"].explode().drop_nulls().to_numpy()


def _settles(samples: Uncertainty, size: float, rate: float) -> bool:
    """Samples must not hide what would be named without them, if their interval clears that size too."""
    return size > max(samples.limit(rate), _LEAST_BY_SAMPLES) or size - samples.margin > UNMEASURED_PCT / 100


def _interval(change_pct: float, margin: float, positive: bool) -> tuple[float, float]:
    if not positive:
        return change_pct - 100 * margin, change_pct + 100 * margin
    ratio, spread = 1 + change_pct / 100, math.exp(min(margin, 20))
    return 100 * (ratio / spread - 1), 100 * (ratio * spread - 1)
