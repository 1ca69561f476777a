"""Where results are missing: jobs that gave none, series that stopped, and long silences."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from ...analysis.stopped_series import DAY, FEWEST_RUNS, Schedule, longest_usual_pause, times_of
from ...core.records import Series
from ...core.series_key import SOURCE_FIELDS, SeriesKey
from ..view import Span
from ..wording import count


class MissingResults(NamedTuple):
    kind: Literal["empty", "stopped", "silent"]
    title: str
    span: tuple[int, int] | None  # its first and last day, counted from 1970
    series: Sequence[int] = ()  # positions in the index
    jobs: Sequence[tuple[Span, datetime | None, str]] = ()  # each with its time and what else is known


class Gaps:
    """Collects the gaps of each series that is added. Series that share a gap are listed together."""

    def __init__(self, jobs: pl.DataFrame, since: datetime | None, *, narrowed: bool, recent: bool) -> None:
        """`jobs` are as `list --jobs` gives them, with their `files`. Gaps before `since` are left out.

        Those with no results must be of the series' sources if `narrowed`, and of their days too if `recent`.
        """
        self._narrowed, self._recent = narrowed or recent, recent
        jobs = jobs.filter(pl.col("excluded").is_null()).with_columns(time=pl.coalesce("run_time", "time"))
        self._empty = jobs.filter(pl.col("measurements") == 0, pl.col("time") >= since if since else True)
        self._first_day = since.timestamp() * 1e6 // DAY if since else -np.inf
        self._schedule = Schedule(lambda: jobs)
        self._starts: dict[SeriesKey, float] = {}
        self._stopped: dict[int, list[int]] = defaultdict(list)
        self._silent: dict[tuple[int, int], list[int]] = defaultdict(list)

    def add(self, position: int, series: Series) -> None:
        times = times_of(series)
        source = SeriesKey("", "", None, *series.key.source)
        self._starts[source] = min(self._starts.get(source, np.inf), times[0] if len(times) else -np.inf)
        if series.muted is not None or len(times) < FEWEST_RUNS:
            return
        for at in np.flatnonzero(np.diff(times) > longest_usual_pause(times)):
            self._silent[times[at] // DAY, times[at + 1] // DAY].append(position)
        if self._schedule.overdue_since(series, times) is not None:
            self._stopped[times[-1] // DAY].append(position)

    def found(self) -> list[MissingResults]:
        """The largest first, then the newest."""
        empty = defaultdict(list)
        for job in self._empty.reverse().iter_rows(named=True):
            if not self._narrowed or self._concerns(job):
                about = ", ".join(filter(None, (job["files"], job["conclusion"])))
                name = job["test_config"] or job["name"]
                empty[name].append((Span(job["job_id"], url=job["url"]), job["time"], about))
        gaps = [MissingResults("empty", name or "", None, jobs=jobs) for name, jobs in empty.items()]
        gaps += (
            MissingResults("stopped", f"stopped reporting after {_date(day)}", (day, day), series)
            for day, series in sorted(self._stopped.items(), reverse=True)
        )
        gaps += (
            MissingResults(
                "silent",
                f"had no results for {count(b - a, 'day')}, {_date(a)} to {_date(b)}",
                (a, b),
                series,
            )
            for (a, b), series in sorted(self._silent.items(), reverse=True)
        )
        recent = (gap for gap in gaps if gap.span is None or gap.span[1] >= self._first_day)
        return sorted(recent, key=lambda gap: -len(gap.series or gap.jobs))

    def _concerns(self, job: dict[str, Any]) -> bool:
        own = SeriesKey("", "", None, *(job[name] for name in SOURCE_FIELDS))
        time = job["time"].timestamp() * 1e6 if self._recent and job["time"] else np.inf
        return any(own.fits(source) and time >= start for source, start in self._starts.items())


def _date(day: int) -> str:
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(days=int(day)):%Y-%m-%d}"
