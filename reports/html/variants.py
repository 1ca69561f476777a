"""The series as `compare` reads them. Where one replaced another, a chart of the page holds them in turn."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...analysis.variants import labels
from ...core.records import Series
from ...core.summaries import without_inaccurate


class Variant(NamedTuple):
    series: Series
    start: int  # its first point in the joined series
    label: str | None  # None where it is the joined series' own
    rank: int  # among its model's series
    command: str  # it re-runs the job JOB, or is a comment that says how to get one that does
    # For each accuracy test of its model, the test's source and labels, and the jobs in which that failed.
    inaccurate: list[tuple[dict[str, str], list[str]]]


class ModelVariants:
    def __init__(
        self,
        unjoined: Sequence[Series],
        accuracy: Sequence[Series],
        command: Callable[..., str],
        *,
        is_joined: bool,
    ) -> None:
        """`accuracy` holds the accuracy tests, where --metric left them out of `unjoined`."""
        self._unjoined, self._command = unjoined, command
        self._labels = labels(unjoined) if is_joined else [None] * len(unjoined)
        self._tests = [
            one for one in (*unjoined, *accuracy) if one.key.name == (unjoined[0].key.model, "accuracy")
        ]
        self._ranks = defaultdict(list)
        for rank, one in enumerate(unjoined):
            self._ranks[one.key.metric, one.key.labels.json].append(rank)

    def of(self, joined: Series) -> list[Variant]:
        if joined.rows.column("variant") is None:
            ranks = self._ranks[joined.key.metric, joined.key.labels.json]
            return [self._variant(next(n for n in ranks if self._unjoined[n] is joined), 0)]
        variants, start, jobs = [], 0, joined.points["job_id"]
        while start < len(jobs):
            ranks = self._ranks[joined.key.metric, joined.points["labels"][start]]
            rank = next(n for n in ranks if self._unjoined[n].points["job_id"][0] == jobs[start])
            variants.append(self._variant(rank, start))
            start += self._unjoined[rank].points.height
        return variants

    def _variant(self, rank: int, start: int) -> Variant:
        series, inaccurate = self._unjoined[rank], []
        for test in self._tests:
            (kept,) = without_inaccurate([series], [test])
            if kept is not series:
                jobs = set(series.points["job_id"]).difference(kept.points["job_id"])
                inaccurate.append((test.key.stated(), sorted(jobs)))
        command = self._command(series.key, siblings=self._unjoined)
        return Variant(series, start, self._labels[rank], rank, command, inaccurate)
