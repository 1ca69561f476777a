"""Where results are missing: jobs that gave none, series that stopped, and long silences."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...records import SOURCE_FIELDS, Series, SeriesKey
from ..view import Span
from ..wording import count, minute

# A pause counts when it is this many times the series' ordinary ones: those that 9 in 10 stay within.
_UNUSUAL = 3
_ORDINARY_SHARE = 0.9
_FEWEST_POINTS = 3
_DAY = timedelta(days=1) // timedelta(microseconds=1)
# A long weekend is no silence.
_SHORTEST_SILENCE = 4 * _DAY


class Gap(NamedTuple):
    title: str
    series: list[int]  # positions in the table of series
    jobs: list[tuple[Span, str]]  # each with what is known of it


class Gaps:
    """Collects the gaps of each series that is added. Series that share a gap are listed together."""

    def __init__(self, jobs: pl.DataFrame, *, narrowed: bool, recent: bool) -> None:
        """`jobs` are as `list --jobs` gives them.

        Those with no results must be of the series' sources if `narrowed`, and of their days too if `recent`.
        """
        self._narrowed, self._recent = narrowed or recent, recent
        jobs = jobs.filter(pl.col("excluded").is_null()).with_columns(time=pl.coalesce("run_time", "time"))
        self._empty = jobs.filter(pl.col("measurements") == 0)
        timed = jobs.drop_nulls("time").with_columns(pl.col("time").dt.epoch())
        self._runs = {
            source: np.unique(theirs["time"].to_numpy())
            for source, theirs in timed.partition_by(SOURCE_FIELDS, as_dict=True).items()
        }
        newest = timed.group_by("service", "repo").agg(pl.max("time"))
        self._newest = {(service, repo): time for service, repo, time in newest.rows()}
        self._starts: dict[SeriesKey, float] = {}
        self._stopped: dict[int, list[int]] = defaultdict(list)
        self._silent: dict[tuple[int, int], list[int]] = defaultdict(list)

    def add(self, position: int, series: Series) -> None:
        moments = series.points["time"].to_physical()
        times = (moments.drop_nulls() if moments.has_nulls() else moments).to_numpy()
        source = SeriesKey("", "", None, *series.key[3:6])
        self._starts[source] = min(self._starts.get(source, np.inf), times[0] if len(times) else -np.inf)
        if series.muted is not None or len(times) < _FEWEST_POINTS:
            return
        pauses = np.diff(times)
        longest = max(_limit(pauses), _SHORTEST_SILENCE)
        for at in np.flatnonzero(pauses > longest):
            self._silent[times[at] // _DAY, times[at + 1] // _DAY].append(position)
        # Counting in its source's runs finds a dropped model within hours, however the runs are sharded.
        runs = self._runs.get(series.key[3:6], times)
        turns = runs.searchsorted(times, "right")
        passed_over = len(runs) - turns[-1] >= max(_limit(np.diff(turns)), _UNUSUAL)
        if passed_over or self._newest.get(series.key[3:5], 0) - times[-1] > longest:
            self._stopped[times[-1] // _DAY].append(position)

    def found(self) -> list[Gap]:
        empty = [
            (Span(job["job_id"], url=job["url"]), _about(job))
            for job in self._empty.reverse().iter_rows(named=True)
            if not self._narrowed or self._concerns(job)
        ]
        stopped = (
            Gap(f"{count(len(series), 'series', 'series')} stopped reporting after {_date(day)}", series, [])
            for day, series in sorted(self._stopped.items(), reverse=True)
        )
        silent = (
            Gap(f"No results for {end - start} days, {_date(start)} to {_date(end)}", series, [])
            for (start, end), series in sorted(self._silent.items(), reverse=True)
        )
        without = [Gap(f"{count(len(empty), 'job')} with no results", [], empty)] if empty else []
        return [*without, *stopped, *silent]

    def _concerns(self, job: dict[str, Any]) -> bool:
        own = SeriesKey("", "", None, *(job[name] for name in SOURCE_FIELDS))
        time = job["time"].timestamp() * 1e6 if self._recent and job["time"] else np.inf
        return any(own.fits(source) and time >= start for source, start in self._starts.items())


def _limit(pauses: np.ndarray) -> int:
    return _UNUSUAL * int(np.sort(pauses)[int(_ORDINARY_SHARE * (len(pauses) - 1))])


def _date(day: int) -> str:
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(days=int(day)):%Y-%m-%d}"


def _about(job: dict[str, Any]) -> str:
    known = job["time"] and minute(job["time"]), job["conclusion"], job["test_config"] or job["name"]
    return ", ".join(filter(None, known))
