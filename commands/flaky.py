"""`flaky`: series ranked by how much they vary for no lasting reason."""

import logging
from typing import TYPE_CHECKING, Unpack

from .declaration import Call, command
from .flags import (
    Format,
    HistoryFlags,
    Model,
    Top,
    selection,
    workspace,
)
from .output import emit

if TYPE_CHECKING:
    from ..analysis.flakiness import FlakySeries
    from ..core.results import Results

log = logging.getLogger(__name__)


def _show(call: "Call[Results[FlakySeries]]", format: Format, top: Top = 30) -> None:
    from ..reports.flakiness import flaky_view

    emit(flaky_view(call(), top), format)


@command(show=_show)
def flaky(model: Model = None, **flags: Unpack[HistoryFlags]) -> "Results[FlakySeries]":
    """Rank every series by flakiness.

    Series that flip between pass and fail come first, then numbers by their noise. Lasting changes, and
    whole jobs being fast or slow, are taken out of it.

    Example:
      logscan flaky
      logscan flaky --metric accuracy --last 50
    """
    from ..analysis.flakiness import FlakySeries, rank_by_flakiness
    from ..core.results import Results
    from .reading.series_request import SeriesRequest

    wanted = selection(model, flags)
    request = SeriesRequest(workspace(flags).history(), wanted)
    ranked, muted = rank_by_flakiness(request.read(), request.wants, request.schedule)
    if muted:
        log.info("Left out: %d muted series.", muted)
    return Results(FlakySeries, ranked)
