"""Finds the metric that a number given as --threshold or --current is meant for."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from ...core.errors import LogscanError
from ...core.records import Series

log = logging.getLogger(__name__)

# Without --metric, a threshold is taken for a metric whose median is within this factor of it.
_PLAUSIBLE_FACTOR = 2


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


def metric_nearest(series: Sequence[Series], value: float | None) -> str | None:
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
