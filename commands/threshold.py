"""`threshold`: advice on a fixed floor or ceiling."""

import logging
import math
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import LogscanError
from ..core.flag import Flag
from .declaration import Call, command
from .flags import (
    FalseAlarmRate,
    Format,
    HistoryFlags,
    Model,
    Top,
    selection,
    workspace,
)
from .output import OutputFormat, emit

if TYPE_CHECKING:
    from ..analysis.thresholds.advice import Advice
    from ..core.records import Series
    from ..core.results import Results

log = logging.getLogger(__name__)


def _show(call: "Call[Results[Advice]]", format: Format, top: Top = 100) -> None:
    from ..reports.thresholds import advice_view
    from .job_names import with_job_names

    with_runs, with_rows = format is OutputFormat.markdown, format is OutputFormat.csv
    view = advice_view(call(), top, with_runs=with_runs, with_rows=with_rows)
    emit(with_job_names(view, call.arguments), format)


@command(show=_show)
def threshold(
    model: Model = None,
    *,
    current: Annotated[float | None, Flag("Judge the gate now in use.", "X")] = None,
    false_alarm_rate: FalseAlarmRate = 0.01,
    **flags: Unpack[HistoryFlags],
) -> "Results[Advice]":
    """Advise a floor or ceiling, with a backtest.

    The Markdown is a pull request's description, with the runs and their links.

    Example:
      logscan threshold hf_Bert --current 1.185
      logscan threshold hf_Bert --false-alarm-rate 5% --format markdown
    """
    from ..analysis.series_batches import in_batches
    from ..analysis.thresholds.advice import Advice, advise_all
    from ..core.percentages import read_rate
    from ..core.results import Results
    from .reading.gated_metric import metric_nearest
    from .reading.unmatched_decisions import warn_of_idle_decisions

    rate = read_rate(false_alarm_rate)
    if current is not None and not math.isfinite(current):
        raise LogscanError(f"--current must be a number, not {current}.")
    found = Results(Advice)
    ws = workspace(flags)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    models = history.by_model(selection(model, flags))
    for batch in in_batches(_gated(siblings, model, flags.get("metric")) for siblings in models):
        by_model = {one.series.key.model: one.siblings for one in batch}
        meant = {name: metric_nearest(siblings, current) for name, siblings in by_model.items()}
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


def _gated(siblings: "list[Series]", model: str | None, metric: str | None) -> "list[Series]":
    from ..analysis.fitting import has_number
    from ..core.metrics import is_explanatory

    numeric = (one for one in siblings if one.rows.where(has_number).height)
    gated = [one for one in numeric if metric or not is_explanatory(one.key.metric)]
    if model or not any(one.muted for one in gated):
        return gated
    log.info("Muted series are left out. Name a model to see its own.")
    return [one for one in gated if not one.muted]
