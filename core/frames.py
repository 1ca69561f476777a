"""Moves between one large frame and the many small ones of series, copying as little as it can."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame in one chunk, with each empty column held as a single null. Most columns are empty."""
    return frame.with_columns(
        column.rechunk() if column.count() else pl.lit(None, column.dtype).alias(column.name)
        for column in frame
    )


def stacked(frames: Sequence[pl.DataFrame], *names: str) -> pl.DataFrame:
    """These columns of all the frames, beside the position of each row's frame as `series`."""
    owners = np.repeat(np.arange(len(frames), dtype=np.uint32), [frame.height for frame in frames])
    columns = (pl.concat([frame.get_column(name) for frame in frames], rechunk=True) for name in names)
    return pl.DataFrame([pl.Series("series", owners), *columns])


def first_rows(frames: Sequence[pl.DataFrame], keys: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    """Each distinct key, with these columns of its first row. `keys` has one for each stacked row."""
    heights, firsts = np.array([frame.height for frame in frames]), keys.arg_unique().to_numpy()
    # A few series hold every job, so the others are left alone.
    owners = heights.cumsum().searchsorted(firsts, "right")
    is_needed = np.bincount(owners, minlength=len(frames)) > 0
    needed = pl.concat([frames[n] for n in np.flatnonzero(is_needed)], how="diagonal").select(names)
    return needed[firsts - (heights * ~is_needed).cumsum()[owners]].with_columns(keys.gather(firsts))


def slices(frame: pl.DataFrame, keys: pl.DataFrame) -> Iterator[tuple[tuple[int, ...], pl.DataFrame]]:
    """Each stretch of rows that have the same `keys`, after those keys."""
    starts = keys.select(pl.arg_where(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))).to_series()
    frame = compact(frame)
    for key, (start, stop) in zip(keys[starts].rows(), pairwise([*starts, frame.height]), strict=True):
        yield key, frame.slice(start, stop - start)


def positions_in(distinct: pl.Series, values: pl.Series) -> pl.Series:
    """Where each value lies among the distinct ones, or null."""
    places = distinct.alias("value").to_frame().with_row_index()
    return (
        values.alias("value").to_frame().join(places, on="value", how="left", maintain_order="left")["index"]
    )
