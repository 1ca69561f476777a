"""Judges the numbers of one job, or of several runs of one commit, against their prediction limits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..levels import median
from ..row_statistics import counts, pick
from .baseline import ENOUGH_RUNS
from .caveats import is_last_digit
from .cost_scale import Costs, predict_costs
from .results import CheckResult, Verdict

# A large drop shows against these few runs, though it takes ENOUGH_RUNS to say that there is none.
RUNS_TO_FAIL = 5


class NewValue(NamedTuple):
    result: CheckResult
    values: np.ndarray  # one for each run; NaN where it has none
    past: Costs
    line: str | None  # that printed it
    switched: bool  # its history has other settings


class _Bounds(NamedTuple):
    """Costs, for the run that decides."""

    cost: float
    level: float
    limit: float
    suspect: float  # the limit, had a second run agreed
    improved: float
    interval: float  # half its width
    detectable: float  # from the level


def judge_values(new: Sequence[NewValue], rate: float) -> Iterator[CheckResult]:
    """A healthy job fails at this rate, which all these results share."""
    if not new:
        return
    costs = np.array([one.past.to_cost(one.values) for one in new])
    prediction = predict_costs([one.past for one in new], costs)
    # Most runs must be beyond their limits: both of two, two of three.
    runs = counts(costs)
    needed = runs // 2 + 1
    limits = prediction.limits(rate, needed)
    deciding = pick(np.argsort(limits - costs, axis=1), needed - 1)
    bounds = (
        pick(costs, deciding),
        prediction.level,
        pick(limits, deciding),
        pick(prediction.limits(rate, np.maximum(needed, 2)), deciding),
        pick(prediction.limits(rate, needed, side=-1), deciding),
        prediction.around_level.normal_margin(0.025, runs, prediction.level_runs),
        prediction.detectable(rate, needed),
    )
    spiked = (runs > 1) & (costs > prediction.limits(rate)).any(axis=1)
    for one, run, own, spike in zip(new, deciding, np.transpose(bounds).tolist(), spiked, strict=True):
        yield _judge(one, float(one.values[run]), _Bounds(*own), bool(spike))


def describe_only(one: NewValue) -> CheckResult:
    """For a history too short to judge by: only how far the value is from it."""
    values = np.sort(one.past.sign * one.values[~np.isnan(one.values)])
    value = one.past.sign * float(values[(len(values) - 1) // 2])
    baseline = median(one.past.values[-one.past.level_runs :])
    verdict: Verdict = "switched" if one.switched and value != baseline else "insufficient"
    return replace(
        one.result,
        verdict=verdict,
        reason="short-history" if verdict == "insufficient" else None,
        value=value,
        baseline=baseline,
        n=len(one.past.values),
        change_pct=_percent(value, baseline),
    )


def _percent(value: float, baseline: float) -> float | None:
    return 100 * (value - baseline) / abs(baseline) if baseline else None


def _judge(one: NewValue, value: float, bounds: _Bounds, spiked: bool) -> CheckResult:
    past, directed = one.past, one.result.direction is not None
    baseline = past.to_value(bounds.level)
    verdict, note = _verdict(one, value, baseline, bounds)
    if verdict == "pass" and spiked and directed:
        note = "one run was far off, but not enough of the others were"
    ends = [_percent(past.to_value(bounds.cost + side * bounds.interval), baseline) for side in (-1, 1)]
    detectable = _percent(past.to_value(bounds.level + bounds.detectable), baseline)
    limit, interval = past.to_value(bounds.limit), sorted(end for end in ends if end is not None)
    if past.unit and past.values.min() >= 0 and value >= 0:
        limit, interval = max(limit, 0), [max(end, -100) for end in interval]
    return replace(
        one.result,
        verdict=verdict,
        reason="short-history" if verdict == "insufficient" else None,
        note=note or one.result.note,
        value=value,
        baseline=baseline,
        n=len(past.values),
        limit=limit if directed else None,
        change_pct=_percent(value, baseline),
        interval_pct=(interval[0], interval[1]) if interval and (past.unit or value > 0) else None,
        detectable_pct=abs(detectable) if detectable and directed else None,
    )


def _verdict(one: NewValue, value: float, baseline: float, bounds: _Bounds) -> tuple[Verdict, str | None]:
    past, worse, better = one.past, bounds.cost > bounds.limit, bounds.cost < bounds.improved
    within: Verdict = "pass" if len(past.values) >= ENOUGH_RUNS else "insufficient"
    if not (worse or better or (bounds.cost > bounds.suspect and one.result.direction)):
        return within, None
    if one.switched:
        return "switched", None
    if one.result.direction is None:
        return "changed", "no direction is known; give one under [metrics] in logscan.toml"
    if one.result.series.unit != "count" and is_last_digit(value, one.line, baseline, past.values):
        note = "one step of the last printed digit, which rounding alone can cause; print more digits"
        return within if better else "suspect", note
    if better and value <= 0 and not past.unit and one.result.series.unit != "count":
        return "suspect", "too good to be true; see that the benchmark ran"
    if better:
        return "improvement", None
    if not worse:
        return "suspect", "one run cannot tell a spike from a regression; run it again, and check both runs"
    # The baseline's own newest runs may be nearer to this value than to the level.
    as_bad = past.levelled() > max((bounds.level + bounds.cost) / 2, bounds.suspect)
    if streak := int(as_bad[::-1].argmin()):
        runs = "run of the baseline was" if streak == 1 else f"{streak} runs of the baseline were"
        return "regression", f"the last {runs} bad too, so the cause may be older"
    return "regression", None
