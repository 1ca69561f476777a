"""A comparison's headline numbers: each metric's geometric mean, and the pass rates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import NamedTuple

from ...core.config import Decision
from ...core.frames import Stretch
from ...core.records import Series
from ...core.series_key import SeriesKey
from ...core.summaries import GEOMEAN, PASS_RATE, SUITE_MODELS, Summariser, without_inaccurate
from ...core.units import dimension_of, factor
from ..explained import SHARE_OF_RATE, is_news
from .compare_values import Sides, compare_values
from .difference import RUNS_FOR_ANY_NOISE
from .judgement import Judgement
from .pairing import Pair
from .policy import Policy
from .rules import concluded, decided, unjudged


@dataclass(frozen=True, slots=True)
class Geomean:
    metric: str
    n: int  # the series that both sides have, but for muted or inaccurate ones and a few with other settings
    before: float
    after: float
    change_pct: float
    interval_pct: tuple[float, float] | None  # from the mean's own noise between jobs
    unit: str | None = None


class PassRate(NamedTuple):
    passed: int
    models: int


def pass_rate(series: Sequence[Series]) -> PassRate | None:
    """In the newest job of each suite that states a status."""
    if not any(one.rows.stated("status") for one in series):
        return None
    summariser = Summariser(PASS_RATE, fewest=1)
    summariser.add({0: series})
    newest = [one.points["value", "members"].row(-1) for one in summariser.series().get(0, ())]
    passed = sum(round(rate * models / 100) for rate, models in newest)
    return PassRate(passed, sum(models for _, models in newest)) if newest else None


def geomeans(
    judged: Sequence[Sides], accuracy: Sequence[Series], muted: Sequence[Decision], runs: int
) -> tuple[list[Judgement], list[Geomean]]:
    """The results, with any mean whose move is news, and the means. `accuracy` says who failed it.

    `runs` counts those of both sides.
    """
    results, suites = [], defaultdict(list)
    olds, news = (
        without_inaccurate(side, accuracy) for side in ([o.old for o in judged], [o.new for o in judged])
    )
    # A few series that were paired across settings would distort the mean of those that are the same.
    unswitched = {one.result.metric for one in judged if not one.result.variant_change}
    for one, old, new in zip(judged, olds, news, strict=True):
        r = one.result
        if r.verdict == "improvement" and not new.rows.height:
            r = replace(r, verdict="inconclusive", note="it fails accuracy")
        results.append(r)
        is_left_out = r.verdict == "muted" or (r.variant_change and r.metric in unswitched)
        if old.rows.height and new.rows.height and min(r.before or 0, r.after or 0) > 0 and not is_left_out:
            suites[r.metric, dimension_of(r.series.unit)].append(Sides(r, old, new, one.past))
    means = []
    for suite in suites.values():
        members = [one.result for one in suite]
        has_noise = runs >= RUNS_FOR_ANY_NOISE or any(one.past for one in suite)
        tested = _test_mean(suite) if has_noise else None
        metric, unit = members[0].metric, (tested or members[0]).series.unit
        scales = geometric_mean(factor(r.series.unit, unit) or 1 for r in members)
        before = scales * geometric_mean(r.before or 0 for r in members)
        after = scales * geometric_mean(r.after or 0 for r in members)
        interval = None
        if tested and tested.interval_pct:
            spread = (100 + tested.interval_pct[1]) / (100 + (tested.change_pct or 0))
            interval = 100 * (after / before / spread - 1), 100 * (after / before * spread - 1)
        means.append(Geomean(metric, len(suite), before, after, 100 * (after / before - 1), interval, unit))
        is_muted = any(one.covers(GEOMEAN.name, metric) for one in muted)
        if (
            tested
            and interval
            and not is_muted
            and len({r.model for r in members}) >= SUITE_MODELS
            and is_news(tested, members)
        ):
            results.append(tested)
    return results, means


def _test_mean(suite: Sequence[Sides]) -> Judgement:
    """Summarises the history and both sides as one suite, whatever their settings, and compares that."""
    summariser, sides = Summariser(GEOMEAN, fewest=1), defaultdict(list)
    for n, (result, old, new, past) in enumerate(suite):
        key = SeriesKey(str(n), result.metric, new.key.unit)
        for side, one in enumerate((past, old, new)):
            if one:
                rows = one.in_unit(key.unit).rows
                if rows.height > 1 and not rows.frame["time"].is_sorted(nulls_last=True):
                    rows = Stretch.of(rows.frame.sort("time", nulls_last=True, maintain_order=True))
                sides[side].append(Series(key, result.direction, rows))
    summariser.add(sides)
    found = summariser.series()
    (old,), (new,), history = found[1], found[2], found.get(0)
    pair = Pair(new, old)
    result = unjudged(pair, runs_before=old.points.height)
    (tested,) = compare_values([Sides(result, old, new, history[0] if history else None)], SHARE_OF_RATE)
    return decided(concluded(tested, pair), Policy(), None, None)
