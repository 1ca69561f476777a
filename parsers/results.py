"""What parsing gives: jobs, each with its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from itertools import chain
from operator import attrgetter, iconcat
from typing import Any

import numpy as np
import polars as pl

from ..core.flat_keys import with_labels
from ..core.frames import hashed, positions_in
from ..core.records import MEASUREMENT_ATTRIBUTES, MEASUREMENTS, Job, Measurement
from ..core.units import meaning_of

_CELLS = {name: attrgetter(attribute) for name, attribute in MEASUREMENT_ATTRIBUTES.items()}


@dataclass(slots=True)
class ParsedJob:
    job: Job
    rows: list[Measurement] = field(default_factory=list)
    part: str = ""  # tells apart the jobs of one file; "" for the file's own
    frames: list[pl.DataFrame] = field(default_factory=list)  # more rows, from `columns.with_results`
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
    if not (frames := [frame for job in jobs for frame in job.frames]):
        return of_rows
    rows = pl.concat([of_rows, _completed(pl.concat(frames, how="diagonal"))], rechunk=False)
    framed = np.array([sum(map(len, job.frames)) for job in jobs])
    owners = np.tile(np.arange(len(jobs)), 2).repeat([*([job.count for job in jobs] - framed), *framed])
    order = np.lexsort((rows["line"].to_numpy(), owners))
    return rows if (np.diff(order) == 1).all() else rows[order]


def _completed(rows: pl.DataFrame) -> pl.DataFrame:
    """As MEASUREMENTS, with the defaults that single rows get."""
    rows = with_labels(rows.rename({"labels": "stated"}, strict=False))
    unstated = {name: pl.lit(None, kind) for name, kind in MEASUREMENTS.items() if name not in rows}
    rows, value, status = rows.with_columns(**unstated), pl.col("value"), pl.col("status")
    # Python decides once for each distinct metric and unit.
    kinds = rows.select(hashed(pl.col("metric"), pl.col("unit"))).to_series()
    firsts = kinds.arg_unique()
    meanings = [meaning_of(metric or "", unit) for metric, unit in rows["metric", "unit"][firsts].rows()]
    usual = pl.DataFrame(meanings, {"unit": pl.String, "direction": pl.String}, orient="row")
    usual = usual[positions_in(kinds[firsts], kinds)]
    return rows.with_columns(
        pl.coalesce("unit", usual["unit"]),
        pl.coalesce("direction", usual["direction"]),
        labels=pl.coalesce("^stated$", "labels"),
        value=pl.when(value.is_finite() & status.is_null()).then(value),
        status=status.fill_null(pl.when(~value.is_finite()).then(value).cast(pl.String).str.to_lowercase()),
    ).select(MEASUREMENTS.names())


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
