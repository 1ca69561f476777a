"""Judges the numbers of one job, or of several runs of one commit, against their prediction limits."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.frames import Stretch
from ...core.records import Series
from ...core.units import dimension_of
from ..levels import median
from ..row_statistics import counts, pick
from .baseline import ENOUGH_RUNS
from .caveats import is_last_digit
from .cost_scale import Costs, predict_costs
from .judgement import GROSS, Judgement, Verdict, percent_change, revised

# A large drop shows against these few runs, though it takes ENOUGH_RUNS to say that there is none.
RUNS_TO_FAIL = 5
_BEYOND_THE_WORST = 1.5


class NewValue(NamedTuple):
    result: Judgement
    values: np.ndarray  # one for each run; NaN where it has none
    rows: Stretch  # of the runs
    history: Series
    past: Costs  # the newest runs of the history
    line: str | None  # that printed it
    can_fail: bool  # it has a direction, is not muted, and has the settings of its history


class _Bounds(NamedTuple):
    """Costs, for the run that decides."""

    cost: float
    level: float
    limit: float
    suspect: float  # the limit, had a second run agreed
    improved: float
    interval: float  # half its width
    detectable: float  # from the level


def judge_values(new: Sequence[NewValue], rate: float) -> Iterator[Judgement]:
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


def judge_short(one: NewValue) -> Judgement:
    """Against a history too short to show its noise, only a gross change is one."""
    sign, earlier = one.past.sign, one.past.values[-one.past.level_runs :]
    values = sorted(sign * value for value in one.values.tolist() if not math.isnan(value))
    after, before = sign * values[(len(values) - 1) // 2], median(earlier)
    result = revised(
        one.result,
        before=before,
        after=after,
        runs_before=len(one.past.values),
        change_pct=percent_change(before, after),
    )
    if result.slowdown < GROSS:
        return result
    # The few earlier runs may themselves lie far apart.
    beyond_all = revised(result, change_pct=percent_change(sign * float((sign * earlier).max()), after))
    if beyond_all.slowdown >= _BEYOND_THE_WORST:
        note = "too large to be noise, though the history is short"
        return revised(result, verdict="regression", reason=None, note=note)
    return result


def _judge(one: NewValue, value: float, bounds: _Bounds, spiked: bool) -> Judgement:
    past, directed = one.past, one.result.direction is not None
    baseline = past.to_value(bounds.level)
    verdict, note = _verdict(one, value, baseline, bounds)
    if verdict == "pass" and spiked and directed:
        note = "one run was far off, but not enough of the others were"
    ends = [percent_change(baseline, past.to_value(bounds.cost + side * bounds.interval)) for side in (-1, 1)]
    detectable = percent_change(baseline, past.to_value(bounds.level + bounds.detectable))
    limit, interval = past.to_value(bounds.limit), sorted(end for end in ends if end is not None)
    if past.unit and value >= 0 and past.values.min() >= 0:
        limit, interval = max(limit, 0), [max(end, -100) for end in interval]
    return revised(
        one.result,
        verdict=verdict,
        reason="short-history" if verdict == "insufficient" else None,
        note=note or one.result.note,
        before=baseline,
        after=value,
        runs_before=len(past.values),
        noise="history",
        limit=limit if directed else None,
        change_pct=percent_change(baseline, value),
        interval_pct=(interval[0], interval[1]) if interval and (past.unit or value > 0) else None,
        detectable_pct=abs(detectable) if detectable and directed else None,
    )


def _verdict(one: NewValue, value: float, baseline: float, bounds: _Bounds) -> tuple[Verdict, str | None]:
    past, worse, better = one.past, bounds.cost > bounds.limit, bounds.cost < bounds.improved
    within: Verdict = "pass" if len(past.values) >= ENOUGH_RUNS else "insufficient"
    if not (worse or better or (bounds.cost > bounds.suspect and one.result.direction)):
        return within, None
    if one.result.direction is None:
        return "regression", None  # the rules then call it a change
    if one.result.series.unit != "count" and is_last_digit(value, one.line, baseline, past.values):
        note = "one step of the last printed digit, which rounding alone can cause; print more digits"
        return within if better else "suspect", note
    if better and value <= 0 and not past.unit and one.result.series.unit != "count":
        # Memory can fall to nothing, but whatever ran took some time.
        is_time = dimension_of(one.result.series.unit) == "time"
        return "failing" if is_time else "suspect", "too good to be true; see that the benchmark ran"
    if better:
        return "improvement", None
    if not worse:
        return "suspect", "one run cannot tell a spike from a regression; run it again, and check both runs"
    return "regression", None
