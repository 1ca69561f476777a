"""The threshold that a series' chart shows: the given one, else the advised one."""

from collections.abc import Sequence
from typing import NamedTuple

from ...analysis.fitting import has_number
from ...analysis.gates.baseline import ENOUGH_RUNS
from ...analysis.stats import SeriesStats
from ...analysis.thresholds.advice import Advice, advise_all
from ...analysis.thresholds.fixed_gate import POWER
from ...core.records import Series
from ..wording import count, percent

# As `logscan threshold` has it by default.
_FALSE_ALARM_RATE = 0.01


class Threshold(NamedTuple):
    value: float
    label: str
    start: int = 0  # the first run that it is meant for
    note: str | None = None


def advice_for(series: Sequence[Series]) -> dict[Series, Advice]:
    """For those that have enough numbers. Many at once take a tenth of the time of each alone."""
    numeric = [one for one in series if one.rows.where(has_number).height >= ENOUGH_RUNS]
    return dict(zip(numeric, advise_all(numeric, _FALSE_ALARM_RATE, in_full=False), strict=True))


def threshold_of(stats: SeriesStats, advice: Advice | None) -> Threshold | None:
    """`advice` is for the series' newest variant."""
    if stats.threshold is not None:
        return Threshold(stats.threshold, f"given {stats.threshold_side}")
    if advice is None or advice.threshold is None:
        return None
    move = "drop" if advice.kind == "floor" else "rise"
    catches = f" It would catch a {move} of {percent(advice.detectable_pct)} in {POWER:.0%} of runs."
    return Threshold(
        advice.threshold,
        f"advised {advice.kind}",
        stats.n - advice.n,
        f"for {_FALSE_ALARM_RATE:.0%} false alarms, from the newest {count(advice.n, 'run')}."
        f"{catches * (advice.detectable_pct is not None)} The command logscan threshold gives its backtest",
    )
