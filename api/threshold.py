"""`threshold`: advice on a fixed floor or ceiling."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..analysis.gates.thresholds import Advice, advise
from ..errors import LogscanError
from ..metrics import is_counter
from ..records import Series
from .decisions import warn_of_idle_decisions
from .rates import read_rate
from .workspace import PathLike, Workspace

log = logging.getLogger(__name__)


def threshold(
    model: str | None = None,
    *,
    metric: str | None = None,
    current: float | None = None,
    false_alarm_rate: float | str = 0.01,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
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
    for kin in history.by_model(model, metric=metric, last=last, where=where):
        gated = [s for s in kin if s.points["value"].count() and (metric or not is_counter(s.key.metric))]
        if not model and any(one.muted for one in gated):
            log.info("Muted series are left out. Name a model to see its own.")
            gated = [one for one in gated if not one.muted]
        meant = _metric_nearest(gated, current)
        found += [advise(one, rate, current if one.key.metric == meant else None) for one in gated]
    if not found:
        raise LogscanError(
            f"{model or 'the store'} has no numbers to gate, only statuses, counters or muted series. "
            "`logscan check` gates statuses."
        )
    return found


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
