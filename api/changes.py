"""`changes`: the change points of the stored history."""

from collections.abc import Mapping

from ..analysis.changepoints.changes import PARTS_OF
from ..analysis.changepoints.search import Survey, survey
from .decisions import warn_of_idle_decisions
from .workspace import PathLike, Workspace


def changes(
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
    regressions: bool = False,
    all: bool = False,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> Survey:
    """Lasting shifts, the worst event first. `all` keeps those that are accepted or muted."""
    ws = Workspace(store, config)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    models = history.by_model(model, metric=with_parts(metric), last=last, where=where)
    found = survey(models, metric=metric, only_regressions=regressions, include_decided=all)
    if metric in PARTS_OF and not (found.searched or found.too_short):
        next(history.by_model(model, metric=metric, where=where))  # raises if there is no such metric
    return found


def with_parts(metric: str | None) -> str | None:
    """The metric to read: every one, if this one is a ratio of others."""
    return None if metric in PARTS_OF else metric
