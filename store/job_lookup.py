"""Finds the job that a user names, wherever it is: in a file, in the store, or at its service."""

import os
from contextlib import closing

import polars as pl

from ..core.errors import IncompleteError, LogscanError
from ..core.progress import Progress, no_progress
from ..core.records import JobResults, Measurements, has_own_id
from .ingest.entries import results_in, tables_of_file
from .ingest.importing import read_files
from .ingest.options import InputOptions, with_remembered_columns
from .ingest.pipeline import open_pipeline
from .ingest.same_job import KnownFiles
from .ingest.summary import Gap
from .workspace import Workspace


def load_job(
    ws: Workspace,
    reference: str,
    *,
    keep: bool = False,
    options: InputOptions | None = None,
    progress: Progress = no_progress,
) -> list[JobResults]:
    """A local log, a stored job, or one to download, which is stored only with `keep`.

    `options` apply to local files alone.
    """
    history = ws.history()
    if reference == "-" or (
        os.path.exists(reference) and not (os.path.isdir(reference) and history.job(reference))
    ):
        return _from_files(ws, reference, options or InputOptions())
    if stored := history.results(reference):
        return [stored]
    if not has_own_id(reference):
        raise LogscanError(f"the store {ws.store.root} has no job {reference}. See `logscan list --jobs`.")

    from ..scrapers.download import Downloader
    from ..scrapers.references import job_from_reference, may_have_run_again
    from .ingest.fetching import fetch_log

    try:
        job = job_from_reference(reference)
    except LogscanError as error:
        raise LogscanError(f"no file and no stored job is named {reference}, and {error}") from None
    if not may_have_run_again(job) and (stored := history.results(f"{job.repo or '-'}#{job.job_id}")):
        return [stored]
    parsers = ws.refresh() if keep else ws.parsers()
    progress("Downloading", 0, 1)
    with closing(Downloader()) as downloader:
        got = fetch_log(downloader, parsers, job)
    progress("Downloading", 1, 1)
    if isinstance(got, Gap):
        failure = IncompleteError if got.retry else LogscanError
        raise failure(f"job {got.job_id} is not in the store, and its log cannot be fetched: {got.reason}")
    if keep:
        with open_pipeline(ws.store, parsers) as pipeline:
            pipeline.add(got)
    if got.reading.refusal:
        raise LogscanError(f"job {job.job_id}: {got.reading.refusal}")
    return results_in(tables_of_file(got.receipt, got.reading, parsers.shared_metrics))


def _from_files(ws: Workspace, path: str, options: InputOptions) -> list[JobResults]:
    jobs, parsers, known = [], ws.parsers(), KnownFiles(ws.store.archive)
    folders: dict[str | None, JobResults] = {}
    for receipt, reading in read_files([path], parsers.patterns, with_remembered_columns(options, ws.store)):
        tables = tables_of_file(known.recognise(receipt, reading), reading, parsers.shared_metrics)
        for run in results_in(tables):
            whole = folders.setdefault(run.job.job_id, run) if receipt.facts.job_id else run
            if whole is run:
                jobs.append(run)
            else:
                whole.job = whole.job.filled_from(run.job)
                whole.measurements = Measurements(pl.concat([whole.rows, run.rows]))
    return jobs
