"""Finds the job that a user names, wherever it is: in a file, in the store, or at its service."""

import os
from functools import partial

from ..errors import IncompleteError, LogscanError
from ..ingest import fetch_jobs, fetch_one, read_files, threads
from ..parsers.tables import TableOptions
from ..records import Job, JobResults, Progress, has_own_id, no_progress
from ..store.entries import named_jobs, results_of
from ..store.history import History
from ..tally import Gap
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
    name = f"{job.repo}#{job.job_id}"
    if stored := history.results(name):
        return [stored]
    if keep:
        with threads(1) as pool:
            fresh = partial(History, ws.store, ws.config)
            gaps = fetch_jobs(ws.store, fresh, ws.refresh(), [job], pool, 1, progress).gaps
        if stored := fresh().results(name):
            return [stored]
        raise _unavailable(gaps[0])
    rules = ws.rules()
    outcome = fetch_one(Downloader(), rules, rules.fingerprint, job)
    if isinstance(outcome, Gap):
        raise _unavailable(outcome)
    assert isinstance(outcome.reading.content, list)
    return named_jobs(outcome.reading.content, outcome.reading.digest, outcome.receipt.job, fetched=True)


def _unavailable(gap: Gap) -> LogscanError:
    error = IncompleteError if gap.retry else LogscanError
    return error(f"job {gap.job_id} is not in the store, and its log cannot be fetched: {gap.reason}")


def _from_files(ws: Workspace, history: History, path: str, model: str | None) -> list[JobResults]:
    jobs = []
    for document, reading in read_files([path], ws.rules().patterns, TableOptions(model=model)):
        if isinstance(reading.content, list):
            told = Job(job_id=document.job.job_id or history.id_of_content(reading.digest))
            jobs += named_jobs(reading.content, reading.digest, told, fetched=False)
        else:
            jobs += results_of(reading.content, reading.digest)
    return jobs
