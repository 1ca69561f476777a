"""Rows that share a benchmark and a run: repetitions, or a row that was pasted twice."""

import polars as pl
import xxhash

from ...core.records import VARIANT_FIELDS
from ...core.units import dimension_of
from ..cell_messages import warn
from ..columns import hashed

SHOWN = pl.coalesce("text", "model")  # JSON and Parquet have no text to quote

_OF_SERIES = ("model", "metric", "repo", "test_config", "device", "mode", "params", *VARIANT_FIELDS)
_OF_RUN = ("time", "job_time", "run_time", "commit", "run_id", "build")
_OF_MACHINE = ("runner", "runner_type", "gpu", "driver", "branch")
_TIMES = _OF_RUN[:3]
_GROUP = pl.col("group")


def _stated(rows: pl.DataFrame, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name in rows and rows[name].count()]


def series_key(rows: pl.DataFrame, *others: str) -> pl.Expr:
    """A number that the rows of one series share, whatever unit each is in."""
    parts = [pl.col(name) for name in _stated(rows, (*_OF_SERIES, *others))]
    if len(units := rows["unit"].unique()) > 1:
        parts.append(pl.col("unit").replace(units, [dimension_of(unit) for unit in units]))
    return hashed(*parts)


def run_key(rows: pl.DataFrame, *others: str) -> pl.Expr:
    """A number that the rows of one run share: from the job's id, or else from its time and commit."""
    described = hashed(pl.col("line") * 0, *map(pl.col, _stated(rows, (*_OF_RUN, *others))))
    if "job_id" not in rows:
        return described
    return pl.when(pl.col("job_id").is_null()).then(described).otherwise(pl.col("job_id").hash())


def with_repetitions(rows: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """Numbered repetitions become one row with samples. Others stay as rows, but of one job.

    Those without a number can also be two benchmarks of one name, which only their history shows.
    """
    keys = rows.select(run=run_key(rows, *_OF_MACHINE), series=series_key(rows))
    groups = keys.select(group=hashed(pl.col("run"), pl.col("series"))).to_series()
    if groups.n_unique() == rows.height:
        return rows
    rows = rows.with_columns(groups, keys["run"])
    result = pl.struct(_stated(rows, ("value", "status", "unit", "repeat", "samples"))).hash()
    rows = rows.with_columns(result=result).with_columns(several=pl.col("result").n_unique().over(_GROUP) > 1)
    rows = rows.with_columns(repeated=pl.col("several") & _is_one_job(rows))
    rows = _once_each(rows, warnings)
    rows = _with_job_ids(rows)
    return _as_samples(rows) if "repeat" in rows else rows


def _is_one_job(rows: pl.DataFrame) -> pl.Expr:
    """Two jobs can share a day, or by chance a second. They do not share a second as a rule."""
    if not (times := _stated(rows, _TIMES)):
        return pl.lit(True)
    time = pl.coalesce(times)
    has_clock = (time != time.dt.truncate("1d")).any()
    # Repetitions are numbered afresh in each job, whereas runs count on.
    restarts = (pl.col("repeat").min().over(_GROUP) == pl.col("repeat").min()).mean() >= 0.5
    as_a_rule = has_clock & (pl.col("several").mean() >= 0.5)
    same = time.is_null() | as_a_rule | (restarts.fill_null(False) if "repeat" in rows else False)
    return same | pl.col("job_id").is_not_null() if "job_id" in rows else same


def _once_each(rows: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    same = pl.struct(_GROUP, "result", *_stated(rows, _TIMES))
    is_copy, all_twice = ~same.is_first_distinct(), same.is_duplicated().all()
    # Some repetitions give the same number.
    copies = rows.select(is_copy & (all_twice | ~pl.col("repeated"))).to_series()
    warn(rows.with_columns(cell=SHOWN), copies, "repeats an earlier row, and counts once.", warnings)
    return rows.filter(~copies)


def _with_job_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Without an id, the store would take each repetition for a job of its own."""
    rows = rows if "job_id" in rows else rows.with_columns(job_id=pl.lit(None, pl.String))
    nameless = rows.filter(pl.col("job_id").is_null() & pl.col("repeated").any().over("run"))
    if nameless.is_empty():
        return rows
    # From the text of the run and its rows, since Polars' hashes differ between its versions.
    parts = [pl.col(name).cast(pl.String) for name in _stated(nameless, (*_OF_RUN, *_OF_MACHINE))]
    text = pl.concat_str(*parts, "model", "value", separator=" ", ignore_nulls=True)
    runs = nameless.group_by("run").agg(text.str.join("\n").alias("text"))
    ids = [f"row-{xxhash.xxh3_64_hexdigest(text.encode())}" for text in runs["text"]]
    made_up = pl.col("run").replace_strict(runs["run"], ids, default=None, return_dtype=pl.String)
    return rows.with_columns(pl.coalesce("job_id", made_up))


def _as_samples(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows if "samples" in rows else rows.with_columns(samples=pl.lit(None, pl.List(pl.Float64)))
    value, number = pl.col("value"), pl.col("repeat")
    numbered = (number.n_unique() == pl.len()) & (pl.col("unit").n_unique() == 1) & ~value.has_nulls()
    merged = pl.col("repeated") & (numbered & pl.col("samples").is_null().all()).over(_GROUP)
    return (
        rows.with_columns(merged=merged)
        .with_columns(
            value=pl.when("merged").then(value.median().over(_GROUP)).otherwise(value),
            samples=pl.when("merged").then(value.over(_GROUP, mapping_strategy="join")).otherwise("samples"),
        )
        .filter(~pl.col("merged") | _GROUP.is_first_distinct())
    )
