"""Turns what was read from files into rows of the tables, giving every job an id."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import polars as pl
import xxhash

from ...core.frames import hashed
from ...core.labels import Labels
from ...core.records import (
    JOB_COLUMN_IN_ROWS,
    JOB_KEY,
    MEASUREMENTS,
    ROWS,
    VLLM_RUNNER_REPO,
    Job,
    JobResults,
    Measurements,
)
from ...core.series_key import KEY_COLUMNS, SOURCE_FIELDS
from ...core.times import iso, time_in_file_name, time_in_path
from ...parsers.results import ParsedJob, to_frame
from ...scrapers.shards import config_of
from ..archive import Receipt
from ..jobs import beside_jobs, resolve
from ..segments import SCHEMAS, Tables
from ..series import identified
from .reading import Reading
from .run_facts import job_with_facts, rows_with_facts, rows_with_params, warn_of_unused

# GitHub takes a repository's name in any letter case.
_REPO = pl.when(pl.col("service") == "github").then(pl.col("repo").str.to_lowercase()).otherwise("repo")
_RESULT_FILE = re.compile(r"\.jsonl?(\.gz|\.zst)?$", re.I)
# A numbered run, a date and time, or an extension.
_OF_A_REPETITION = re.compile(
    r"(?i)(?<![a-z])(?:run|rep|repeat|trial|seed|iter|iteration|attempt)[-_= ]?\d+"
    r"|20\d\d[-_]?\d\d[-_]?\d\d(?:[-_T]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?)?|(?:\.[a-z]{2,7})+$"
)
_STAMP = ("origin", "digest", "receipt", "stored_at", "artifact", "result_file")
_LONGEST_JOB = timedelta(days=1)


class LogEntries(NamedTuple):
    """A log's jobs and rows, not yet as frames: making those costs more than reading a small log."""

    job_rows: list[tuple[object, ...]]
    jobs: list[ParsedJob]
    params: Labels  # the user's
    details: str | None


def entries_of(receipt: Receipt, reading: Reading) -> LogEntries | Tables:
    if reading.parsed.table is not None:
        return _table_entries(receipt, reading.parsed.table)
    kept = [one for one in _named_jobs(reading, receipt) if one.job.job_id not in receipt.pruned]
    job_rows = [
        (_entry(receipt, one.job.job_id, one.part), *one.job.to_row(), *_stamp(receipt), one.count)
        for one in kept
    ]
    return LogEntries(job_rows, kept, receipt.facts.params, _details_of(receipt))


def tables_of(files: Iterable[LogEntries | Tables], shared_metrics: Sequence[str] = ()) -> Tables:
    """The entries of many files at once."""
    parts = []
    logs: dict[Labels, list[LogEntries]] = {}
    for file in files:
        if isinstance(file, Tables):
            parts.append(file)
        else:
            logs.setdefault(file.params, []).append(file)
    of_logs = [_read_once(_log_tables(some, params), shared_metrics) for params, some in logs.items()]
    tables = Tables.concat([*of_logs, *parts])
    return tables._replace(jobs=tables.jobs.with_columns(repo=_REPO))


def tables_of_file(receipt: Receipt, reading: Reading, shared_metrics: Sequence[str] = ()) -> Tables:
    """For a file that is not to be stored."""
    tables = tables_of([entries_of(receipt, reading)], shared_metrics)
    if any(receipt.facts):
        warn_of_unused([receipt], tables)
    return tables


def rows_in(tables: Tables) -> pl.DataFrame:
    """Entries as ROWS, with each result once and namesakes numbered."""
    entries, jobs = resolve(tables.jobs)
    rows = tables.measurements.with_row_index("row").join(entries, on="entry", maintain_order="left")
    return beside_jobs(identified(rows, jobs), jobs).select(ROWS.names())


def results_in(tables: Tables) -> list[JobResults]:
    """Entries as jobs and their measurements."""
    jobs = tables.jobs.with_columns(job=pl.first("entry").over(JOB_KEY))
    rows = tables.measurements.join(jobs["entry", "job"], on="entry", maintain_order="left")
    of_job = rows.select("job", *MEASUREMENTS).partition_by("job", as_dict=True, include_key=False)
    return [
        JobResults(Job.from_row(row), Measurements(of_job.get((row["job"],), MEASUREMENTS.to_frame())))
        for row in jobs.unique("job", keep="first", maintain_order=True).iter_rows(named=True)
    ]


