"""`changes`: the change points of the stored history."""

from collections.abc import Mapping
from datetime import datetime

from ..analysis.changepoints.search import ChangeFilter, FoundChanges, find_changes
from ..analysis.run_order import RunOrder
from ..core.percentages import read_percent
from ..core.selection import Selection
from ..core.times import parse_span
from ..store.workspace import PathLike, Workspace
from .reading.series_request import SeriesRequest
from .reading.unmatched_decisions import warn_of_idle_decisions


def changes(
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    min_change: float | str | None = None,
    regressions: bool = False,
    all: bool = False,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> FoundChanges:
    """Lasting shifts, the worst event first. `all` keeps those that are accepted or muted.

    `since`, `until` and `min_change` (in percent) choose which are listed; the whole history is searched.
    """
    start, end = parse_span(since, until)
    listed = ChangeFilter(
        only_regressions=regressions,
        include_decided=all,
        since=start,
        until=end,
        min_change_pct=read_percent(min_change, "--min-change") or 0,
    )
    ws = Workspace(store, config)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    request = SeriesRequest(history, Selection.of(model, metric=metric, where=where, last=last))
    return find_changes(request.read(), listed, request.wants, RunOrder(history.commits, history.jobs))
