"""What parsing gives: jobs, each with its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from itertools import chain
from operator import attrgetter, iconcat
from typing import Any

import polars as pl

from ..core.records import MEASUREMENT_ATTRIBUTES, MEASUREMENTS, Job, Measurement

_CELLS = {name: attrgetter(attribute) for name, attribute in MEASUREMENT_ATTRIBUTES.items()}


@dataclass(slots=True)
class ParsedJob:
    job: Job
    rows: list[Measurement] = field(default_factory=list)
    part: str = ""  # tells apart the jobs of one file; "" for the file's own
    frames: list[pl.DataFrame] = field(default_factory=list)  # more rows, as MEASUREMENTS
    # In place of `rows`, in a job that has come from another process: a list for each column.
    cells: dict[str, list[Any]] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        # Lists of cells pickle in half the time of objects, and a frame is made from such lists anyway.
        cells = {name: self.column(name) for name in _CELLS} if self.rows else self.cells
        return ParsedJob, (self.job, [], self.part, self.frames, cells)

    def column(self, name: str) -> list[Any]:
        """One column of the rows that are not in `frames`."""
        return self.cells[name] if self.cells else list(map(_CELLS[name], self.rows))

    @property
    def count(self) -> int:
        return len(self.cells["line"] if self.cells else self.rows) + sum(map(len, self.frames))

    @property
    def first_time(self) -> datetime | None:
        times: list[Any] = [*self.column("time"), *(frame["time"].min() for frame in self.frames)]
        return min(filter(None, times), default=None)

    @property
    def measurements(self) -> list[Measurement]:
        """Every row as an object, in the file's order. `to_frame` is the fast way."""
        if not (self.frames or self.cells):
            return self.rows
        return list(map(Measurement.from_row, to_frame([self]).iter_rows(named=True)))

    def name_unnamed(self, model: str) -> None:
        for row in self.rows:
            row.model = row.model or model
        self.frames = [frame.with_columns(pl.col("model").fill_null(model)) for frame in self.frames]


@dataclass(frozen=True)
class ParsedFile:
    jobs: list[ParsedJob]  # empty for a table
    table: pl.DataFrame | None  # ROWS
    warnings: list[str]
    is_description: bool = False  # of a machine or of benchmarks, and so no run that lacks results
    remembered: dict[str, str] = field(default_factory=dict)  # as in ParsedTable
    recognised: bool = False  # by a format that comes before tables


def to_frame(jobs: Sequence[ParsedJob]) -> pl.DataFrame:
    """The MEASUREMENTS of all these jobs, in order: `count` rows for each."""
    listed = [job for job in jobs if job.rows or job.cells]
    # A column at a time: all at once would double the memory that a dense log takes.
    of_rows = pl.DataFrame(
        _column(name, reduce(iconcat, (job.column(name) for job in listed), [])) for name in MEASUREMENTS
    )
    parts, done, end = [], 0, 0
    for job in jobs:
        start, end = end, end + job.count - sum(map(len, job.frames))
        if job.frames:
            merged = pl.concat([of_rows[start:end], *job.frames], rechunk=False)
            in_order = merged if merged["line"].is_sorted() else merged.sort("line", maintain_order=True)
            parts += [of_rows[done:start], in_order]
            done = end
    return pl.concat([*parts, of_rows[done:]], rechunk=False)


def _column(name: str, cells: list[Any]) -> pl.Series:
    # Most settings are null throughout, and Polars is slow to find that out.
    if not any(cells) and cells.count(None) == len(cells):
        return pl.Series(name, dtype=MEASUREMENTS[name]).clear(len(cells))
    if name == "samples":  # Polars would make a Series of each list
        lengths = pl.Series([len(samples or ()) for samples in cells])
        values = pl.Series(list(chain.from_iterable(filter(None, cells))), dtype=pl.Float64)
        owners = pl.int_range(len(cells), eager=True).repeat_by(lengths).explode().drop_nulls()
        lists = pl.DataFrame({"row": owners, name: values}).group_by("row", maintain_order=True).agg(name)
        return lists[name].gather((lengths.sign().cum_sum() - 1).set(lengths == 0, None))
    return pl.Series(name, cells, MEASUREMENTS[name])
