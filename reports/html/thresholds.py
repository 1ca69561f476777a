"""The threshold that a series' chart shows: the given one, else the advised one."""

from typing import NamedTuple

from ...analysis.gates.thresholds import advised_gate
from ...analysis.stats import SeriesStats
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
    gate = advised_gate(newest_variant, _FALSE_ALARM_RATE) if stats.detail.fit else None
    if gate is None:
        return None
    value, runs = gate
    return Threshold(
        value,
        f"advised {'floor' if stats.direction == 'higher' else 'ceiling'}",
        stats.n - runs,
        f"for {_FALSE_ALARM_RATE:.0%} false alarms, from the newest {count(runs, 'run')}. "
        "`logscan threshold` gives its backtest and caveats",
    )
