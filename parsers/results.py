"""What parsing gives: jobs, each with its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

import polars as pl

from ..records import MEASUREMENT_ATTRIBUTES, MEASUREMENTS, Job, Measurement


@dataclass(slots=True)
class ParsedJob:
    job: Job
    rows: list[Measurement] = field(default_factory=list)
    part: str = ""  # tells apart the jobs of one file; "" for the file's own
    frames: list[pl.DataFrame] = field(default_factory=list)  # more rows, as MEASUREMENTS

    @property
    def count(self) -> int:
        return len(self.rows) + sum(map(len, self.frames))

    @property
    def first_time(self) -> datetime | None:
        times = [*(row.time for row in self.rows), *(frame["time"].min() for frame in self.frames)]
        return min((time for time in times if isinstance(time, datetime)), default=None)

    @property
    def measurements(self) -> list[Measurement]:
        """Every row as an object, in the file's order. `to_frame` is the fast way."""
        more = (Measurement.from_row(row) for frame in self.frames for row in frame.iter_rows(named=True))
        return sorted([*self.rows, *more], key=attrgetter("line")) if self.frames else self.rows

    def name_unnamed(self, model: str) -> None:
        for row in self.rows:
            row.model = row.model or model
        self.frames = [frame.with_columns(pl.col("model").fill_null(model)) for frame in self.frames]


def to_frame(jobs: Sequence[ParsedJob]) -> pl.DataFrame:
    """The MEASUREMENTS of all these jobs, in order: `count` rows for each."""
    rows = [row for job in jobs for row in job.rows]
    # A column at a time: tuples for every row at once would double the memory that a dense log takes.
    of_rows = pl.DataFrame(
        _column(name, list(map(attrgetter(attribute), rows)))
        for name, attribute in MEASUREMENT_ATTRIBUTES.items()
    )
    parts, start, end = [], 0, 0
    for job in jobs:
        end += len(job.rows)
        if job.frames:
            own = [of_rows[end - len(job.rows) : end], *job.frames]
            merged = pl.concat(own, rechunk=False)
            in_order = merged if merged["line"].is_sorted() else merged.sort("line", maintain_order=True)
            parts += [of_rows[start : end - len(job.rows)], in_order]
            start = end
    return pl.concat([*parts, of_rows[start:]], rechunk=False)


def _column(name: str, cells: list[object]) -> pl.Series:
    # Most settings are null throughout, and Polars is slow to find that out.
    if not any(cells) and cells.count(None) == len(cells):
        return pl.Series(name, dtype=MEASUREMENTS[name]).clear(len(cells))
    return pl.Series(name, cells, MEASUREMENTS[name])
