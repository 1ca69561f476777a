"""Reads the series that a command was asked about, and enough others to tell what their jobs were like."""

import logging
from collections.abc import Iterator, Mapping
from datetime import datetime

from ..analysis.changepoints.changes import PARTS_OF
from ..analysis.gates.prior_runs import MAIN_BRANCHES
from ..core.records import Series, SeriesKey
from ..store.history import History, NothingFoundError

log = logging.getLogger(__name__)

# With a model named, others are read too, up to this many in all.
_MODELS_FOR_JOB_NOISE = 40


def with_parts(metric: str | None) -> str | None:
    """The metric to read: every one, if this one is a ratio of others or its passes are implied by them."""
    return None if metric in (*PARTS_OF, "run_status") else metric


class SeriesRequest:
    def __init__(self, history: History, model: str | None, metric: str | None) -> None:
        self._history, self._model, self._metric = history, model, metric
        self._named = None if model is None else set(history.models_named(model))

    def wants(self, key: SeriesKey) -> bool:
        return self._metric in (None, key.metric) and (self._named is None or key.model in self._named)

    def read(
        self,
        last: int | None,
        where: Mapping[str, str] | None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        *,
        detail: bool = False,
    ) -> Iterator[list[Series]]:
        """Each model's series in turn. Raises, saying what the store does hold, if none is wanted."""
        warn_of_other_branches(self._history, where)
        found = False
        try:
            for siblings in self._history.by_model(
                self._models(),
                metric=with_parts(self._metric),
                last=last,
                where=where,
                since=since,
                until=until,
                detail=detail,
            ):
                found = found or any(self.wants(one.key) for one in siblings)
                yield siblings
        except NothingFoundError:
            pass  # it would name the other models too
        if not found:
            raise NothingFoundError(self._history.why_nothing(self._model, self._metric, where, since, until))

    def _models(self) -> list[str] | None:
        if self._named is None:
            return None
        stored = self._history.models()
        named, others = [m for m in stored if m in self._named], [m for m in stored if m not in self._named]
        room = max(_MODELS_FOR_JOB_NOISE - len(named), 0) if named else 0
        return sorted([*named, *others[:: len(others) // (room or 1) or 1][:room]])


def warn_of_other_branches(history: History, where: Mapping[str, str] | None) -> None:
    """A pull request's runs would read as changes and as noise of the main branch."""
    if "branch" in (where or {}):
        return
    branches = set(history.jobs()["branch"].drop_nulls())
    if (main := next((name for name in MAIN_BRANCHES if name in branches), None)) and len(branches) > 1:
        log.warning(
            "runs of %d branches are read as one history. To keep to one: --where branch=%s",
            len(branches),
            main,
        )
