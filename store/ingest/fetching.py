"""Downloads logs and artifacts into the pipeline. Of an artifact, only the files with results are kept."""

import io
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import xxhash

from ...core.config import Config
from ...core.errors import LogscanError
from ...core.executors import as_done
from ...core.labels import storable
from ...core.masking import masked
from ...core.progress import Progress
from ...core.records import Job
from ...parsers.patterns import RunawayPatternError
from ...scrapers.artifacts import Artifact, matches
from ...scrapers.download import Downloader, NoLogError
from ...scrapers.local_files import Document, Unreadable, documents
from ...scrapers.references import may_have_run_again
from ..archive import Receipt, find_content, masked_receipt, receipt_path
from ..folder import Store
from ..history import History
from ..segments import among
from .parser_set import ParserSet, installed_formats
from .pipeline import IncomingFile, Pipeline, compressed, open_pipeline
from .reading import read_archived, read_download
from .summary import Gap, Tally


def fetch_jobs(
    store: Store,
    parsers: ParserSet,
    jobs: Sequence[Job],
    artifacts: Sequence[Artifact],
    executor: Executor,
    at_once: int,
    progress: Progress,
) -> Tally:
    """Stores these jobs' logs and these artifacts' result files, downloading only what the archive lacks."""
    with open_pipeline(store, parsers) as pipeline, closing(Downloader()) as downloader:
        missing: list[Job | Artifact] = [
            *_missing_logs(store, parsers, jobs, pipeline),
            *_missing_artifacts(store, parsers, artifacts, pipeline.tally),
        ]
        task = partial(_fetch, downloader, parsers)
        progress("Downloading", 0, len(missing))
        for done, (item, got) in enumerate(
            as_done(executor, task, missing, at_once, pipeline.commit_if_due), 1
        ):
            if isinstance(got, Gap):
                pipeline.tally.failures.append(got)
            elif got or isinstance(item, Job):
                pipeline.add(*got)
            else:
                _note_empty(store, parsers, item, pipeline.tally)
            progress("Downloading", done, len(missing))
    return pipeline.tally


def fetch_log(downloader: Downloader, parsers: ParserSet, job: Job) -> IncomingFile | Gap:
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
    return IncomingFile(_receipt(job, reading.digest), reading, compressed(raw.getvalue()))


def _fetch(downloader: Downloader, parsers: ParserSet, item: Job | Artifact) -> list[IncomingFile] | Gap:
    """It may run on another machine, so it touches no store."""
    if parsers.formats != installed_formats():
        raise LogscanError("a worker has another version of logscan. Install this one on every worker.")
    if isinstance(item, Artifact):
        return _fetch_artifact(downloader, parsers, item)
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
            pipeline.tally.keep(entry["receipt"], entry["job_id"])
            continue
        receipt = _receipt(job, entry["digest"])
        try:
            pipeline.add(IncomingFile(receipt, read_archived(store.archive, receipt, parsers.patterns), None))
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


def _missing_artifacts(
    store: Store, parsers: ParserSet, artifacts: Sequence[Artifact], tally: Tally
) -> list[Artifact]:
    """Those to download. The others are noted in `tally`."""
    wanted = {_key(artifact): artifact for artifact in artifacts}
    if not wanted:
        return []
    held = store.snapshot().read(
        "jobs", among("artifact", wanted), ["artifact", "digest", "receipt", "job_id"]
    )
    for (key,), files in held.group_by("artifact"):
        if all(_is_archived(store, *file) for file in files.select("digest", "receipt").unique().rows()):
            del wanted[key]
            for receipt, job_id in files.select("receipt", "job_id").rows():
                tally.keep(receipt, job_id)
    missing = []
    for artifact in wanted.values():
        if _empty_mark(store, parsers, artifact).exists():
            tally.empty.append(_no_results(artifact))
        else:
            missing.append(artifact)
    return missing


def _note_empty(store: Store, parsers: ParserSet, artifact: Artifact, tally: Tally) -> None:
    """It is not downloaded again until a format or a pattern changes."""
    tally.empty.append(_no_results(artifact))
    mark = _empty_mark(store, parsers, artifact)
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _fetch_artifact(
    downloader: Downloader, parsers: ParserSet, artifact: Artifact
) -> list[IncomingFile] | Gap:
    """Its files that hold results; a gap if it has none and something could not be read."""
    with TemporaryDirectory() as scratch:
        download = Path(scratch, "download")
        try:
            with download.open("w+b") as file:
                downloader.download_artifact(artifact, file)
        except NoLogError as error:
            return Gap(artifact.job.job_id, error.reason, retry=error.retry, too_large=error.too_large)
        incoming_files, problems = [], []
        for document in documents([download], Path(scratch, "unpacked")):
            member = document.name.removeprefix(str(download))
            if member and not matches(member[1:], artifact.members):
                continue
            name = masked(storable(artifact.name + member))
            try:
                incoming = _read_file(parsers, artifact, document, name)
            except RunawayPatternError:
                raise
            except LogscanError as error:
                problems.append(f"{name}: {error}")
                continue
            if incoming.content:
                incoming_files.append(incoming)
            else:
                problems += [f"{name}: {warning}" for warning in incoming.reading.parsed.warnings[:1]]
    if problems and not incoming_files:
        return Gap(artifact.job.job_id, f"the artifact {problems[0]}")
    if problems:
        incoming_files[0].reading.parsed.warnings.extend(
            f"its artifact also has {one}" for one in problems[:5]
        )
    return incoming_files


def _read_file(
    parsers: ParserSet, artifact: Artifact, document: Document | Unreadable, name: str
) -> IncomingFile:
    if isinstance(document, Unreadable):
        raise LogscanError(document.reason)
    with document.path.open("rb") as stream:
        reading = read_download(stream, parsers.patterns, name=name)
    receipt = Receipt(
        digest=reading.digest,
        origin="artifact",
        name=name,
        job=artifact.job,
        artifact=_key(artifact),
        stored_at=datetime.now(UTC),
    )
    is_kept = reading.has_results or reading.refusal
    return IncomingFile(
        masked_receipt(receipt), reading, compressed(document.path.read_bytes()) if is_kept else None
    )


def _key(artifact: Artifact) -> str:
    job = artifact.job
    return storable(
        f"{job.service}/{(job.repo or '').lower()}/{job.job_id}/{artifact.key}/{artifact.members}"
    )


def _is_archived(store: Store, digest: str, receipt: str) -> bool:
    return bool(find_content(store.archive, digest)) and receipt_path(store.archive, digest, receipt).exists()


def _empty_mark(store: Store, parsers: ParserSet, artifact: Artifact) -> Path:
    return (
        store.cache
        / "empty-artifacts"
        / xxhash.xxh3_128_hexdigest((parsers.version + _key(artifact)).encode())
    )


def _no_results(artifact: Artifact) -> Gap:
    return Gap(artifact.job.job_id, f"the artifact {artifact.name} holds no results that logscan can read")
