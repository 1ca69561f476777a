"""Groups the entries of the tables into jobs, however often and by whatever route each job arrived.

An entry is what one file says of one job. They are grouped on reading. Writes then stay cheap, nothing is
thrown away, and the order of arrival matters only between two copies of equal standing.
"""

import json
from collections import ChainMap
from typing import NamedTuple

import polars as pl

from ..core.labels import Labels
from ..core.records import JOB_COLUMN_IN_ROWS, JOB_KEY, JOBS, MADE_UP_ID
from ..core.series_key import SOURCE_FIELDS

MADE_UP = pl.col("job_id").str.contains(MADE_UP_ID)
_ORIGINS = pl.Enum(["fetched", "artifact", "file", "table"])
_OF_ENTRY = [
    "entry",
    "job",
    "rank",
    "file",
    "made_up",
    "is_table",
    "copies",
    "result_file",
    "uploaded",
    *SOURCE_FIELDS,
]
_OF_JOB = [*JOBS, "stored_at"]


class Resolved(NamedTuple):
    entries: pl.DataFrame
    jobs: pl.DataFrame  # `job` is each one's position here


def real_ids(index: pl.DataFrame) -> pl.DataFrame:
    """Gives a log that is named only by its content the id of the job that has the same bytes."""
    job_id = pl.col("job_id")
    if not index["job_id"].str.starts_with("log-").any():
        return index
    named = index.filter(~MADE_UP, pl.col("origin") != "table").group_by("digest").agg(job_id.min())
    made_up = ("log-" + named["digest"].str.head(16)).alias("made_up")
    real = job_id.str.head(20).replace_strict(made_up, named["job_id"], default=None, return_dtype=pl.String)
    # What follows the hash numbers the parts of one file.
    return index.with_columns(pl.coalesce(real + job_id.str.slice(20), job_id).alias("job_id"))


def resolve(entries: pl.DataFrame) -> Resolved:
    """Groups entries into jobs."""
    entries = entries.with_row_index("job").with_columns(
        pl.col("result_file").fill_null(False),
        uploaded=pl.col("artifact").is_not_null(),
        made_up=MADE_UP,
        is_table=pl.col("origin") == "table",
        file=pl.col("receipt").hash(),
        copies=pl.lit(1, pl.UInt32),
    )
    entries = entries.with_columns(rank=_rank(entries))
    if entries["job_id"].n_unique() == entries.height:
        return Resolved(entries.select(_OF_ENTRY), entries.select("job", *_OF_JOB))
    shared = entries["job_id"].is_duplicated()
    single, several = entries.filter(~shared), entries.filter(shared).sort("rank")
    several = several.with_columns(_only_stated(name, "job_id") for name in JOB_KEY[1:])
    several = several.with_columns(job=pl.first("job").over(JOB_KEY), copies=pl.len().over(JOB_KEY))
    # A log can state its job's configuration better than the job's name does, and its artifacts follow it.
    own_config = pl.when(~pl.col("uploaded")).then("test_config")
    several = several.with_columns(pl.coalesce(own_config, _first("test_config").over("job")))
    jobs = pl.concat([single.select("job", *_OF_JOB), _merged(several)])
    renumbered = pl.col("job").rank("dense") - 1
    return Resolved(
        pl.concat([single, several]).select(_OF_ENTRY).with_columns(renumbered),
        jobs.sort("job").with_columns(renumbered),
    )


def _merged(entries: pl.DataFrame) -> pl.DataFrame:
    """A row for each job, with each fact from the first of its entries that states it."""
    contexts = pl.col("context").drop_nulls().unique(maintain_order=True)
    jobs = entries.group_by("job").agg(*map(_first, _OF_JOB), contexts=contexts)
    differing = jobs.filter(pl.col("contexts").list.len() > 1)
    merged = {
        job: Labels(ChainMap(*map(json.loads, texts))).json
        for job, texts in differing["job", "contexts"].rows()
    }
    context = pl.col("job").replace_strict(merged, default=pl.col("context"), return_dtype=pl.String)
    return (jobs.with_columns(context=context) if merged else jobs).drop("contexts")


def _rank(entries: pl.DataFrame) -> pl.Expr:
    """Orders the copies of a job, the one that counts first.

    A real id comes before a made-up one; then the order of _ORIGINS decides; then having a run time; then
    which content was stored first; and among imports of the same content, the newest wins. It is all
    packed into one number, since sorting by six columns would take longer than the rest of a query.
    """
    receipts = entries.group_by("receipt").agg(pl.first("digest", "stored_at"))
    first_stored = pl.min("stored_at").over("digest")
    in_order = receipts.sort(first_stored, "stored_at", "receipt", descending=[False, True, False])["receipt"]
    parts = {
        62: pl.col("made_up"),
        60: pl.col("origin").cast(_ORIGINS).to_physical(),
        59: pl.col("run_time").is_null(),
        32: pl.col("receipt").replace_strict(in_order, range(len(in_order)), return_dtype=pl.UInt32),
        0: pl.col("job"),
    }
    return pl.sum_horizontal(part.cast(pl.Int64) * 2**shift for shift, part in parts.items())


def _first(name: str) -> pl.Expr:
    return pl.col(name).first(ignore_nulls=True)


def _only_stated(name: str, group: str) -> pl.Expr:
    """Fills the gaps in a group where those that state the field agree."""
    agreed = pl.when(pl.col(name).drop_nulls().n_unique() == 1).then(_first(name))
    return pl.coalesce(name, agreed.over(group))


def beside_jobs(rows: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    """Adds each row's job, under the names of ROWS."""
    return rows.join(jobs.rename(JOB_COLUMN_IN_ROWS).drop(SOURCE_FIELDS), on="job", maintain_order="left")
