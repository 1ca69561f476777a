"""No row joins a series, or stays apart from one that it fits, without a word."""

import logging
from collections.abc import Iterable, Sequence

from ..core.records import POSITION, SeriesKey
from .identity import Assignment

log = logging.getLogger(__name__)

_REMEDY = "To choose, import them as a table with a column for each setting."


def explain_identity(assigned: Assignment, by_position: Sequence[SeriesKey]) -> None:
    if joined := [key for key in assigned.joined if key != assigned.series[key]]:
        key = min(joined, key=SeriesKey.order)
        log.info(
            "%s: rows that leave settings unstated join the series '%s', since %s.",
            _some(joined),
            assigned.series[key].describe() or assigned.series[key].unit,
            assigned.joined[key],
        )
    if assigned.unproven:
        other = assigned.unproven[min(assigned.unproven, key=SeriesKey.order)]
        log.warning(
            "%s: rows that leave settings unstated stay apart from the series '%s', since they share no job "
            "with it and their values are far from its own. %s",
            _some(assigned.unproven),
            other.describe() or other.unit,
            _REMEDY,
        )
    if assigned.ambiguous:
        log.warning(
            "%s: rows that leave settings unstated fit several series, so they stay apart. %s",
            _some(assigned.ambiguous),
            _REMEDY,
        )
    if by_position:
        log.warning(
            "%s: results of this name differ too much within a job to be repetitions, so they are kept apart "
            "by position. To name them, print what differs in the name, or capture it as a param.",
            _some(key._replace(params=key.params | {POSITION: None}) for key in by_position),
        )


def _some(keys: Iterable[SeriesKey]) -> str:
    ordered = sorted(keys, key=SeriesKey.order)
    names = list(
        dict.fromkeys(f"{key.model} {key.metric} {key.params.describe()}".strip() for key in ordered)
    )
    return names[0] + (f" (and {len(names) - 1:,} more)" if names[1:] else "")
