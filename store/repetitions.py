"""Several results of one name in one job: repetitions of one benchmark, or benchmarks that share a name."""

import math

import numpy as np
import polars as pl

from ..core.metrics import is_passing

# How far apart two positions must lie, as a ratio, given that so many jobs show it.
_RATIO_BY_JOBS = ((6, 1.1), (2, 1.5), (1, 3.0))
_STEADY_SHARE = 0.8
_CLEAR_OF_NOISE = 3
# From this many results on, the first may be a warm-up, and from this many the extremes may be pauses.
_WITH_WARM_UP, _WITH_PAUSES = 4, 12
_IS_REPEAT = pl.col("is_repeat").fill_null(False)


def is_repeated(rows: pl.DataFrame) -> pl.Series:
    """Whether a row's job has other rows of its `series`."""
    return rows.select((pl.col("series").cast(pl.UInt64) * 2**32 + pl.col("job")).is_duplicated()).to_series()


def in_printed_order(repeated: pl.DataFrame) -> pl.DataFrame:
    """Rows come file by file. A tool's own repetitions stay together, though another file has their lines."""
    line = pl.col("line")
    if repeated["is_repeat"].any():
        line = pl.when(~_IS_REPEAT).then(line).forward_fill().over("series", "job")
    return repeated.sort(line, maintain_order=True)


def position() -> pl.Expr:
    """A row's place among those of its series and job, from 1. A tool's own repetitions share one."""
    return (~_IS_REPEAT).cum_sum().over("series", "job").clip(1)


def series_to_split(repeated: pl.DataFrame) -> set[int]:
    """The series whose results differ far, in a steady order, job after job. Rows are in printed order."""
    value = pl.col("value")
    if repeated["is_repeat"].any():
        repeated = repeated.group_by("series", "job", position(), maintain_order=True).agg(value.median())
    jobs = repeated.filter(value > 0).group_by("series", "job").agg(value, ratio=value.max() / value.min())
    far = jobs.filter(pl.median("ratio").over("series") > _RATIO_BY_JOBS[0][1])
    usual = far.filter(value.list.len() == value.list.len().mode().max().over("series"))
    return {
        int(part["series"][0])
        for part in usual.partition_by("series")
        if differ_by_position(np.log(part["value"].explode().to_numpy().reshape(part.height, -1)))
    }


def differ_by_position(logs: np.ndarray) -> bool:
    """`logs` has a row for each job, and a column for each position."""
    jobs, positions = logs.shape
    logs = logs[:, 1:] if positions >= _WITH_WARM_UP else logs
    order = np.argsort(np.median(logs, axis=0))
    extremes = positions // _WITH_PAUSES
    gaps = logs[:, order[-1 - extremes]] - logs[:, order[extremes]]
    gap = float(np.median(gaps))
    noise = 1.4826 * float(np.median(np.abs(gaps - gap)))
    least = next(math.log(ratio) for fewest, ratio in _RATIO_BY_JOBS if jobs >= fewest)
    # Among many positions, some lie far apart in one or two jobs by chance.
    enough_jobs = jobs > 2 or positions < _WITH_PAUSES
    steady = np.mean(gaps > least / 2) >= _STEADY_SHARE
    return bool(enough_jobs and steady and gap > max(least, _CLEAR_OF_NOISE * noise))


def as_one_point(repeated: pl.DataFrame) -> pl.DataFrame:
    """Repetitions become their median and are kept as samples. A failure among them stands for them all."""
    failures = [status for status in repeated["status"].drop_nulls().unique() if not is_passing(status)]
    status = pl.col("status")
    merged = {
        "value": pl.median("value"),
        "status": pl.coalesce(status.filter(status.is_in(failures)).first(), status.first(ignore_nulls=True)),
        "samples": pl.col("samples").explode().drop_nulls(),
    }
    firsts = (name for name in repeated.columns if name not in ("series", "job", *merged))
    return (
        repeated.with_columns(pl.coalesce("samples", pl.concat_list("value")))
        .group_by("series", "job")
        .agg(pl.col(firsts).first(), **merged)
        .with_columns(pl.when(pl.col("samples").list.len() > 1).then("samples"))
        .select(repeated.columns)
    )
