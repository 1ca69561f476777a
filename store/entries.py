"""Turns what was read from files into rows of the tables, giving every job an id."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

import polars as pl
import xxhash

from ..records import (
    JOB_COLUMN_IN_ROWS,
    JOB_KEY,
    MEASUREMENT_ATTRIBUTES,
    MEASUREMENTS,
    ROWS,
    Job,
    JobResults,
    Measurement,
    SeriesKey,
)
from .archive import Receipt
from .reading import Reading
from .segments import SCHEMAS, Tables

# GitHub takes a repository's name in any letter case.
_REPO = pl.when(pl.col("service") == "github").then(pl.col("repo").str.to_lowercase()).otherwise("repo")


def id_from_content(digest: str) -> str:
    return f"log-{digest[:16]}"


def named_jobs(found: Sequence[JobResults], digest: str, told: Job, *, fetched: bool) -> list[JobResults]:
    """A log's jobs, each with an id, and with what the service or the file's name `told`."""
    own = next((results for results in found if not results.part), JobResults(Job(), []))
    if fetched:
        # A local copy of the log has no service to ask, and must land in the same series.
        job = replace(told, test_config=own.job.test_config or told.test_config).filled_from(own.job)
    else:
        job = replace(own.job, job_id=told.job_id or own.job.job_id).filled_from(told)
    first = min((m.time for m in own.measurements if m.time), default=None)
    job = job.filled_from(Job(job_id=id_from_content(digest), time=first))
    inherited = Job(service=job.service, repo=job.repo, test_config=job.test_config, url=job.url)
    parts = [
        JobResults(
            replace(part.job, job_id=part.job.job_id or f"{job.job_id}.{n}").filled_from(inherited),
            part.measurements,
            part.part,
        )
        for n, part in enumerate((results for results in found if results.part), 1)
    ]
    return (
        parts
        if parts and not own.measurements and not fetched
        else [JobResults(job, own.measurements), *parts]
    )


def rows_of(results: Iterable[JobResults]) -> pl.DataFrame:
    """Jobs and their measurements as ROWS."""
    rows = [(*m.to_row(), *job) for r in results for job in [r.job.to_row()] for m in r.measurements]
    return pl.DataFrame(rows, schema=ROWS, orient="row")


def results_of(rows: pl.DataFrame, digest: str) -> list[JobResults]:
    """A table's ROWS as jobs and their measurements."""
    found = []
    for of_job in _with_job_ids(rows, digest).partition_by(JOB_KEY):
        first = of_job.row(0, named=True)
        job = Job.from_row({name: first[column] for name, column in JOB_COLUMN_IN_ROWS.items()})
        found.append(JobResults(job, list(map(Measurement.from_row, of_job.to_dicts()))))
    return found


def tables_of(arrivals: Iterable[tuple[Receipt, Reading]]) -> Tables:
    parts, jobs = [], []
    measurements: list[Measurement] = []
    for receipt, reading in arrivals:
        if isinstance(reading.content, pl.DataFrame):
            parts.append(_table_entries(receipt, reading.content))
            continue
        named = named_jobs(reading.content, receipt.digest, receipt.job, fetched=receipt.origin == "fetched")
        for results in named:
            if results.job.job_id not in receipt.pruned:
                entry = _entry(receipt, results.job.job_id, results.part)
                jobs.append((entry, *results.job.to_row(), *_stamp(receipt), len(results.measurements)))
                measurements += results.measurements
    of_logs = pl.DataFrame(jobs, SCHEMAS["jobs"], orient="row")
    owners = of_logs.select(pl.col("entry").repeat_by("measurements").explode().drop_nulls())
    # A column at a time: tuples for every row at once would double the memory that a dense log takes.
    columns = [
        pl.Series(name, list(map(attrgetter(MEASUREMENT_ATTRIBUTES[name]), measurements)), t)
        for name, t in MEASUREMENTS.items()
    ]
    tables = Tables.concat([Tables(of_logs, owners.hstack(columns)), *parts])
    return tables._replace(jobs=tables.jobs.with_columns(repo=_REPO))


def _stamp(receipt: Receipt) -> tuple[object, ...]:
    return receipt.origin, receipt.digest, receipt.id, receipt.stored_at


def _entry(receipt: Receipt, *names: str | None) -> int:
    return xxhash.xxh3_64_intdigest(repr((receipt.id, *names)).encode())


def _table_entries(receipt: Receipt, rows: pl.DataFrame) -> Tables:
    rows = _with_job_ids(rows, receipt.digest).filter(~pl.col("job_id").is_in(list(receipt.pruned)))
    key = [*JOB_KEY, "test_config"]
    context = (
        pl.col(column).first(ignore_nulls=True).alias(name)
        for name, column in JOB_COLUMN_IN_ROWS.items()
        if name not in key
    )
    jobs = rows.group_by(key, maintain_order=True).agg(*context, measurements=pl.len(), first=pl.min("time"))
    entries = pl.Series([_entry(receipt, *names) for names in jobs.select(key).iter_rows()], dtype=pl.UInt64)
    stamp = dict(zip(("origin", "digest", "receipt", "stored_at"), map(pl.lit, _stamp(receipt)), strict=True))
    jobs = jobs.with_columns(entry=entries, time=pl.coalesce("time", "first"), **stamp)
    rows = rows.join(jobs.select("entry", *key), on=key, nulls_equal=True, maintain_order="left")
    return Tables(jobs.select(SCHEMAS["jobs"].names()), rows.select(SCHEMAS["measurements"].names()))


def _with_job_ids(rows: pl.DataFrame, digest: str) -> pl.DataFrame:
    """Rows of different series that share a time and a commit are taken to be one job.

    Nothing says that two rows of one series are repeats, so each of those is a job of its own.
    """
    if not rows["job_id"].has_nulls():
        return rows
    run = ["time", "commit", "runner", "suite", "service", "repo", "test_config"]
    turn = pl.int_range(pl.len()).over(pl.struct(*dict.fromkeys([*run, *SeriesKey._fields])).hash())
    parts = (pl.col(name).to_physical().cast(pl.String).fill_null("") for name in run)
    rows = rows.with_columns(run=pl.concat_str(*parts, turn, separator="\0"))
    runs = rows.filter(pl.col("job_id").is_null())["run"].unique()
    ids = [f"row-{xxhash.xxh3_64_hexdigest((digest + name).encode())}" for name in runs]
    made_up = pl.col("run").replace_strict(runs, ids, default=None, return_dtype=pl.String)
    return rows.with_columns(pl.coalesce("job_id", made_up)).drop("run")
