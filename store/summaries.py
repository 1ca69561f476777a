"""Which summaries a selection wants, and what must be read for them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from ..core.config import Config, Summary
from ..core.records import ROWS, Series
from ..core.selection import Selection
from ..core.series_key import SOURCE_FIELDS
from ..core.summaries import UNASKED, Summariser
from .series import STORED, with_decisions

Sides = dict[int, list[Series]]


def named_summaries(selection: Selection, config: Config) -> list[Summary]:
    """The best of a model's settings is named as a metric, and a summary of several models as a model."""
    return [
        one
        for one in (*UNASKED, *config.summaries)
        if one.name == (selection.metric if one.kind == "best" else selection.model)
    ]


def _metric(summary: Summary) -> str | None:
    return {"best": summary.name, "pass_rate": "pass_rate"}.get(summary.kind, summary.metric)


class WantedSummaries:
    def __init__(
        self, selection: Selection, config: Config, commits: pl.DataFrame, has_statuses: Callable[[], bool]
    ) -> None:
        self._selection, self._config, self._commits = selection, config, commits
        wanted = named = named_summaries(selection, config)
        if selection.summaries and not named:
            wanted = [
                one
                for one in (*UNASKED, *config.summaries)
                if (one.kind == "best" or selection.model is None)
                and selection.metric in (None, _metric(one) or selection.metric)
                and (one.kind != "pass_rate" or has_statuses())
            ]
        self._best = [one for one in wanted if one.kind == "best"]
        self._suites = [Summariser(one, commits) for one in wanted if one.kind != "best"]
        # The series to read, and the only metrics to read of them, if not all.
        self.members = replace(selection, metric=None, last=None) if wanted else selection
        if self._suites:
            self.members = replace(self.members, model=None)
        self.metrics: list[str] = []
        if wanted and selection.metric not in (None, "pass_rate"):
            parts = (name for one in self._best for name in (one.metric, *one.at_most, *one.at_least))
            self.metrics = [name for name in (selection.metric, "accuracy", *parts) if name]

    def beside(self, sides: Sides) -> Sides:
        """The selected ones of these `members`, which are of whole models, and each model's own summaries."""
        if not (self._best or self._suites):
            return sides
        for summariser in self._suites:
            summariser.add(sides)
        best = [Summariser(one, self._commits) for one in self._best]
        for summariser in best:
            summariser.add(sides)
        only_summaries = self._suites and self._selection.model is not None
        return self._selected({} if only_summaries else sides, best)

    def of_suites(self) -> Sides:
        """Once every model has passed through `beside`."""
        return self._selected({}, self._suites)

    def _selected(self, sides: Sides, summarisers: list[Summariser]) -> Sides:
        found = defaultdict(list, {side: list(series) for side, series in sides.items()})
        for summariser in summarisers:
            for side, series in summariser.series().items():
                found[side] += (with_decisions(s.key, s.direction, s.rows, self._config) for s in series)
        for side, series in found.items():
            last = self._selection.last if side == STORED else None
            found[side] = [
                replace(one, points=one.rows[-last:]) if last else one
                for one in sorted(series, key=lambda one: one.key.model)
                if self._selection.metric in (None, one.key.metric)
            ]
        return found


def as_rows(series: Series) -> pl.DataFrame:
    """A summary's points as ROWS."""
    key = series.key
    stated = {"model": key.model, "metric": key.metric, "unit": key.unit, "direction": series.direction}
    stated |= dict(zip(SOURCE_FIELDS, key.source, strict=True), labels=key.labels.json)
    return series.points.select(
        name if name in series.points else pl.lit(stated.get(name), kind).alias(name)
        for name, kind in ROWS.items()
    )
