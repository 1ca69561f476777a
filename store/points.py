"""Turns rows into series: one point a job, in order, with the user's decisions applied."""

import logging

import polars as pl

from ..config import Config
from ..metrics import Direction, is_passing
from ..records import POINTS, Acceptance, Series, SeriesKey
from . import conditions
from .identity import settle

log = logging.getLogger(__name__)

_OF_MEASUREMENT = ["value", "status", "time", "command", "line", "text", "samples"]


def series_of(
    rows: pl.DataFrame, jobs: pl.DataFrame, config: Config, where: conditions.Conditions, last: int | None
) -> list[Series]:
    """Series in the order of their keys. `rows` are free of duplicates, and `jobs` is Resolved.jobs."""
    rows = _without_excluded(rows, jobs, config).with_columns(key=pl.struct(SeriesKey._fields).hash())
    distinct = rows.unique("key", keep="first").select("key", "direction", *SeriesKey._fields).to_dicts()
    stated = {SeriesKey.from_row(row): row["key"] for row in distinct}
    series_key, ambiguous = settle(stated)
    for key in ambiguous:
        log.warning(
            "some %s %s rows do not state their settings and fit several series, so they stay apart.",
            *key[:2],
        )
    keys = sorted({key for key in series_key.values() if conditions.key_meets(key, where)}, key=_in_order)
    number = {key: n for n, key in enumerate(keys)}
    directions = {
        series_key[SeriesKey.from_row(row)]: row["direction"] for row in distinct if row["direction"]
    }
    numbers = {hashed: number[series_key[key]] for key, hashed in stated.items() if series_key[key] in number}
    series = pl.col("key").replace_strict(numbers, default=None, return_dtype=pl.UInt32).alias("series")
    points = _one_point_a_job(rows.select(series, "job", *_OF_MEASUREMENT).drop_nulls("series"))
    if where.keys() & conditions.OF_JOBS:
        points = points.join(
            jobs.filter(conditions.row_meets(where, conditions.OF_JOBS)), on="job", how="semi"
        )
    points = _in_time_order(points, jobs)

    found, end = [], 0
    runs = points["series"].rle().struct.unnest()
    points = points.select(POINTS.names())
    for length, n in runs.iter_rows():
        end += length
        length = min(length, last or length)
        found.append(_decided(keys[n], directions.get(keys[n]), points.slice(end - length, length), config))
    return found


def _in_order(key: SeriesKey) -> list[str]:
    return [
        "" if value is None else f"{value:020}" if isinstance(value, int) else f" {value}"
        for value in key[:-1]
    ] + [key.params.order()]


def _without_excluded(rows: pl.DataFrame, jobs: pl.DataFrame, config: Config) -> pl.DataFrame:
    for decision in config.excluded:
        theirs = pl.col("job").is_in(jobs.filter(pl.col("job_id") == decision.job)["job"].implode())
        names = rows.filter(theirs).select("model", "metric").unique().rows()
        if covered := ["\0".join(name) for name in names if decision.covers(*name)]:
            rows = rows.remove(theirs & pl.concat_str("model", "metric", separator="\0").is_in(covered))
    return rows


def _one_point_a_job(rows: pl.DataFrame) -> pl.DataFrame:
    """Repeats become their median, and a failure among them stands for them all."""
    repeated = rows.select(
        (pl.col("series").cast(pl.UInt64) * 2**32 + pl.col("job")).is_duplicated()
    ).to_series()
    if not repeated.any():
        return rows
    failures = [status for status in rows["status"].drop_nulls().unique() if not is_passing(status)]
    status = pl.col("status")
    merged = (
        rows.filter(repeated)
        .sort("line")
        .group_by("series", "job")
        .agg(
            pl.median("value"),
            pl.coalesce(status.filter(status.is_in(failures)).first(), status.first(ignore_nulls=True)),
            pl.col(_OF_MEASUREMENT[2:]).first(),
        )
    )
    return pl.concat([rows.filter(~repeated), merged])


def _in_time_order(points: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    # Gathering from several chunks would copy a job's list of packages for each of its points.
    jobs = jobs.rechunk()
    # Where times tie or are missing, job ids count upward, and files were given in order.
    number = pl.col("job_id").cast(pl.UInt64, strict=False)
    clocks = jobs.select("run_time", "stored_at", number=number, job_time="time")[points["job"]]
    points = points.hstack(clocks).with_columns(
        logged=pl.coalesce("time", "job_time"), time=pl.coalesce("run_time", "time", "job_time")
    )
    points = points.sort("series", "time", "logged", "number", "stored_at", "line", "job", nulls_last=True)
    return points.hstack(jobs.select(name for name in POINTS if name not in _OF_MEASUREMENT)[points["job"]])


def _decided(key: SeriesKey, direction: Direction | None, points: pl.DataFrame, config: Config) -> Series:
    if told := config.metrics.get(key.metric):
        key, direction = key._replace(unit=key.unit or told.unit), told.direction
    name = key.model, key.metric
    return Series(
        key,
        direction,
        points,
        muted=next((decision.reason for decision in config.muted if decision.covers(*name)), None),
        accepted=tuple(Acceptance(d.reason, d.commit, d.job) for d in config.accepted if d.covers(*name)),
    )
