"""Series that have stopped reporting. Times are in microseconds since 1970."""

from datetime import timedelta

import numpy as np
import polars as pl

from ..core.series_key import SOURCE_FIELDS, SeriesKey

DAY = timedelta(days=1) // timedelta(microseconds=1)
# A pause counts when it is this many times the series' ordinary ones: those that 9 in 10 stay within.
_UNUSUAL = 3
_ORDINARY_SHARE = 0.9
# A long weekend is no silence.
_SHORTEST_SILENCE = 4 * DAY


def longest_usual_pause(times: np.ndarray) -> int:
    """Needs two times or more."""
    return max(_limit(np.diff(times)), _SHORTEST_SILENCE)


def _limit(pauses: np.ndarray) -> int:
    return _UNUSUAL * int(np.sort(pauses)[int(_ORDINARY_SHARE * (len(pauses) - 1))])


class Schedule:
    """When each source's jobs ran. A series is silent only while other jobs of its repository go on."""

    def __init__(self, jobs: pl.DataFrame) -> None:
        timed = jobs.select(*SOURCE_FIELDS, time=pl.coalesce("run_time", "time").dt.epoch()).drop_nulls(
            "time"
        )
        self._of_source, self._of_repo = (
            {
                name: np.unique(theirs["time"].to_numpy())
                for name, theirs in timed.partition_by(fields, as_dict=True).items()
            }
            for fields in (SOURCE_FIELDS, SOURCE_FIELDS[:2])
        )

    def overdue_since(self, key: SeriesKey, times: np.ndarray) -> int | None:
        """The time of the job at which a series with runs at these times counts as stopped, if it has."""
        # Counting in its source's runs finds a dropped model within hours, however the runs are sharded.
        runs, others = self._of_source.get(key.source, times), self._of_repo.get(key.source[:2], times)
        turns = runs.searchsorted(times, "right")
        passed_over = runs[turns[-1] + max(_limit(np.diff(turns)), _UNUSUAL) - 1 :]
        # But a burst of other jobs, sooner than its own next run is due, does not pass it over.
        passed_over = passed_over[passed_over >= times[-1] + _limit(np.diff(times))]
        late = others[others.searchsorted(times[-1] + longest_usual_pause(times), "right") :]
        return min(map(int, [*passed_over[:1], *late[:1]]), default=None)
