"""One job, with all that the store holds about it."""

from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from ..core.config import Config
from ..core.errors import LogscanError
from ..core.records import Job, Measurement
from .archive import find_content, read_receipt, receipt_path
from .folder import Store
from .history import History
from .reruns import load_reruns


@dataclass(frozen=True)
class Copy:
    """One archived file that holds a job."""

    origin: str  # fetched, artifact, file or table
    digest: str
    name: str | None  # of the file as it was imported
    path: Path | None  # None if the archive has lost it
    stored_at: datetime


@dataclass(frozen=True, kw_only=True)
class StoredJob(Job):
    measurements: list[Measurement]
    copies: list[Copy]  # where two have the same model and metric, the earlier in this list counts
    excluded: str | None  # the user's reason
    reruns: list[dict[str, Any]]


def stored_job(store: Store, history: History, config: Config, job_id: str) -> StoredJob:
    results = history.results(job_id, numbered=True)
    if results is None:
        if not store.manifest().segments:
            raise LogscanError(f"there is no job {job_id}: {history.why_nothing()}")
        raise LogscanError(f"the store has no job {job_id}. See `logscan list --jobs`, or fetch it.")
    job = results.job
    entries = history.entries([job.job_id or ""]).filter(pl.col("repo").eq_missing(job.repo))
    files = entries.unique("digest", keep="first", maintain_order=True).select(
        "origin", "digest", "receipt", "stored_at"
    )
    return StoredJob(
        **asdict(job),
        measurements=list(results.measurements),
        copies=[
            Copy(origin, digest, file_name(store, digest, receipt), _real_path(store, digest), at)
            for origin, digest, receipt, at in files.rows()
        ],
        excluded=next((decision.reason for decision in config.excluded if decision.job == job.job_id), None),
        reruns=[record for record in load_reruns(store) if record.get("job_id") == job.job_id],
    )


def _real_path(store: Store, digest: str) -> Path | None:
    """A store's temporary copy only links to the archived files."""
    path = find_content(store.archive, digest)
    return path.readlink() if path and store.write_error else path


def file_name(store: Store, digest: str, receipt_id: str) -> str | None:
    try:
        receipt = read_receipt(receipt_path(store.archive, digest, receipt_id))
    except (LogscanError, OSError):
        return None
    return None if receipt.origin == "fetched" else receipt.name


def short_name(store: Store, history: History, job_id: str) -> str | None:
    """The file or folder that holds this job and no other. It may be shared, so it is no whole path."""
    entries = history.entries([job_id])
    if not entries.height or history.jobs_in(entries["receipt"][0]) > 1:
        return None
    try:
        receipt = read_receipt(receipt_path(store.archive, entries["digest"][0], entries["receipt"][0]))
    except (LogscanError, OSError):
        return None
    path = Path(receipt.name)
    # A name without a digit is the same in every run.
    names = [path.name] if any(map(str.isdigit, path.name)) else path.parts[-2:]
    return receipt.facts.path or ("/".join(names) if any(map(str.isdigit, "".join(names))) else None)
