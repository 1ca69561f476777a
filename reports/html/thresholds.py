"""The threshold that a series' chart shows: the given one, else the advised one."""

from typing import NamedTuple

import numpy as np

from ...analysis.baseline import accepted_positions, baseline_of, worse_sign
from ...analysis.stats import SeriesStats
from ...analysis.thresholds import _ABSURD, _NEWEST_RUNS, _Rule
from ...records import Series
from ..wording import count

# As `logscan threshold` has it by default.
_FALSE_ALARM_RATE = 0.01


class Threshold(NamedTuple):
    value: float
    label: str
    start: int = 0  # the first run that it is meant for
    note: str | None = None


def threshold_of(stats: SeriesStats, newest_variant: Series) -> Threshold | None:
    if stats.threshold is not None:
        return Threshold(stats.threshold, f"given {stats.threshold_side}")
    if stats.direction is None or stats.detail.fit is None:
        return None
    # The steps of `advise` without its backtest, which segments each series twenty times more.
    points = newest_variant.points.drop_nulls("value").tail(_NEWEST_RUNS)
    values = points["value"].to_numpy()
    if len(values) < 2 or np.abs(values).max() > _ABSURD:
        return None
    baseline = baseline_of(values, accepted_positions(newest_variant, points))
    whole = stats.unit == "count" and not np.any(values % 1)
    rule = _Rule(worse_sign(stats.direction), _FALSE_ALARM_RATE, whole)
    return Threshold(
        rule.threshold(baseline),
        "advised ceiling" if rule.worse > 0 else "advised floor",
        stats.n - baseline.runs,
        f"for {_FALSE_ALARM_RATE:.0%} false alarms, from the newest {count(baseline.runs, 'run')}. "
        "`logscan threshold` gives its backtest and caveats",
    )
