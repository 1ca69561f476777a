"""What parsing gives: jobs, each with its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import attrgetter, iconcat
from typing import NamedTuple

import polars as pl

from ..records import MEASUREMENT_ATTRIBUTES, MEASUREMENTS, Job, Measurement

_CELLS = [attrgetter(attribute) for attribute in MEASUREMENT_ATTRIBUTES.values()]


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
        times = [*map(attrgetter("time"), self.rows), *(frame["time"].min() for frame in self.frames)]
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


class Columns(NamedTuple):
    """A job's rows on their way into a frame."""

    cells: list[list[object]]  # for each column of MEASUREMENTS, or none at all
    frames: list[pl.DataFrame]

    @classmethod
    def of(cls, job: ParsedJob) -> "Columns":
        return cls([list(map(cell, job.rows)) for cell in _CELLS] if job.rows else [], job.frames)


def to_frame(jobs: Sequence[Columns]) -> pl.DataFrame:
    """The MEASUREMENTS of all these jobs, in order: `count` rows for each."""
    filled = [job.cells for job in jobs if job.cells]
    of_rows = pl.DataFrame(
        _column(name, reduce(iconcat, (cells[at] for cells in filled), []))
        for at, name in enumerate(MEASUREMENTS)
    )
    parts, done, end = [], 0, 0
    for cells, frames in jobs:
        start, end = end, end + (len(cells[0]) if cells else 0)
        if frames:
            merged = pl.concat([of_rows[start:end], *frames], rechunk=False)
            in_order = merged if merged["line"].is_sorted() else merged.sort("line", maintain_order=True)
            parts += [of_rows[done:start], in_order]
            done = end
    return pl.concat([*parts, of_rows[done:]], rechunk=False)


def _column(name: str, cells: list[object]) -> pl.Series:
    # Most settings are null throughout, and Polars is slow to find that out.
    if not any(cells) and cells.count(None) == len(cells):
        return pl.Series(name, dtype=MEASUREMENTS[name]).clear(len(cells))
    return pl.Series(name, cells, MEASUREMENTS[name])
