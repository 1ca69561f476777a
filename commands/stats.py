"""`stats`: the distribution and noise of a model's series."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

from ..analysis.failures import with_implied_passes
from ..analysis.stats import SeriesStats, describe, most_informative_first
from ..core.errors import LogscanError
from ..core.records import Series
from ..core.selection import Selection
from ..rerun.command_line import rerun_command
from ..rerun.settings import as_flags
from ..store.history import NothingFoundError
from ..store.workspace import PathLike, Workspace
from .reading.series_request import with_parts

log = logging.getLogger(__name__)

# Without --metric, a threshold is taken for a metric whose median is within this factor of it.
_PLAUSIBLE_FACTOR = 2


def stats(
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    threshold: float | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[SeriesStats]:
    """The distribution, verdict and suspicious points of each series, a model's most telling first."""
    check_threshold(threshold)
    ws = Workspace(store, config)
    history = ws.history()
    local_flags = as_flags({"store": store and os.fspath(store), "config": config and os.fspath(config)})
    command = partial(rerun_command, ws, where=where, local_flags=local_flags)
    found = []
    selection = Selection.of(model, metric=metric, where=where, since=since, until=until, last=last)
    for siblings in history.by_model(with_parts(selection)):
        filled = with_implied_passes(siblings)
        chosen = sorted((s for s in filled if metric in (None, s.key.metric)), key=most_informative_first)
        gated = gated_metric(chosen, threshold) if chosen and threshold is not None else None
        found += [
            describe(
                series,
                partial(command, series.key, siblings=siblings),
                threshold=threshold if series.key.metric == gated else None,
                siblings=siblings,
            )
            for series in chosen
        ]
    if not found:
        raise NothingFoundError(history.why_nothing(selection))
    return found


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise LogscanError(f"--threshold must be a finite number, not {threshold}.")


def gated_metric(series: Sequence[Series], threshold: float) -> str:
    """The one metric that a threshold is meant for."""
    medians = [(one.key.metric, one.points["value"].median()) for one in series]
    numeric = [(metric, median) for metric, median in medians if isinstance(median, float)]
    names = list(dict.fromkeys(metric for metric, _ in numeric))
    if not names:
        raise LogscanError("--threshold is for numbers, and these series hold only statuses. Leave it out.")
    if len(names) == 1:
        return names[0]
    for metric, median in numeric:
        if median and 1 / _PLAUSIBLE_FACTOR <= threshold / median <= _PLAUSIBLE_FACTOR:
            log.info("The threshold is applied to %s. --metric chooses another.", metric)
            return metric
    log.warning(
        "the threshold is far from every metric's values, so it is applied to %s. --metric chooses another.",
        names[0],
    )
    return names[0]