def _named_jobs(reading: Reading, receipt: Receipt) -> list[ParsedJob]:
    """A log's jobs, each with an id, and with what the service, the file's name or the user told."""
    told = _with_config(receipt.job)
    found = [replace(one, job=_with_config(one.job, told.repo)) for one in reading.parsed.jobs]
    own = next((one for one in found if not one.part), None) or ParsedJob(Job())
    if receipt.origin == "file":
        job = own.job.filled_from(told, job_id=told.job_id)
    else:
        # A local copy of the log has no service to ask, and must land in the same series.
        measured = own.job.commit if told.repo == VLLM_RUNNER_REPO else None
        job = told.filled_from(own.job, test_config=own.job.test_config, commit=measured)
    of_content, job = _id_from_content(receipt), replace(job, job_id=receipt.facts.job_id or job.job_id)
    if not (job.job_id and job.time):
        job = job.filled_from(Job(job_id=of_content, time=own.first_time))
    # A job's artifacts can hold several files, whose parts must not share numbers.
    stem = of_content if receipt.artifact or receipt.facts.job_id else job.job_id
    parts = [_as_part(one, job, f"{stem}.{n}") for n, one in enumerate((one for one in found if one.part), 1)]
    named = (
        parts if parts and not own.count and receipt.origin != "fetched" else [replace(own, job=job), *parts]
    )
    if any(receipt.facts):
        named = [replace(one, job=job_with_facts(one.job, receipt.facts)) for one in named]
    # Logs that are named by their ids are in order already, whatever date their folder has.
    dated = time_in_file_name if told.job_id else time_in_path
    if receipt.origin == "file" and (time := dated(receipt.name)):
        named = [replace(one, job=one.job.filled_from(Job(time=time))) for one in named]
    return named


def _with_config(job: Job, repo: str | None = None) -> Job:
    """A job's name is its test configuration, unless its log states one."""
    if job.test_config or not job.name:
        return job
    return replace(job, test_config=config_of(job.name, job.repo or repo))


def _as_part(part: ParsedJob, whole: Job, numbered_id: str) -> ParsedJob:
    job_id = _id_in_history(part.job) or numbered_id
    inherited = Job(
        job_id=job_id, service=whole.service, repo=whole.repo, test_config=whole.test_config, url=whole.url
    )
    return replace(part, job=part.job.filled_from(inherited))


def _id_from_content(receipt: Receipt) -> str:
    if receipt.run:
        return f"log-{xxhash.xxh3_64_hexdigest((receipt.digest + receipt.run).encode())}"
    return f"log-{receipt.digest[:16]}"


def _id_in_history(job: Job) -> str | None:
    """A run in a project's history keeps its id as the file grows, so a later import adds only new runs."""
    if not (job.commit and job.commit_time):
        return None
    facts = (
        job.repo,
        job.test_config,
        job.commit,
        job.time and iso(job.time),
        job.runner,
        sorted(job.context.items()),
    )
    return f"row-{xxhash.xxh3_64_hexdigest(ascii(facts).encode())}"


def _read_once(tables: Tables, metrics: Sequence[str]) -> Tables:
    """Where two patterns for one of these metrics read the same result from a line, it counts once."""
    if not metrics:
        return tables
    result = pl.struct("entry", "line", "model", "metric", "labels", "value", "status")
    rows = tables.measurements.filter(result.is_first_distinct() | ~pl.col("metric").is_in(metrics))
    counts = rows.group_by("entry").len()
    count = pl.col("entry").replace_strict(*counts.get_columns(), default=0, return_dtype=pl.UInt32)
    return Tables(tables.jobs.with_columns(measurements=count), rows)


def _log_tables(logs: Sequence[LogEntries], params: Labels) -> Tables:
    entries = pl.DataFrame([row for log in logs for row in log.job_rows], SCHEMAS["jobs"], orient="row")
    owners = entries.select(
        pl.int_range(pl.len()).repeat_by("measurements").explode().drop_nulls()
    ).to_series()
    rows = to_frame([job for log in logs for job in log.jobs]).insert_column(0, entries["entry"][owners])
    if any(log.details for log in logs):
        of_entry = pl.Series([log.details for log in logs for _ in log.jobs], dtype=pl.String)
        both = pl.concat_str(of_entry[owners], "details", separator=" ", ignore_nulls=True)
        rows = rows.with_columns(details=both.replace("", None))
    return Tables(entries, rows_with_params(rows, params))


def _details_of(receipt: Receipt) -> str | None:
    """A job's files hold different benchmarks, unless their names differ only as repetitions' do."""
    name = receipt.name if receipt.artifact else receipt.facts.in_folder
    return name and _OF_A_REPETITION.sub("", name)


