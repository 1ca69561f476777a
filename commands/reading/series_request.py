"""Reads the series that a command was asked about, and enough others to spot jobs that were slow overall."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...analysis.changepoints.changes import PARTS_OF
from ...analysis.stopped_series import Schedule
from ...analysis.workloads import WORK_METRICS
from ...core.records import Series
from ...core.selection import Selection
from ...core.series_key import SeriesKey
from ...store.history import History, NothingFoundError

# When a model is named, other models are read too, up to this total, to estimate each job's noise.
_MODELS_FOR_JOB_NOISE = 40


def with_parts(selection: Selection) -> Selection:
    """Widens the selection to all metrics if the chosen one, a ratio or run_status, depends on others."""
    return replace(selection, metric=None) if selection.metric in (*PARTS_OF, "run_status") else selection


class SeriesRequest:
    def __init__(self, history: History, selection: Selection) -> None:
        self._history, self._selection = history, selection
        self.schedule = Schedule(history.jobs, selection.until)
        self._named = None if selection.model is None else set(history.models_named(selection.model))

    def wants(self, key: SeriesKey) -> bool:
        return self._selection.metric in (None, key.metric) and (
            self._named is None or key.model in self._named
        )

    def read(self, *, detail: bool = False) -> Iterator[list[Series]]:
        """Each model's series in turn. Raises, saying what the store does hold, if none is wanted."""
        found, wider = False, replace(with_parts(self._selection), model=self._models())
        if wider.metric and self._history.has_metric(list(WORK_METRICS)):  # the work may explain a move
            wider = replace(wider, metric=None)
        with suppress(NothingFoundError):  # its message would name the extra models too
            for siblings in self._history.by_model(wider, detail=detail):
                found = found or any(self.wants(one.key) for one in siblings)
                yield siblings
        if not found:
            raise NothingFoundError(self._history.why_nothing(self._selection))

    def _models(self) -> str | Sequence[str] | None:
        if self._named is None or self._history.names_summary(self._selection):
            return self._selection.model
        stored = self._history.models()
        named, others = [m for m in stored if m in self._named], [m for m in stored if m not in self._named]
        room = max(_MODELS_FOR_JOB_NOISE - len(named), 0) if named else 0
        return sorted([*named, *others[:: len(others) // (room or 1) or 1][:room]])
