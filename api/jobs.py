"""Finds the job that a user names, wherever it is: in a file, in the store, or at its service."""

import os
from contextlib import closing

from ..errors import IncompleteError, LogscanError
from ..ingest.pipeline import fetch_one, read_files
from ..ingest.summary import Gap
from ..parsers.tables import TableOptions
from ..records import Job, JobResults, Progress, has_own_id, no_progress
from ..store.entries import named_jobs, results_of
from ..store.history import History
from ..store.writer import writing
from .workspace import Workspace


def load_job(
    ws: Workspace,
    reference: str,
    *,
    keep: bool = False,
    model: str | None = None,
    progress: Progress = no_progress,
) -> list[JobResults]:
    """A local log, a stored job, or one to download, which is stored only with `keep`."""
    history = ws.history()
    if reference == "-" or (
        os.path.exists(reference) and not (os.path.isdir(reference) and history.job(reference))
    ):
        return _from_files(ws, history, reference, model)
    if stored := history.results(reference):
        return [stored]
    if not has_own_id(reference):
        raise LogscanError(f"the store {ws.store.root} has no job {reference}. See `logscan list --jobs`.")

    from ..scrapers.download import Downloader
    from ..scrapers.references import job_from_reference

    try:
        job = job_from_reference(reference)
    except LogscanError as error:
        raise LogscanError(f"no file and no stored job is named {reference}, and {error}") from None
    if stored := history.results(f"{job.repo or '-'}#{job.job_id}"):
        return [stored]
    rules = ws.refresh() if keep else ws.rules()
    progress("Downloading", 0, 1)
    with closing(Downloader()) as downloader:
        got = fetch_one(downloader, rules, rules.fingerprint, job)
    progress("Downloading", 1, 1)
    if isinstance(got, Gap):
        failure = IncompleteError if got.retry else LogscanError
        raise failure(f"job {got.job_id} is not in the store, and its log cannot be fetched: {got.reason}")
    if keep:
        with writing(ws.store, rules.fingerprint) as writer:
            writer.add(got.receipt, got.reading, got.content)
    assert isinstance(got.reading.content, list)
    return named_jobs(got.reading.content, got.reading.digest, got.receipt.job, fetched=True)


def _from_files(ws: Workspace, history: History, path: str, model: str | None) -> list[JobResults]:
    jobs = []
    for document, reading in read_files([path], ws.rules().patterns, TableOptions(model=model)):
        if isinstance(reading.content, list):
            told = Job(job_id=document.job.job_id or history.id_of_content(reading.digest))
            jobs += named_jobs(reading.content, reading.digest, told, fetched=False)
        else:
            jobs += results_of(reading.content, reading.digest)
    return jobs
