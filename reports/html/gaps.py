"""When results came and went: new series, those that stopped, long silences, and jobs that gave none."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from ...analysis.stopped_series import DAY, FEWEST_RUNS, Schedule, longest_usual_pause, times_of
from ...core.records import Series
from ...core.selection import Selection
from ...core.series_key import SOURCE_FIELDS, SeriesKey
from ..view import Span
from ..wording import count
from .findings import EmptyJob, Finding, Group, date_of

# A series or an event is new for this many days, counted back from the newest run.
_DAYS_NEW = 7


class Gaps:
    """Collects the gaps of each series that is added. Series that share a gap are listed together."""

    def __init__(
        self, jobs: pl.DataFrame, schedule: Schedule, selection: Selection, *, narrowed: bool
    ) -> None:
        """`jobs` are as `list --jobs` gives them, with their `files`. Gaps before --since are left out.

        Those with no results must be of the series' sources if `narrowed`, and with --last of their days too.
        """
        since, self._cut = selection.since, bool(selection.last)
        self._narrowed, self._schedule = narrowed, schedule
        jobs = jobs.filter(pl.col("excluded").is_null()).with_columns(time=pl.coalesce("run_time", "time"))
        self._empty = jobs.filter(pl.col("measurements") == 0, pl.col("time") >= since if since else True)
        self._first_day = since.timestamp() * 1e6 // DAY if since else -np.inf
        self._newest_job: int = jobs.select(pl.max("time").dt.epoch("us")).item() or 0
        self._last_day = 0
        self._starts: dict[tuple[str | None, ...], float] = {}
        self._began: dict[int, list[Finding]] = defaultdict(list)
        self._stopped: dict[int, list[Finding]] = defaultdict(list)
        self._noticed: dict[int, int] = {}  # for each last day, that by which its series were all overdue
        self._silent: dict[tuple[int, int], list[Finding]] = defaultdict(list)

    def add(self, position: int, series: Series) -> bool:
        """Returns whether the series has stopped."""
        times, source, row = times_of(series), series.key.source, Finding(position)
        self._starts[source] = min(self._starts.get(source, np.inf), times[0] if len(times) else -np.inf)
        if not len(times):
            return False
        first, last = int(times[0] // DAY), int(times[-1] // DAY)
        self._last_day = max(self._last_day, last)
        could_stop = len(times) >= FEWEST_RUNS and times[-1] < self._newest_job
        overdue = self._schedule.overdue_since(series, times) if could_stop else None
        if series.muted is None and not series.key.summary:
            self._began[first].append(row)
            if overdue is not None:
                self._stopped[last].append(row)
                self._noticed[last] = max(self._noticed.get(last, 0), overdue // DAY)
            if len(times) >= FEWEST_RUNS:
                for at in (times[1:] - times[:-1] > longest_usual_pause(times)).nonzero()[0]:
                    self._silent[int(times[at] // DAY), int(times[at + 1] // DAY)].append(row)
        return overdue is not None

    def is_new(self, time: datetime | None) -> bool:
        return time is not None and time.timestamp() * 1e6 // DAY > self._last_day - _DAYS_NEW

    def new_series(self) -> list[Group]:
        """The latest first. Those of the history's first day are no news, and --last hides when any began."""
        days = [] if self._cut else sorted(self._began, reverse=True)[:-1]
        return [
            Group(f"began on {date_of(day)}", self._began[day], (day, day), day <= self._last_day - _DAYS_NEW)
            for day in days
            if day >= self._first_day
        ]

    def stopped(self) -> list[Group]:
        """The latest first."""
        return [
            Group(f"stopped reporting after {date_of(day)}", rows, (day, self._noticed[day]))
            for day, rows in sorted(self._stopped.items(), reverse=True)
        ]

    def missing(self) -> list[Group]:
        """Jobs with no results, and then long silences, each the largest first."""
        empty = defaultdict(list)
        for job in self._empty.reverse().iter_rows(named=True):
            if not self._narrowed or self._concerns(job):
                about = ", ".join(filter(None, (job["files"], job["conclusion"])))
                name = job["test_config"] or job["name"]
                empty[name].append(EmptyJob(Span(job["job_id"], url=job["url"]), job["time"], about))
        jobs = [Group("with no results" + f", of {name}" * bool(name), rows) for name, rows in empty.items()]
        silences = [
            Group(f"had no results for {count(b - a, 'day')}, {date_of(a)} to {date_of(b)}", rows, (a, b))
            for (a, b), rows in sorted(self._silent.items(), reverse=True)
            if b >= self._first_day
        ]
        return sorted([*jobs, *silences], key=lambda group: (group.days is not None, -len(group.rows)))

    def _concerns(self, job: dict[str, Any]) -> bool:
        own = SeriesKey("", "", None, *(job[name] for name in SOURCE_FIELDS))
        time = job["time"].timestamp() * 1e6 if self._cut and job["time"] else np.inf
        return any(
            own.fits(SeriesKey("", "", None, *source)) and time >= start  # type: ignore[arg-type]
            for source, start in self._starts.items()
        )
