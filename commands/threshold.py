"""`threshold`: advice on a fixed floor or ceiling."""

import logging
import math
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np

from ..analysis.gates.threshold_results import Advice
from ..analysis.gates.thresholds import advise_all
from ..analysis.series_batches import in_batches
from ..core.errors import LogscanError
from ..core.metrics import is_counter
from ..core.percentages import read_rate
from ..core.records import Series
from ..core.selection import Selection
from ..store.workspace import PathLike, Workspace
from .reading.unmatched_decisions import warn_of_idle_decisions

log = logging.getLogger(__name__)


def threshold(
    model: str | None = None,
    *,
    metric: str | None = None,
    current: float | None = None,
    false_alarm_rate: float | str = 0.01,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[Advice]:
    """Advises a floor or ceiling for each series, with a backtest and a judgement of the `current` gate.

    `false_alarm_rate` is a fraction, or text such as "1%". Muted series count only if their model is named.
    """
    rate = read_rate(false_alarm_rate)
    if current is not None and not math.isfinite(current):
        raise LogscanError(f"--current must be a number, not {current}.")
    found: list[Advice] = []
    ws = Workspace(store, config)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    models = history.by_model(
        Selection.of(model, metric=metric, where=where, since=since, until=until, last=last)
    )
    for batch in in_batches(_gated(siblings, model, metric) for siblings in models):
        by_model = {one.series.key.model: one.siblings for one in batch}
        meant = {name: _metric_nearest(siblings, current) for name, siblings in by_model.items()}
        series = [one.series for one in batch]
        found += advise_all(
            series, rate, [current if s.key.metric == meant[s.key.model] else None for s in series]
        )
    if not found:
        raise LogscanError(
            f"{model or 'the store'} has no numbers to gate, only statuses, counters or muted series. "
            "`logscan check` gates statuses."
        )
    return found


def _gated(siblings: list[Series], model: str | None, metric: str | None) -> list[Series]:
    numeric = (one for one in siblings if one.points.get_column("value").null_count() < one.points.height)
    gated = [one for one in numeric if metric or not is_counter(one.key.metric)]
    if model or not any(one.muted for one in gated):
        return gated
    log.info("Muted series are left out. Name a model to see its own.")
    return [one for one in gated if not one.muted]


def _metric_nearest(series: Sequence[Series], value: float | None) -> str | None:
    """The metric that this gate is meant for: a floor of 1.2 says nothing of a 40 s compile time."""
    if value is None or not series:
        return None

    def distance(one: Series) -> float:
        level = float(np.median(one.points["value"].drop_nulls().tail(10)))
        return abs(level - value) / (abs(level) + abs(value) or 1)

    nearest = min(series, key=distance).key.metric
    if any(one.key.metric != nearest for one in series):
        log.info("--current is taken as a gate on %s, the nearest in size. --metric names another.", nearest)
    return nearest
