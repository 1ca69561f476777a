"""A series as `watch` reads it: its recent runs, each with a place in the order of commits."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from ..analysis.failures import passes_of, with_implied_passes
from ..analysis.fitting import values_of
from ..analysis.gates.check_values import RUNS_TO_FAIL
from ..analysis.gates.policy import Policy
from ..analysis.gates.prediction import HISTORY_RUNS
from ..analysis.run_order import Range, RunOrder, RunRef
from ..analysis.series_batches import Labelled
from ..analysis.variants import join_replaced_variants, key_at, labels
from ..core.config import GateRule
from ..core.flat_keys import flat_keys
from ..core.records import Series
from ..core.series_key import SeriesKey


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def series_id(key: SeriesKey) -> str:
    """Open issues hold these ids. The unit is left out, since another store can have another one."""
    *own, params = flat_keys(key.labels).values()
    return short_hash(*key.name, None, *key.source, *own, params.json)


@dataclass(frozen=True, eq=False)
class Timeline:
    labelled: Labelled
    order: RunOrder
    peers: int  # the series of its model and metric that are in use and can be judged
    min_change: float | None  # in percent, where the user gave one

    @property
    def series(self) -> Series:
        return self.labelled.series

    @property
    def key(self) -> SeriesKey:
        return self.series.key

    @cached_property
    def id(self) -> str:
        return series_id(self.key)

    @cached_property
    def former_ids(self) -> set[str]:
        """Of the variants that this one replaced."""
        held = self.series.rows.values("labels") if self.series.rows.stated("variant") else []
        return {series_id(key_at(self.series, held.index(one))) for one in set(held)}

    @cached_property
    def jobs(self) -> list[str]:
        return self.series.rows.values("job_id")

    @cached_property
    def commits(self) -> list[str | None]:
        return self.series.rows.values("commit")

    @cached_property
    def times(self) -> list[datetime | None]:
        return self.series.rows.values("time")

    @cached_property
    def values(self) -> np.ndarray:
        """NaN where a run gave no number."""
        return self.series.rows.array(values_of)

    @cached_property
    def passes(self) -> np.ndarray:
        return passes_of(self.series.rows).astype(float)

    def run(self, at: int) -> RunRef:
        return RunRef(self.jobs[at], self.commits[at], self.times[at], self.series.rows.item("url", at))

    def place(self, at: int, *, by_commit: bool = True) -> float:
        return self.order.place(self.run(at), by_commit=by_commit)

    def span(self, before: int, after: int) -> Range:
        return self.order.span(self.run(before), self.run(after))

    def ran_since(self, since: datetime, at: int = -1) -> bool:
        return _ran_since(self.series, since, at)


def _ran_since(series: Series, since: datetime, at: int = -1) -> bool:
    """A run that states no time may be new."""
    time = series.rows.item("time", at)
    return time is None or time >= since


def timelines_of(
    models: Iterable[list[Series]], order: RunOrder, since: datetime, rules: Sequence[GateRule]
) -> Iterator[Timeline]:
    """`models` gives each model's series in turn. Of the runs before `since`, only a baseline is kept."""
    for of_model in models:
        recent = [_recent(one, since) for one in join_replaced_variants(with_implied_passes(of_model))]
        peers = Counter(o.key.metric for o in recent if o.rows.height > RUNS_TO_FAIL and _ran_since(o, since))
        for one, label in zip(recent, labels(recent), strict=True):
            least = Policy.of(rules, *one.key.name).min_change
            yield Timeline(Labelled(one, label, recent), order, peers[one.key.metric], least)


def _recent(series: Series, since: datetime) -> Series:
    if series.rows.height <= HISTORY_RUNS or (times := series.rows.column("time")) is None:
        return series
    old = np.count_nonzero(times.to_numpy() < np.datetime64(round(since.timestamp() * 1e6), "us"))
    return replace(series, points=series.rows[max(int(old) - HISTORY_RUNS, 0) :])


def by_id(timelines: Sequence[Timeline]) -> dict[str, Timeline]:
    former = {name: one for one in timelines for name in one.former_ids}
    return former | {one.id: one for one in timelines}
