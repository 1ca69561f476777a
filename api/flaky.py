"""`flaky`: series ranked by how much they vary for no lasting reason."""

import logging
from collections.abc import Mapping

from ..analysis.flakiness import FlakySeries, flakiest_first, flakiness_of
from ..analysis.variants import labels
from .workspace import PathLike, Workspace

log = logging.getLogger(__name__)


def flaky(
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[FlakySeries]:
    """Every series that is not muted, the flakiest first."""
    ranked, muted = [], 0
    for of_model in Workspace(store, config).history().by_model(model, metric=metric, last=last, where=where):
        for series, label in zip(of_model, labels(of_model), strict=True):
            if series.muted is None:
                ranked.append(flakiness_of(series, label))
            else:
                muted += 1
    if muted:
        log.info("Left out: %d muted series.", muted)
    return sorted(ranked, key=flakiest_first)
