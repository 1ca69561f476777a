"""Tests whether noise explains the difference between the numbers of two sides."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.records import Series
from ..distributions import t_isf
from ..fitting import numbers_in
from ..levels import levels_of_rows
from ..row_statistics import map_rows
from .baseline import ENOUGH_RUNS
from .cost_scale import Costs, predict_costs
from .difference import RUNS_FOR_OWN_NOISE, NoiseSource, Uncertainty, between_runs, within_runs
from .judgement import GROSS, Judgement, Verdict, percent_change, revised

# The chance that any series of a comparison gets a verdict from noise alone.
_FALSE_ALARM_RATE = 0.05
# With no measure of noise, a slowdown from this size up is a suspect.
UNMEASURED_PCT = 5.0
# Many samples make the slightest difference between two machines significant.
_LEAST_BY_SAMPLES = 0.02
# These are counted and not timed, so one run shows a change.
_EXACT_METRICS = ("allocated_bytes", "allocations", "instruction_count", "compile_time_instruction_count")
# Two means of different values can be equal but for the rounding of their sums.
_ROUNDING = 1e-13
WITHIN_RUNS = "within these runs; says nothing of noise between jobs"


class Sides(NamedTuple):
    result: Judgement
    old: Series
    new: Series
    past: Series | None  # the stored history, without the sides' runs


def compare_values(pairs: Sequence[Sides], share: float = 1) -> list[Judgement]:
    """A side's value is the mean of its runs, less their top and bottom fifth. `share` scales the rate."""
    if not pairs:
        return []
    olds, news = [pair.old.rows for pair in pairs], [pair.new.rows for pair in pairs]
    old, new = (numbers_in(side, "value") for side in (olds, news))
    of_runs = between_runs(old, new) | dict(_borrowed_noise(pairs, old, new))
    of_samples = within_runs(numbers_in(olds, "samples"), numbers_in(news, "samples"))
    rate = share * _FALSE_ALARM_RATE / max(sum(len(values) > 0 for values in new), 1)
    before, after = _sides(old), _sides(new)
    return [
        _judge(pair.result, before[i], after[i], of_runs.get(i), of_samples.get(i), rate)
        if i in before and i in after
        else pair.result
        for i, pair in enumerate(pairs)
    ]


def _sides(values: Sequence[np.ndarray]) -> dict[int, tuple[float, float]]:
    """The level and the least value of those that have a value."""

    def of_rows(rows: np.ndarray) -> Iterator[tuple[float, float]]:
        return zip((one.mean for one in levels_of_rows(rows)), np.nanmin(rows, axis=1).tolist(), strict=True)

    having = {i: own for i, own in enumerate(values) if len(own)}
    return dict(zip(having, map_rows(of_rows, list(having.values())), strict=True))


def _borrowed_noise(
    pairs: Sequence[Sides], old: Sequence[np.ndarray], new: Sequence[np.ndarray]
) -> Iterator[tuple[int, Uncertainty]]:
    """From noise that was measured on many runs, for the pairs in which a side has too few."""
    noisy = {i: one for i, pair in enumerate(pairs) if (one := _noise_source(pair, len(old[i]), len(new[i])))}
    if not noisy:
        return
    costs = [Costs.of(one) for one in noisy.values()]
    prediction = predict_costs(costs, np.empty((len(costs), 0)))
    spread = prediction.around_level
    # Either side may hold the outlier, in either direction.
    outliers = spread.margin(_FALSE_ALARM_RATE / 2 / len(costs), 1, prediction.level_runs)
    for row, (i, one) in enumerate(noisy.items()):
        m, n, df = len(old[i]), len(new[i]), int(spread.n[row]) - 1
        half = t_isf(0.025, df) * float(spread.deviation[row]) * math.sqrt(1 / m + 1 / n)
        source: NoiseSource = "history" if one is pairs[i].past else "runs"
        yield i, Uncertainty(half, df, source, float(outliers[row]) / min(m, n))


def _noise_source(pair: Sides, old_runs: int, new_runs: int) -> Series | None:
    if not 0 < min(old_runs, new_runs) < RUNS_FOR_OWN_NOISE:
        return None
    if max(old_runs, new_runs) >= ENOUGH_RUNS:
        return pair.old if old_runs > new_runs else pair.new
    return pair.past if pair.past and len(pair.past.rows.stated("value")) >= ENOUGH_RUNS else None


def _judge(
    result: Judgement,
    old: tuple[float, float],
    new: tuple[float, float],
    of_runs: Uncertainty | None,
    of_samples: Uncertainty | None,
    rate: float,
) -> Judgement:
    (before, least_before), (after, least_after) = old, new
    positive = least_before > 0 and least_after > 0
    change, known = percent_change(before, after), of_runs or of_samples
    size = abs(math.log(after / before) if positive else math.inf if change is None else change / 100)
    settled = of_samples is not None and _settles(of_samples, size, rate)
    worse = result.direction is None or (after > before) == (result.direction == "lower")
    verdict: Verdict = "inconclusive"
    note, clear = result.note, False
    if math.isclose(before, after, rel_tol=_ROUNDING):
        verdict, size = "same", 0
    elif known is None:
        is_notable = abs(change or 0) >= UNMEASURED_PCT
        clear = (size > _LEAST_BY_SAMPLES and result.metric in _EXACT_METRICS) or (is_notable and not worse)
        if is_notable and not clear and size < math.log(GROSS):
            verdict, note = "suspect", "it may be chance; run both sides again"
    elif known is of_samples:
        clear, note = settled, WITHIN_RUNS if settled else None
    elif not (clear := size > known.limit(rate)) and settled:
        note = "the samples differ, but by no more than jobs often do"
    if clear or size >= math.log(GROSS):
        verdict = "regression" if worse else "improvement"
    return revised(
        result,
        verdict=verdict,
        note=note,
        before=before,
        after=after,
        change_pct=0.0 if verdict == "same" else change,
        noise=known.source if known else "unknown",
        interval_pct=_interval(change, known.margin, positive) if known and change is not None else None,
    )


def _settles(samples: Uncertainty, size: float, rate: float) -> bool:
    """Samples must not hide what would be named without them, if their interval clears that size too."""
    return size > max(samples.limit(rate), _LEAST_BY_SAMPLES) or size - samples.margin > UNMEASURED_PCT / 100


def _interval(change_pct: float, margin: float, positive: bool) -> tuple[float, float]:
    if not positive:
        return change_pct - 100 * margin, change_pct + 100 * margin
    ratio, spread = 1 + change_pct / 100, math.exp(min(margin, 20))
    return 100 * (ratio / spread - 1), 100 * (ratio * spread - 1)