def _stamp(receipt: Receipt) -> tuple[object, ...]:
    result_file = bool(receipt.artifact or (receipt.origin == "file" and _RESULT_FILE.search(receipt.name)))
    # A folder's files are parts of their job, as an artifact's are, and not copies of it.
    part_of = receipt.artifact or receipt.facts.job_id
    return receipt.origin, receipt.digest, receipt.id, receipt.stored_at, part_of, result_file


def _entry(receipt: Receipt, *names: str | None) -> int:
    return xxhash.xxh3_64_intdigest(repr((receipt.id, *names)).encode())


def _table_entries(receipt: Receipt, rows: pl.DataFrame) -> Tables:
    if receipt.artifact or receipt.facts.job_id:
        rows = _of_uploader(
            rows, _with_config(receipt.job).filled_from(Job(job_id=receipt.facts.job_id))
        ).with_columns(pl.col("details").fill_null(_details_of(receipt) or ""))
    rows = _with_job_ids(rows_with_facts(rows, receipt.facts), receipt.digest + receipt.run)
    if receipt.run and not receipt.facts.time:
        rows = rows.with_columns(job_time=pl.lit(time_in_path(receipt.name), ROWS["job_time"]))
    rows = rows.filter(~pl.col("job_id").is_in(list(receipt.pruned)))
    key = [*JOB_KEY, "test_config"]
    context = (
        pl.col(column).first(ignore_nulls=True).alias(name)
        for name, column in JOB_COLUMN_IN_ROWS.items()
        if name not in key
    )
    jobs = rows.group_by(key, maintain_order=True).agg(*context, measurements=pl.len(), first=pl.min("time"))
    entries = pl.Series([_entry(receipt, *names) for names in jobs.select(key).iter_rows()], dtype=pl.UInt64)
    stamp = {
        name: pl.lit(value, SCHEMAS["jobs"][name])
        for name, value in zip(_STAMP, _stamp(receipt), strict=True)
    }
    jobs = jobs.with_columns(entry=entries, time=pl.coalesce("time", "first"), **stamp)
    # Joining the whole rows would copy them.
    owners = rows.select(key).join(jobs[["entry", *key]], on=key, nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(owners["entry"])
    return Tables(jobs.select(SCHEMAS["jobs"].names()), rows.select(SCHEMAS["measurements"].names()))


def _of_uploader(rows: pl.DataFrame, job: Job) -> pl.DataFrame:
    """A table in an artifact holds its job's results, unless it is a history of other runs."""
    time = pl.coalesce("time", "job_time")
    several = (pl.col("job_id", "commit").drop_nulls().n_unique() > 1, time.max() - time.min() > _LONGEST_JOB)
    is_history = rows.select(pl.any_horizontal(several)).item()
    return rows.with_columns(
        pl.coalesce(pl.lit(value, ROWS[column]), column).alias(column)
        for column, value in zip(JOB_COLUMN_IN_ROWS.values(), job.to_row(), strict=True)
        if not is_history or column in SOURCE_FIELDS
    )


def _with_job_ids(rows: pl.DataFrame, file: str) -> pl.DataFrame:
    """Gives an id to the rows that lack one. Rows of different series with one time and commit are one job.

    Nothing says that two rows of one series are repetitions, so each of those is a job of its own.
    """
    if not rows["job_id"].has_nulls():
        return rows
    run = ["time", "commit", "runner", "service", "repo", "test_config"]
    turn = pl.int_range(pl.len()).over(hashed(*map(pl.col, dict.fromkeys([*run, *KEY_COLUMNS]))))
    rows = rows.with_columns(turn=turn).with_columns(run=hashed(*map(pl.col, [*run, "turn"])))
    # Spelt out once for each run: for every row, the text would take more memory than the table.
    runs = rows.select(*run, "labels", "turn", "run").filter(pl.col("run").is_first_distinct())
    runs = runs.with_columns(suite=pl.col("labels").str.json_path_match("$.suite"))
    # Ids are named in logscan.toml and in receipts, so these parts and their order must never change.
    of_id = ["time", "commit", "runner", "suite", "service", "repo", "test_config"]
    parts = (pl.col(name).to_physical().cast(pl.String).fill_null("") for name in of_id)
    names = runs.select(pl.concat_str(*parts, "turn", separator="\0")).to_series()
    ids = [f"row-{xxhash.xxh3_64_hexdigest((file + name).encode())}" for name in names]
    made_up = pl.col("run").replace_strict(runs["run"], ids, default=None, return_dtype=pl.String)
    return rows.with_columns(pl.coalesce("job_id", made_up)).drop("run", "turn")
