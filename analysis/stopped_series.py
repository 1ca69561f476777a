"""Series that have stopped reporting. Times are in microseconds since 1970."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache, cached_property, lru_cache

import numpy as np
import polars as pl

from ..core.records import JOBS, Series
from ..core.series_key import SOURCE_FIELDS

DAY = timedelta(days=1) // timedelta(microseconds=1)
# A pause counts when it is this many times the series' ordinary ones: those that 9 in 10 stay within.
_UNUSUAL = 3
_ORDINARY_SHARE = 0.9
# A long weekend is no silence.
_SHORTEST_SILENCE = 4 * DAY
# Fewer runs show no rhythm to fall out of.
FEWEST_RUNS = 3


def times_of(series: Series) -> np.ndarray:
    """The distinct times of its runs, oldest first."""
    return _distinct(series.rows.array(moments).tobytes())


def moments(points: pl.DataFrame) -> np.ndarray:
    return points.get_column("time").to_numpy()


@lru_cache(maxsize=1024)  # many series have the same runs
def _distinct(ran_at: bytes) -> np.ndarray:
    times = np.frombuffer(ran_at, "datetime64[us]")
    return np.unique(times[~np.isnat(times)]).astype(np.int64)


def longest_usual_pause(times: np.ndarray) -> int:
    """Needs two times or more."""
    return max(_limit(times), _SHORTEST_SILENCE)


def _limit(times: np.ndarray) -> int:
    """The longest pause between these that is not unusual."""
    return _UNUSUAL * int(np.sort(times[1:] - times[:-1])[int(_ORDINARY_SHARE * (len(times) - 2))])


class Schedule:
    """When each source's jobs ran. A series is silent only while other jobs of its repository go on."""

    def __init__(
        self, jobs: Callable[[], pl.DataFrame] = JOBS.to_frame, until: datetime | None = None
    ) -> None:
        """`jobs` is called when a series is first asked about. Those after `until` do not count."""
        self._read_jobs, self._until = jobs, until
        self._times_of, self._overdue = cache(self._find_times), lru_cache(1024)(self._find_overdue)

    @cached_property
    def _jobs(self) -> pl.DataFrame:
        jobs = self._read_jobs().select("branch", *SOURCE_FIELDS, time=pl.coalesce("run_time", "time"))
        return jobs.filter(pl.col("time") <= self._until if self._until else pl.col("time").is_not_null())

    def _find_times(self, branch: str | None, *source: str | None) -> np.ndarray:
        """Other branches' jobs are no sign that a series of this one is due."""
        same = (pl.col(field).eq_missing(value) for field, value in zip(SOURCE_FIELDS, source, strict=False))
        jobs = self._jobs.filter(*same, pl.col("branch").is_null() | pl.col("branch").eq_missing(branch))
        return np.unique(jobs["time"].to_physical().to_numpy())

    def has_stopped(self, series: Series) -> bool:
        if series.rows.item("time", -1) is None or len(times := times_of(series)) < FEWEST_RUNS:
            return False
        return self.overdue_since(series, times) is not None

    def overdue_since(self, series: Series, times: np.ndarray) -> int | None:
        """The time of the job at which a series with runs at these times counts as stopped, if it has."""
        return self._overdue(times.tobytes(), series.rows.item("branch", -1), *series.key.source)

    def _find_overdue(self, ran_at: bytes, branch: str | None, *source: str | None) -> int | None:
        times = np.frombuffer(ran_at, np.int64)
        runs, others = self._times_of(branch, *source), self._times_of(branch, *source[:2])
        # Counting in its source's runs finds a dropped model within hours, however the runs are sharded.
        turns = runs.searchsorted(times, "right")
        passed_over = runs[turns[-1] + max(_limit(turns), _UNUSUAL) - 1 :]
        # But a burst of other jobs, sooner than its own next run is due, does not pass it over.
        passed_over = passed_over[passed_over >= times[-1] + _limit(times)]
        late = others[others.searchsorted(times[-1] + longest_usual_pause(times), "right") :]
        return min(map(int, [*passed_over[:1], *late[:1]]), default=None)
