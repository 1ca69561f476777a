"""`flaky`: series ranked by how much they vary for no lasting reason."""

import logging
from collections.abc import Mapping
from datetime import datetime

from ..analysis.flakiness import FlakySeries, rank_by_flakiness
from ..core.selection import Selection
from ..store.workspace import PathLike, Workspace
from .reading.series_request import SeriesRequest

log = logging.getLogger(__name__)


def flaky(
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[FlakySeries]:
    """Every series that is not muted, the flakiest first."""
    selection = Selection.of(model, metric=metric, where=where, since=since, until=until, last=last)
    request = SeriesRequest(Workspace(store, config).history(), selection)
    ranked, muted = rank_by_flakiness(request.read(), request.wants)
    if muted:
        log.info("Left out: %d muted series.", muted)
    return ranked
