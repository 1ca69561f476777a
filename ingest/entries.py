"""Turns what was read from files into rows of the tables, giving every job an id."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl
import xxhash

from ..params import Params
from ..parsers.results import ParsedJob, to_frame
from ..records import (
    JOB_COLUMN_IN_ROWS,
    JOB_KEY,
    ROWS,
    Job,
    JobResults,
    Measurement,
    SeriesKey,
)
from ..store.archive import Receipt
from ..store.segments import SCHEMAS, Tables
from ..times import iso
from .reading import Reading
from .run_facts import job_with_facts, rows_with_facts, with_params

# GitHub takes a repository's name in any letter case.
_REPO = pl.when(pl.col("service") == "github").then(pl.col("repo").str.to_lowercase()).otherwise("repo")


def tables_of(files: Iterable[tuple[Receipt, Reading]]) -> Tables:
    """Many files at once, since making a frame costs more than reading a small log."""
    parts = []
    logs: dict[Params, list[tuple[Receipt, ParsedJob]]] = {}
    for receipt, reading in files:
        if reading.parsed.table is not None:
            parts.append(_table_entries(receipt, reading.parsed.table))
        else:
            named = _named_jobs(reading.parsed.jobs, receipt)
            kept = ((receipt, results) for results in named if results.job.job_id not in receipt.pruned)
            logs.setdefault(receipt.facts.params, []).extend(kept)
    tables = Tables.concat([*(_log_entries(jobs, params) for params, jobs in logs.items()), *parts])
    return tables._replace(jobs=tables.jobs.with_columns(repo=_REPO))


def rows_in(tables: Tables) -> pl.DataFrame:
    """Entries as ROWS."""
    jobs = tables.jobs.rename(JOB_COLUMN_IN_ROWS)
    return tables.measurements.join(jobs, on="entry", maintain_order="left").select(ROWS.names())


def results_in(tables: Tables) -> list[JobResults]:
    """Entries as jobs and their measurements."""
    found: dict[tuple[object, ...], JobResults] = {}
    of_entry = {}
    for row in tables.jobs.iter_rows(named=True):
        key = tuple(row[name] for name in JOB_KEY)
        of_entry[row["entry"]] = found.setdefault(key, JobResults(Job.from_row(row), []))
    for row in tables.measurements.iter_rows(named=True):
        of_entry[row["entry"]].measurements.append(Measurement.from_row(row))
    return list(found.values())


def _named_jobs(found: Sequence[ParsedJob], receipt: Receipt) -> list[ParsedJob]:
    """A log's jobs, each with an id, and with what the service, the file's name or the user told."""
    told, fetched = receipt.job, receipt.origin == "fetched"
    own = next((results for results in found if not results.part), ParsedJob(Job()))
    if fetched:
        # A local copy of the log has no service to ask, and must land in the same series.
        job = replace(told, test_config=own.job.test_config or told.test_config).filled_from(own.job)
    else:
        job = replace(own.job, job_id=told.job_id or own.job.job_id).filled_from(told)
    job = job.filled_from(Job(time=own.first_time))
    others = [results for results in found if results.part]
    job = job.filled_from(Job(job_id=_id_from_content(receipt, [job, *(part.job for part in others)])))
    inherited = Job(service=job.service, repo=job.repo, test_config=job.test_config, url=job.url)
    parts = [
        replace(part, job=part.job.filled_from(replace(inherited, job_id=f"{job.job_id}.{n}")))
        for n, part in enumerate(others, 1)
    ]
    named = parts if parts and not own.count and not fetched else [replace(own, job=job), *parts]
    return (
        [replace(one, job=job_with_facts(one.job, receipt.facts)) for one in named]
        if any(receipt.facts)
        else named
    )


def _id_from_content(receipt: Receipt, jobs: Iterable[Job]) -> str:
    """Two runs can print the same bytes, as counts of instructions do. Only the user tells them apart."""
    facts = receipt.facts
    run = facts.commit[:7].lower() if facts.commit else facts.time and iso(facts.time)
    if run and not any(job.time or job.commit for job in jobs):
        return f"log-{xxhash.xxh3_64_hexdigest((receipt.digest + run).encode())}"
    return f"log-{receipt.digest[:16]}"


def _log_entries(jobs: Sequence[tuple[Receipt, ParsedJob]], params: Params) -> Tables:
    rows = [
        (
            _entry(receipt, one.job.job_id, one.part),
            *one.job.to_row(),
            *_stamp(receipt),
            one.count,
        )
        for receipt, one in jobs
    ]
    entries = pl.DataFrame(rows, SCHEMAS["jobs"], orient="row")
    owners = entries.select(pl.col("entry").repeat_by("measurements").explode().drop_nulls())
    return Tables(entries, with_params(owners.hstack(to_frame([one for _, one in jobs])), params))


def _stamp(receipt: Receipt) -> tuple[object, ...]:
    return receipt.origin, receipt.digest, receipt.id, receipt.stored_at


def _entry(receipt: Receipt, *names: str | None) -> int:
    return xxhash.xxh3_64_intdigest(repr((receipt.id, *names)).encode())


def _table_entries(receipt: Receipt, rows: pl.DataFrame) -> Tables:
    rows = _with_job_ids(rows_with_facts(rows, receipt.facts), receipt.digest)
    rows = rows.filter(~pl.col("job_id").is_in(list(receipt.pruned)))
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
