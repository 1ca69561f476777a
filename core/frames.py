"""Many series as stretches of one large frame, since a frame for each costs kilobytes and microseconds."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame in one chunk, with each empty column held as a single null. Most columns are empty."""
    return frame.with_columns(
        column.rechunk() if column.count() else pl.lit(None, column.dtype).alias(column.name)
        for column in frame
    )


class _Table:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        self._filled: dict[str, pl.Series | None] = {}

    def filled(self, name: str) -> pl.Series | None:
        """The column, unless it is empty."""
        if name not in self._filled:
            column = self.frame.get_column(name)
            self._filled[name] = column if column.count() else None
        return self._filled[name]


class Stretch:
    """Neighbouring rows of a frame that others may share."""

    __slots__ = ("_frame", "height", "start", "table")

    def __init__(self, table: _Table, start: int, stop: int) -> None:
        self.table, self.start, self.height = table, start, stop - start
        self._frame: pl.DataFrame | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Stretch":
        return cls(_Table(frame), 0, frame.height)

    @property
    def frame(self) -> pl.DataFrame:
        if self._frame is None:
            whole = self.table.frame
            self._frame = whole if self.height == whole.height else whole.slice(self.start, self.height)
        return self._frame

    def stated(self, name: str) -> list[Any]:
        """A column's values, without nulls."""
        if (column := self.table.filled(name)) is None:
            return []
        return [value for value in column.slice(self.start, self.height).to_list() if value is not None]


def stretches(frame: pl.DataFrame, keys: pl.DataFrame) -> Iterator[tuple[tuple[int, ...], Stretch]]:
    """Each stretch of rows that have the same `keys`, after those keys."""
    starts = keys.select(pl.arg_where(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))).to_series()
    table = _Table(compact(frame))
    for key, ends in zip(keys[starts].rows(), pairwise([*starts, frame.height]), strict=True):
        yield key, Stretch(table, *ends)


def stacked(parts: Sequence[Stretch], *names: str) -> pl.DataFrame:
    """These columns of all the parts, beside each row's part as `series` and its position there as `at`."""
    offsets: dict[_Table, int] = {}
    total = 0
    for part in parts:
        if part.table not in offsets:
            offsets[part.table], total = total, total + part.table.frame.height
    heights = np.array([part.height for part in parts])
    owners = np.repeat(np.arange(len(parts), dtype=np.uint32), heights)
    at = np.arange(len(owners)) - (heights.cumsum() - heights)[owners]
    rows = pl.Series(
        np.array([offsets[part.table] + part.start for part in parts])[owners] + at, dtype=pl.UInt32
    )
    columns = (pl.concat([table.frame.get_column(name) for table in offsets]).gather(rows) for name in names)
    return pl.DataFrame([pl.Series("series", owners), pl.Series("at", at), *columns])


def first_rows(
    parts: Sequence[Stretch], rows: pl.DataFrame, key: pl.Expr, names: Sequence[str]
) -> pl.DataFrame:
    """More columns of the first of the `stacked` rows with each key, beside that key."""
    firsts = rows.select("series", "at", key).filter(pl.nth(2).is_first_distinct())
    needed = firsts["series"].unique()  # a few series hold every job
    found = stacked([parts[n] for n in needed], *names).with_columns(series=pl.lit(needed).gather("series"))
    return firsts.join(found, on=["series", "at"], maintain_order="left").drop("series", "at")


def filtered(parts: Sequence[Stretch], condition: pl.Expr) -> list[Stretch]:
    """The rows of each part that meet a condition on single rows."""

    @cache
    def kept(table: _Table) -> tuple[_Table, np.ndarray]:
        mask = table.frame.select(condition.fill_null(False)).to_series()
        return _Table(table.frame.filter(mask)), np.append(0, mask.to_numpy().cumsum())

    return [
        Stretch(table, int(before[part.start]), int(before[part.start + part.height]))
        for part in parts
        for table, before in [kept(part.table)]
    ]


def positions_in(distinct: pl.Series, values: pl.Series) -> pl.Series:
    """Where each value lies among the distinct ones, or null."""
    places = distinct.alias("value").to_frame().with_row_index()
    return (
        values.alias("value").to_frame().join(places, on="value", how="left", maintain_order="left")["index"]
    )


def hashed(*columns: pl.Expr) -> pl.Expr:
    """One hash of several columns. Hashing a struct would first copy all their text."""
    hashes = (column.hash() for column in columns)
    return reduce(lambda so_far, one: (so_far * 31 + one).hash(), hashes)
