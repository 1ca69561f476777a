"""Many series as stretches of one large frame, since a frame for each costs kilobytes and microseconds."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl

_T = TypeVar("_T")
_OfFrame = Callable[[pl.DataFrame], np.ndarray]

# Once glibc has freed a large buffer, it keeps such memory for reuse. Until then it hands every array's
# memory back to the system, and faulting it in again takes longer than working on it.
bytes(30 << 20)


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame in one chunk, with each empty column held as a single null. Most columns are empty."""
    return frame.with_columns(
        column.rechunk() if column.count() else pl.lit(None, column.dtype).alias(column.name)
        for column in frame
    )


class _Table:
    """A frame, and what has been worked out from it."""

    def __init__(self, frame: pl.DataFrame, jobs: np.ndarray | None = None) -> None:
        """Rows with the same number in `jobs` are of one job."""
        self.frame, self.jobs = frame, np.arange(frame.height) if jobs is None else jobs
        self.known: dict[Hashable, Any] = {}

    def kept(self, mask: np.ndarray) -> tuple["_Table", np.ndarray]:
        """Some of its rows, and how many of those lie before each of its own."""
        return _Table(self.frame.filter(mask), self.jobs[mask]), np.append(0, mask.cumsum())


class Stretch:
    """Neighbouring rows of a frame that others may share."""

    __slots__ = ("height", "start", "table")

    def __init__(self, table: _Table, start: int, stop: int) -> None:
        self.table, self.start, self.height = table, start, stop - start

    @classmethod
    def of(cls, rows: "pl.DataFrame | Stretch") -> "Stretch":
        return rows if isinstance(rows, Stretch) else cls(_Table(rows), 0, rows.height)

    def __getitem__(self, part: slice) -> "Stretch":
        start, stop, _ = part.indices(self.height)
        return Stretch(self.table, self.start + start, self.start + max(start, stop))

    @property
    def frame(self) -> pl.DataFrame:
        whole = self.table.frame
        return whole if self.height == whole.height else whole.slice(self.start, self.height)

    def _whole(self, name: str) -> pl.Series | None:
        if name not in (known := self.table.known):
            column = self.table.frame.get_column(name, default=None)
            known[name] = column if column is not None and column.count() else None
        return known[name]  # type: ignore[no-any-return]

    def column(self, name: str) -> pl.Series | None:
        """None if the shared frame lacks the column, or has only nulls in it."""
        return None if (whole := self._whole(name)) is None else whole.slice(self.start, self.height)

    def values(self, name: str) -> list[Any]:
        return [None] * self.height if (column := self.column(name)) is None else column.to_list()

    def stated(self, name: str) -> list[Any]:
        """A column's values, without nulls."""
        return [] if self._whole(name) is None else [one for one in self.values(name) if one is not None]

    def item(self, name: str, at: int) -> Any:
        return None if (whole := self._whole(name)) is None else whole[self.start + range(self.height)[at]]

    def array(self, function: _OfFrame) -> np.ndarray:
        """These rows' part of an array, which the function makes once for the whole shared frame."""
        if function not in (known := self.table.known):
            known[function] = function(self.table.frame)
        return known[function][self.start : self.start + self.height]  # type: ignore[no-any-return]

    def where(self, condition: _OfFrame) -> "Stretch":
        """The rows that meet a condition on single rows."""
        if (name := (condition, "kept")) not in (known := self.table.known):
            mask = condition(self.table.frame)
            known[name] = None if mask.all() else self.table.kept(mask)
        if known[name] is None:
            return self
        table, before = known[name]
        return Stretch(table, int(before[self.start]), int(before[self.start + self.height]))

    def of_jobs(self, function: Callable[["Stretch"], _T]) -> _T:
        """The result of a function that reads only the jobs' columns. Series of the same jobs share it."""
        name = function, self.table.jobs[self.start : self.start + self.height].tobytes()
        if name not in (known := self.table.known):
            known[name] = function(self)
        return known[name]  # type: ignore[no-any-return]


def stretches(frame: pl.DataFrame, keys: pl.DataFrame) -> Iterator[tuple[tuple[int, ...], Stretch]]:
    """Each stretch of rows that have the same `keys`, after those keys. The column `job` numbers the jobs."""
    starts = keys.select(pl.arg_where(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))).to_series()
    table = _Table(compact(frame.drop("job")), frame["job"].to_numpy())
    for key, ends in zip(keys[starts].rows(), pairwise([*starts, frame.height]), strict=True):
        yield key, Stretch(table, *ends)


def stacked(parts: Sequence[Stretch], *names: str) -> pl.DataFrame:
    """These columns of all the parts, beside each row's part as `series` and its position there as `at`."""
    tables = dict.fromkeys(part.table for part in parts)
    offsets = dict(zip(tables, accumulate((table.frame.height for table in tables), initial=0), strict=False))
    heights = np.array([part.height for part in parts])
    owners = np.repeat(np.arange(len(parts), dtype=np.uint32), heights)
    at = np.arange(len(owners)) - np.repeat(heights.cumsum() - heights, heights)
    starts = np.array([offsets[part.table] + part.start for part in parts])
    rows = pl.Series((np.repeat(starts, heights) + at).astype(np.uint32))
    columns = (pl.concat([table.frame.get_column(name) for table in tables]).gather(rows) for name in names)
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

    def mask(frame: pl.DataFrame) -> np.ndarray:
        return frame.select(condition.fill_null(False)).to_series().to_numpy()

    return [part.where(mask) for part in parts]


def positions_in(distinct: pl.Series, values: pl.Series) -> pl.Series:
    """Where each value lies among the distinct ones, or null."""
    places, rows = distinct.to_frame("value").with_row_index(), values.to_frame("value")
    return rows.join(places, on="value", how="left", maintain_order="left")["index"]


def hashed(*columns: pl.Expr) -> pl.Expr:
    """One hash of several columns. Hashing a struct would first copy all their text."""
    hashes = (column.hash() for column in columns)
    return reduce(lambda so_far, one: (so_far * 31 + one).hash(), hashes)
