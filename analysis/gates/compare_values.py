"""Tests whether noise explains the difference between the numbers of two sides."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.records import Series
from ..fitting import numbers
from ..levels import Level
from .baseline import ENOUGH_RUNS
from .cost_scale import Costs, predict_costs
from .difference import RUNS_FOR_OWN_NOISE, BorrowedNoise, Uncertainty, between_runs, within_runs
from .judgement import GROSS, Judgement, percent_change

# The chance that any series of a comparison gets a verdict from noise alone.
_FALSE_ALARM_RATE = 0.05
# With no measure of noise, a slowdown from this size up is a suspect.
UNMEASURED_PCT = 5.0
# Many samples make the slightest difference between two machines significant.
_LEAST_BY_SAMPLES = 0.02
# These are counted and not timed, so one run shows a change.
_EXACT_METRICS = ("allocated_bytes", "allocations", "instruction_count", "compile_time_instruction_count")
WITHIN_RUNS = "within these runs; says nothing of noise between jobs"


class Sides(NamedTuple):
    result: Judgement
    old: Series
    new: Series
    past: Series | None  # the stored history, without the sides' runs


def compare_values(pairs: Sequence[Sides], share: float = 1) -> list[Judgement]:
    """A side's value is the mean of its runs, less their top and bottom fifth. `share` scales the rate."""
    borrowed = _borrowed_noise(pairs)
    rate = share * _FALSE_ALARM_RATE / max(sum(_runs(pair.new) > 0 for pair in pairs), 1)
    return [
        _judge(pair, borrowed.get(i), rate) if _runs(pair.old) and _runs(pair.new) else pair.result
        for i, pair in enumerate(pairs)
    ]


def _borrowed_noise(pairs: Sequence[Sides]) -> dict[int, BorrowedNoise]:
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


def _noise_source(pair: Sides) -> Series | None:
    shorter, longer = sorted((pair.old, pair.new), key=_runs)
    if not 0 < _runs(shorter) < RUNS_FOR_OWN_NOISE:
        return None
    return next((one for one in (longer, pair.past) if one and _runs(one) >= ENOUGH_RUNS), None)


def _judge(pair: Sides, borrowed: BorrowedNoise | None, rate: float) -> Judgement:
    a, b = numbers(pair.old.points), numbers(pair.new.points)
    before, after = (Level.of(side, 0, len(side)).mean for side in (a, b))
    change = percent_change(before, after)
    result = replace(
        pair.result, verdict="inconclusive", before=before, after=after, change_pct=change, noise="unknown"
    )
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
    worse = result.direction is None or (after > before) == (result.direction == "lower")
    if known is None:
        clear = size > _LEAST_BY_SAMPLES and result.metric in _EXACT_METRICS
        is_notable = abs(change or 0) >= UNMEASURED_PCT
        clear |= is_notable and not worse
        if is_notable and not clear and size < math.log(GROSS):
            return replace(result, verdict="suspect", note="it may be chance; run both sides again")
    elif known is of_samples:
        clear = settled
        result = replace(result, note=WITHIN_RUNS if clear else None)
    elif not (clear := size > known.limit(rate)) and settled:
        result = replace(result, note="the samples differ, but by no more than jobs often do")
    if clear or size >= math.log(GROSS):
        return replace(result, verdict="regression" if worse else "improvement")
    return result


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
