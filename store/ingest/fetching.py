"""Downloaded logs and artifacts into the pipeline."""

import io
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from ...core.config import Config
from ...core.errors import LogscanError
from ...core.executors import as_done
from ...core.records import Job, Progress
from ...parsers.patterns import RunawayPatternError
from ...scrapers.artifacts import Artifact
from ...scrapers.download import Downloader, NoLogError
from ...scrapers.references import may_have_run_again
from ..archive import Receipt, find_content, masked_receipt, receipt_path
from ..folder import Store
from ..history import History
from .artifacts import fetch_artifact, missing_artifacts, note_empty
from .format_versions import installed_formats
from .parser_set import ParserSet
from .pipeline import Arrival, Pipeline, compressed, open_pipeline
from .reading import read_archived, read_download
from .summary import Gap, Handled


def fetch_jobs(
    store: Store,
    parsers: ParserSet,
    jobs: Sequence[Job],
    artifacts: Sequence[Artifact],
    executor: Executor,
    at_once: int,
    progress: Progress,
) -> Handled:
    """Stores these jobs' logs and these artifacts' result files, downloading only what the archive lacks."""
    with open_pipeline(store, parsers) as pipeline, closing(Downloader()) as downloader:
        missing: list[Job | Artifact] = [
            *_missing_logs(store, parsers, jobs, pipeline),
            *missing_artifacts(store, parsers, artifacts, pipeline.handled),
        ]
        task = partial(_fetch, downloader, parsers)
        progress("Downloading", 0, len(missing))
        for done, (item, got) in enumerate(
            as_done(executor, task, missing, at_once, pipeline.commit_if_due), 1
        ):
            if isinstance(got, Gap):
                pipeline.handled.failures.append(got)
            elif got or isinstance(item, Job):
                pipeline.add(*got)
            else:
                note_empty(store, parsers, item, pipeline.handled)
            progress("Downloading", done, len(missing))
    return pipeline.handled


def fetch_log(downloader: Downloader, parsers: ParserSet, job: Job) -> Arrival | Gap:
    raw = io.BytesIO()
    try:
        job = downloader.download(job, raw)
        reading = read_download(raw, parsers.patterns, name="", kind="log")
    except RunawayPatternError:
        raise
    except NoLogError as error:
        return Gap(job.job_id, error.reason, retry=error.retry, too_large=error.too_large)
    except LogscanError as error:
        return Gap(job.job_id, str(error))
    return Arrival(_receipt(job, reading.digest), reading, compressed(raw.getvalue()))


def _fetch(downloader: Downloader, parsers: ParserSet, item: Job | Artifact) -> list[Arrival] | Gap:
    """It may run on another machine, so it touches no store."""
    if parsers.formats != installed_formats():
        raise LogscanError("a worker has another version of logscan. Install this one on every worker.")
    if isinstance(item, Artifact):
        return fetch_artifact(downloader, parsers, item)
    got = fetch_log(downloader, parsers, item)
    return got if isinstance(got, Gap) else [got]


def _missing_logs(store: Store, parsers: ParserSet, jobs: Sequence[Job], pipeline: Pipeline) -> list[Job]:
    """The jobs to download. The others go from the archive to the pipeline, or need nothing."""
    wanted = {(job.service, (job.repo or "").lower(), job.job_id): job for job in jobs}
    entries = History(store, Config()).entries([job.job_id or "" for job in jobs]).filter(origin="fetched")
    held = {
        (entry["service"], (entry["repo"] or "").lower(), entry["job_id"]): entry
        for entry in entries.reverse().iter_rows(named=True)
        if find_content(store.archive, entry["digest"])
    }
    held = {
        key: entry for key, entry in held.items() if key in wanted and not may_have_run_again(wanted[key])
    }
    for key in wanted.keys() & held.keys():
        job, entry = wanted[key], held[key]
        # A job first fetched by its id lacks what a listing knows, such as its place in time.
        knows_more = job.run_time and not entry["run_time"]
        if not knows_more and receipt_path(store.archive, entry["digest"], entry["receipt"]).exists():
            pipeline.handled.keep(entry["receipt"], entry["job_id"])
            continue
        receipt = _receipt(job, entry["digest"])
        try:
            pipeline.add(Arrival(receipt, read_archived(store.archive, receipt, parsers.patterns), None))
        except RunawayPatternError:
            raise
        except LogscanError:
            del held[key]  # the archived log is damaged, so it is downloaded again
    return [job for key, job in wanted.items() if key not in held]


def _receipt(job: Job, digest: str) -> Receipt:
    name = job.job_id or job.url or ""
    return masked_receipt(
        Receipt(digest=digest, origin="fetched", name=name, job=job, stored_at=datetime.now(UTC))
    )
