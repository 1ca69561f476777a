"""Judges two sides that ran in turns on one machine, and says when they have run enough.

Each pair of runs gives a log ratio for each series. The test is Student's t on those, repeated as pairs are
added, at one error rate for all the series, the suite and the looks together.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from ...core.records import Series
from ...core.summaries import GEOMEAN
from ...core.units import dimension_of, factor
from ..distributions import normal_isf, t_isf
from .compare_values import Sides
from .judgement import Judgement, Verdict, percent_change

FIRST_LOOK = 4  # pairs; later looks come after every two, so that each side has gone first as often
DEFAULT_PAIRS = 20
DEFAULT_SIZE_PCT = 5.0
# A suite's mean is watched for this share of the size that one benchmark is watched for.
_SUITE_SHARE = 0.6
# Two builds of the same code often differ by this much.
_LEAST_CHANGE = 0.01
LEAST_NOISE = 0.001
_STALL_DEVIATIONS = 4
# A change is seen when it is about this many standard errors.
_VISIBLE_ERRORS = 5
_FEWEST_FOR_POOLING = 5
_MOST_BORROWED_DF = 12


class Estimate(NamedTuple):
    """Log ratios."""

    change: float
    deviation: float  # of one pair
    margin: float  # half the 95% interval
    limit: float  # noise alone goes past this at the test's error rate

    @property
    def is_clear(self) -> bool:
        return abs(self.change) > max(self.limit, _LEAST_CHANGE)

    def rules_out(self, size: float) -> bool:
        # Wider than the interval, since it is asked at every look.
        return abs(self.change) + 1.25 * self.margin < size


def without_stalls(ratios: np.ndarray) -> np.ndarray:
    """NaN in place of values that lie far from their column's median, up to a quarter of each column."""
    distance = np.abs(ratios - np.nanmedian(ratios, axis=0))
    n = len(ratios)
    # The median distance of a few values is too small, and can be tiny by chance.
    own = 1.48 * np.nanmedian(distance, axis=0) * n / max(n - 1.5, 1)
    typical = np.median(own) if ratios.shape[1] >= _FEWEST_FOR_POOLING else own * (1 + 4 / n)
    is_far = distance > _STALL_DEVIATIONS * np.maximum(
        np.sqrt(np.maximum(own, typical) * typical), LEAST_NOISE
    )
    rank = np.argsort(np.argsort(-distance, axis=0), axis=0)
    return np.where(is_far & (rank < np.isfinite(ratios).sum(axis=0) // 4), np.nan, ratios)


def shifts_of(values: np.ndarray) -> np.ndarray:
    """How far each row's values lie from their columns' medians, in the median. 0 for a row with none."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of such rows
        return np.asarray(np.nan_to_num(np.nanmedian(values - np.nanmedian(values, axis=0), axis=1)))


def estimate_suite(ratios: np.ndarray, series_rate: float, suite_rate: float) -> list[Estimate]:
    """An estimate for each column, then one for their mean. A row is a pair, and the rates are one-sided.

    The machine moves all benchmarks together, and only the pairs measure that part of the noise. What is left
    is each benchmark's own, and the other benchmarks help to estimate it.
    """
    pooled = ratios.shape[1] >= _FEWEST_FOR_POOLING
    centred = ratios - np.nanmedian(ratios, axis=0)
    machine = shifts_of(ratios) * pooled
    calm = without_stalls(machine[:, None])
    own = without_stalls(centred - machine[:, None])
    # A series with gaps keeps its disturbed pairs, so that enough are left.
    own = np.where(np.isfinite(own + calm).sum(axis=0) >= FIRST_LOOK - 1, own + 0 * calm, own)
    kept, n = ratios + 0 * own, np.isfinite(own).sum(axis=0)
    shared, shared_df = float(np.nanvar(calm, ddof=1)), int(np.isfinite(calm).sum()) - 1
    variance = np.maximum(np.nanvar(own, axis=0, ddof=1), LEAST_NOISE**2)
    borrowed = _borrowed_df(variance, float(np.mean(n)) - 1) if pooled else 0
    moderated = (borrowed * np.median(variance) + (n - 1) * variance) / (borrowed + n - 1)
    variance = np.maximum.reduce([variance, moderated, np.nanvar(kept, axis=0, ddof=1) - shared])

    def margin(j: int, own_rate: float, shared_rate: float) -> float:
        return math.hypot(
            t_isf(own_rate, int(n[j] - 1 + borrowed)) * math.sqrt(variance[j] / n[j]),
            t_isf(shared_rate, shared_df) * math.sqrt(shared / n[j]),
        ) * (1 if pooled else len(ratios) / int(n[j]))

    changes = np.nanmean(kept, axis=0)
    found = [
        Estimate(
            float(change),
            math.sqrt(variance[j] + shared),
            margin(j, 0.025, 0.025),
            margin(j, series_rate, suite_rate),
        )
        for j, change in enumerate(changes)
    ]
    moves = np.ma.masked_invalid(kept - changes).mean(axis=1).compressed()
    deviation = max(float(moves.std(ddof=1)), LEAST_NOISE)
    margins = (
        t_isf(rate, len(moves) - 1) * deviation / math.sqrt(len(moves)) for rate in (0.025, suite_rate)
    )
    return [*found, Estimate(float(changes.mean()), deviation, *margins)]


def estimate_apart(before: np.ndarray, after: np.ndarray, rate: float, elsewhere: bool) -> Estimate:
    """Welch's test, for logarithms that are not pairs. `elsewhere`: `before` is of other machines."""
    old, new = before.var(ddof=1) * (1 / len(before) + elsewhere), after.var(ddof=1) / len(after)
    total = max(old + new, LEAST_NOISE**2 / len(after))
    df = (old + new) ** 2 / (old**2 / (len(before) - 1) + new**2 / (len(after) - 1)) if old + new else 2
    margins = (t_isf(one, float(df)) * math.sqrt(total) for one in (0.025, rate))
    return Estimate(float(after.mean() - before.mean()), math.sqrt(total * len(after)), *margins)


def rate_of_a_look(rate: float, looks: int) -> float:
    """Looks share most of their data. The power is close to Pocock's boundary for up to 20 of them."""
    return float(rate / max(looks, 1) ** 0.75)


def _borrowed_df(variances: np.ndarray, df: float) -> float:
    """How much the series' variances say about each other: little if they differ by more than chance.

    This is the moment estimate of Smyth (2004), with the trigamma function by its series.
    """
    by_chance = 2 / df + 2 / df**2 + 4 / (3 * df**3)
    excess = float(np.log(variances).var(ddof=1)) - by_chance
    return min(2 / max(excess, 1e-9), _MOST_BORROWED_DF, len(variances) - 1)


@dataclass
class PairedTest:
    """Call it at each look. `suites` and `is_settled` then say what that look found."""

    rate: float = 0.01  # the chance that noise alone gives any regression
    size_pct: float = DEFAULT_SIZE_PCT
    most_pairs: int = DEFAULT_PAIRS
    suites: list[Judgement] = field(default_factory=list, init=False)
    _found: list[list[Estimate]] = field(default_factory=list, init=False)

    def estimate(self, groups: Sequence[np.ndarray]) -> list[list[Estimate]]:
        """For each group of series with one metric, as `estimate_suite` gives them."""
        rate = rate_of_a_look(self.rate / 2, (self.most_pairs - FIRST_LOOK) // 2 + 1)
        series = sum(group.shape[1] for group in groups)
        self._found = [estimate_suite(group, rate / series, rate / len(groups)) for group in groups]
        return self._found

    def is_settled(self, worst: float = 0) -> bool:
        """`worst` is the largest regression found, as a log ratio."""

        def settles(one: Estimate, size: float) -> bool:
            # It does not wait for a change under half of the worst, or for one too small for the budget.
            visible = _VISIBLE_ERRORS * one.deviation / math.sqrt(self.most_pairs)
            return one.is_clear or abs(one.change) < worst / 2 or one.rules_out(max(size, visible))

        size = math.log1p(self.size_pct / 100)
        for *members, mean in self._found:
            if members[1:] and not settles(mean, size * _SUITE_SHARE):
                return False
            # Where the whole suite moved, what is left to ask of a member is whether it moved further.
            if not all(settles(one, size + abs(mean.change) * mean.is_clear) for one in members):
                return False
        return True

    def __call__(self, pairs: Sequence[Sides]) -> list[Judgement]:
        results, groups = [pair.result for pair in pairs], defaultdict(list)
        values = [_paired_values(pair.old, pair.new) for pair in pairs]
        most = max((int(number) for pair in pairs for number in _by_pair(pair.new)), default=0)
        for i, (pair, both) in enumerate(zip(pairs, values, strict=True)):
            if both:
                before, after = np.median(list(both.values()), axis=0).tolist()
                change = percent_change(before, after)
                results[i] = replace(
                    pair.result, verdict="inconclusive", before=before, after=after, change_pct=change
                )
            if len(both) >= FIRST_LOOK:
                # Summaries, muted series and those that reach zero are no part of a suite.
                is_apart = pair.new.key.summary or pair.new.muted or min(map(min, both.values())) <= 0
                key = pair.new.key
                groups[key.metric, dimension_of(key.unit), i if is_apart else None].append(i)
        ratios = [np.column_stack([_ratios(values[i], most) for i in group]) for group in groups.values()]
        size, self.suites = math.log1p(self.size_pct / 100), []
        for group, (*found, mean) in zip(groups.values(), self.estimate(ratios), strict=True):
            for i, one in zip(group, found, strict=True):
                results[i] = _judged(results[i], one, size, min(map(min, values[i].values())) > 0)
            if group[1:]:
                first = results[group[0]]
                key = replace(first.series.without(first.series.labels), model=GEOMEAN.name, summary=GEOMEAN)
                whole = Judgement(model=key.model, metric=key.metric, series=key, direction=first.direction)
                levels = (
                    (results[i].before or 0) * (factor(results[i].series.unit, key.unit) or 1) for i in group
                )
                whole = replace(
                    whole,
                    before=geometric_mean(levels),
                    runs_before=first.runs_before,
                    runs_after=first.runs_after,
                )
                self.suites.append(_judged(whole, mean, size * _SUITE_SHARE, True))
        return results


def run_id(side: str, pair: int) -> str:
    return f"{side}-{pair}"


def _by_pair(series: Series) -> dict[int, float]:
    runs = series.points.select("job_id", "value").drop_nulls().iter_rows()
    return {int(job_id.rpartition("-")[2]): value for job_id, value in runs}


def _paired_values(old: Series, new: Series) -> dict[int, tuple[float, float]]:
    before, after = _by_pair(old), _by_pair(new)
    return {pair: (before[pair], after[pair]) for pair in before if pair in after}


def _ratios(both: dict[int, tuple[float, float]], pairs: int) -> np.ndarray:
    """Log ratios or, where a value is not positive, differences as shares of the values' size."""
    before, after = np.array([both.get(pair, (np.nan, np.nan)) for pair in range(1, pairs + 1)]).T
    if np.nanmin([before, after]) > 0:
        return np.asarray(np.log(after / before))
    return np.asarray((after - before) / (np.nanmean(np.abs(before)) or np.nanmean(np.abs(after)) or 1))


def _judged(result: Judgement, found: Estimate, size: float, positive: bool) -> Judgement:
    def percent(change: float) -> float:
        return 100 * (math.expm1(min(change, 50)) if positive else change)

    verdict: Verdict = "same" if found.rules_out(size) else "inconclusive"
    sign = -1 if result.direction == "higher" else 1
    if found.is_clear:
        verdict = "regression" if result.direction is None or sign * found.change > 0 else "improvement"
    result = replace(result, verdict=verdict, noise="runs")
    if result.before == 0:
        return result
    detectable = max(found.limit, _LEAST_CHANGE) + found.margin * normal_isf(0.1) / normal_isf(0.025)
    return replace(
        result,
        after=result.before * math.exp(found.change) if positive and result.before else result.after,
        change_pct=percent(found.change),
        interval_pct=(percent(found.change - found.margin), percent(found.change + found.margin)),
        detectable_pct=abs(percent(sign * detectable)),
    )
