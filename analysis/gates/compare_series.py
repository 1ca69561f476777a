"""One series on the two sides of a comparison: the size of the difference, and whether noise explains it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ...metrics import Direction, is_passing
from ...records import Series, SeriesKey
from ..distributions import t_isf
from ..fitting import numbers
from ..levels import Level, margin
from .baseline import ENOUGH_RUNS, least_noise, worse_sign
from .limits import Gate, margins
from .pairing import describe_switch
from .prior_runs import count_spells, failure_record

# The chance that any series of a comparison gets a verdict from noise alone.
_FALSE_ALARM_RATE = 0.05
# With no measure of noise, a difference is given a name only from this size up.
UNMEASURED_PCT = 5.0
# A check that comes and goes has changed only if its record makes the new side rarer than this.
_FLUKE = 0.01
_RUNS_FOR_OWN_NOISE = 5
_RUNS_FOR_ANY_NOISE = 4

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
    noise: Literal["runs", "history", "unknown"] | None = None  # what the interval rests on
    verdict: Verdict = "inconclusive"
    latency_ms: tuple[float, float] | None = None  # before and after, beside a speedup
    variant_change: str | None
    note: str | None = None


class Pair(NamedTuple):
    old: Series
    new: Series
    past: Series | None  # the stored history, without the sides' runs


class _Yardstick(NamedTuple):
    """Noise that was measured on many runs, for a side that has too few."""

    gate: Gate
    stray: float  # how far one run gets by chance, for the tails that these series have shown
    source: Literal["runs", "history"]


class _Doubt(NamedTuple):
    margin: float  # half the 95% interval of the difference
    df: int
    source: Literal["runs", "history"]
    stray: float = 0  # how far one stray run could move the difference


def contrasts(pairs: Sequence[Pair]) -> list[Contrast]:
    noisy = {i: one for i, pair in enumerate(pairs) if (one := _noise_source(pair))}
    gates = [replace(Gate.of(one), worse=None) for one in noisy.values()]
    # Either side may hold the stray run.
    yardsticks = {
        i: _Yardstick(gate, found.rare, "history" if noisy[i] is pairs[i].past else "runs")
        for i, gate, found in zip(noisy, gates, margins(gates, _FALSE_ALARM_RATE / 2), strict=True)
    }
    tests = sum(_runs(pair.new) > 0 for pair in pairs)
    return [
        _contrast(pair, yardsticks.get(i), _FALSE_ALARM_RATE / max(tests, 1)) for i, pair in enumerate(pairs)
    ]


def _runs(one: Series) -> int:
    return one.points["value"].count()


def _noise_source(pair: Pair) -> Series | None:
    shorter, longer = sorted((pair.old, pair.new), key=_runs)
    if not 0 < _runs(shorter) < _RUNS_FOR_OWN_NOISE:
        return None
    return next((one for one in (longer, pair.past) if one and _runs(one) >= ENOUGH_RUNS), None)


def _failures(one: Series) -> list[str]:
    return [status for status in one.points["status"].drop_nulls() if not is_passing(status)]


def status_of(one: Series) -> str | None:
    """A side's last failure, else its last status."""
    statuses = _failures(one) or one.points["status"].drop_nulls().to_list()
    return statuses[-1] if statuses else None


def _contrast(pair: Pair, yardstick: _Yardstick | None, rate: float) -> Contrast:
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
    a, b = (numbers(one.points) for one in (old, new))
    result = _of_values(result, a, b, yardstick, rate) if len(a) and len(b) else _of_statuses(result, pair)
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
    record = failure_record([past], result.metric) if past and verdict in ("failing", "fixed") else []
    if count_spells(record) > 1:
        usual = sum(record) / len(record)
        chance = usual ** failed[1] if verdict == "failing" else (1 - usual) ** runs[1]
        if chance > _FLUKE:
            return replace(result, note=f"flaky: it failed {sum(record)} of {len(record)} other runs")
    counted = f"failed {failed[0]} of {runs[0]} runs, then {failed[1]} of {runs[1]}"
    return replace(result, verdict=verdict, note=counted if max(runs) > 1 and any(failed) else None)


def _of_values(
    result: Contrast, a: np.ndarray, b: np.ndarray, yardstick: _Yardstick | None, rate: float
) -> Contrast:
    old, new = Level.of(a, 0, len(a)), Level.of(b, 0, len(b))
    shift = new.mean - old.mean
    change = 100 * shift / abs(old.mean) if old.mean else None
    result = replace(result, before=old.mean, after=new.mean, change_pct=change, noise="unknown")
    if doubt := _doubt(a, b, old, new, yardstick):
        clear = abs(shift) > max(
            doubt.margin * t_isf(rate / 2, doubt.df) / t_isf(0.025, doubt.df), doubt.stray
        )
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


def _doubt(
    a: np.ndarray, b: np.ndarray, old: Level, new: Level, yardstick: _Yardstick | None
) -> _Doubt | None:
    least, runs = least_noise(old.mean), len(a) + len(b)
    weight = math.sqrt(1 / len(a) + 1 / len(b))
    if min(len(a), len(b)) >= _RUNS_FOR_OWN_NOISE:
        # The trimmed means keep three fifths of the runs.
        return _Doubt(max(margin(old, new), 2 * least * weight), round(0.6 * runs) - 1, "runs")
    if yardstick:
        gate, stray, source = yardstick
        # Noise grows with the level.
        scale = max(abs(old.mean), abs(new.mean)) / abs(gate.baseline.level) if gate.baseline.level else 1
        half = t_isf(0.025, gate.noise.df) * gate.noise.deviation * weight
        return _Doubt(scale * half, gate.noise.df, source, scale * stray / min(len(a), len(b)))
    if runs < _RUNS_FOR_ANY_NOISE:
        return None
    # A few runs cannot show their own noise, so the sides share one.
    deviation = max(math.sqrt((len(a) * a.var() + len(b) * b.var()) / (runs - 2)), least)
    return _Doubt(t_isf(0.025, runs - 2) * deviation * weight, runs - 2, "runs")
