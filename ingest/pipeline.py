"""Scrapers to parsers to the store, over any concurrent.futures.Executor."""

import io
import itertools
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from isal import isal_zlib

from ..config import Pattern
from ..decompress import compression_of
from ..errors import LogscanError
from ..executors.local import as_done, can_fork, cores, each, forks, in_batches, threads
from ..parsers.files import Kind
from ..parsers.patterns import RunawayPatternError
from ..parsers.registry import prepare
from ..parsers.tables import TableOptions
from ..records import Job, Progress
from ..scrapers.files import Document, Unreadable, documents, size_of
from ..store.archive import Receipt, find_content, receipt_path
from ..store.folder import Store
from ..store.history import History
from ..store.pruning import replace_earlier_readings
from ..store.segments import Tables
from .entries import tables_of
from .options import InputOptions
from .parsing_rules import Rules
from .reading import Reading, read
from .rebuilding import read_archived
from .run_facts import warn_of_unused
from .summary import Collected, Gap, tally
from .writing import Writer, writing

if TYPE_CHECKING:
    from ..scrapers.download import Downloader

log = logging.getLogger(__name__)

_WORTH_FORKING = 16  # files


@dataclass(frozen=True)
class Arrival:
    receipt: Receipt
    reading: Reading
    content: Path | bytes | None  # compressed; None if the archive holds it already


def fetch_jobs(
    store: Store,
    history: Callable[[], History],
    rules: Rules,
    jobs: Sequence[Job],
    executor: Executor,
    at_once: int,
    progress: Progress,
) -> Collected:
    """Stores the logs of these jobs, downloading only those that the archive lacks."""
    from ..scrapers.download import Downloader

    wanted = {(job.service, (job.repo or "").lower(), job.job_id): job for job in jobs}
    entries = history().entries([job.job_id or "" for job in jobs]).filter(origin="fetched")
    held = {
        (entry["service"], (entry["repo"] or "").lower(), entry["job_id"]): entry
        for entry in entries.reverse().iter_rows(named=True)
        if find_content(store.archive, entry["digest"])
    }
    kept = []
    with writing(store, rules.fingerprint) as writer, closing(Downloader()) as downloader:
        for key in wanted.keys() & held.keys():
            job, entry = wanted[key], held[key]
            # A job first fetched by its id lacks what a listing knows, such as its place in time.
            knows_more = job.run_time and not entry["run_time"]
            if not knows_more and receipt_path(store.archive, entry["digest"], entry["receipt"]).exists():
                kept.append(entry)
                continue
            receipt = _receipt_of(job, entry["digest"])
            try:
                reading = read_archived(store, receipt, rules)
            except RunawayPatternError:
                raise
            except LogscanError:
                del held[key]  # the archived log is damaged, so it is downloaded again
            else:
                writer.add(receipt, reading, None)
        missing = [job for key, job in wanted.items() if key not in held]
        task = partial(fetch_one, downloader, rules, rules.fingerprint)
        outcomes = (outcome for _, outcome in as_done(executor, task, missing, at_once, writer.commit_if_due))
        gaps, _ = _store(outcomes, writer, lambda n: progress("Downloading", n, len(missing)))
    return tally(history, writer.committed, kept, gaps, {})


def import_paths(
    store: Store,
    history: Callable[[], History],
    rules: Rules,
    paths: Sequence[str | os.PathLike[str]],
    options: InputOptions,
    progress: Progress,
) -> Collected:
    """Stores every log and table at these paths."""
    with writing(store, rules.fingerprint) as writer:
        # Stamped in the order given: it decides between two contents under one id.
        found = ((document, datetime.now(UTC)) for document in documents(paths, writer.drafts / "unpacked"))
        first = list(itertools.islice(found, _WORTH_FORKING))
        prepare()
        forked = len(first) == _WORTH_FORKING and can_fork()
        workers = min(cores(), 16)
        here = partial(_import_one, rules, options, writer.drafts)
        with forks(workers) if forked else threads(workers) as pool:
            task = partial(each, here)
            batches = in_batches(itertools.chain(first, found), lambda item: size_of(item[0]))
            done = as_done(pool, task, batches, 2 * workers, writer.commit_if_due)
            pairs = (pair for batch, outcomes in done for pair in zip(batch, outcomes, strict=True))
            finished = (here(item) if outcome is None else outcome for item, outcome in pairs)
            gaps, files = _store(finished, writer, lambda n: progress("Importing", n, None))
    replace_earlier_readings(store, writer.tables)
    return tally(history, writer.committed, [], gaps, files)


def read_files(
    paths: Sequence[str | os.PathLike[str]],
    patterns: Sequence[Pattern],
    options: InputOptions,
    kind: Kind | None = None,
) -> Iterator[tuple[Receipt, Reading]]:
    """Reads without storing. A file that cannot be read is an error."""
    with TemporaryDirectory() as scratch:
        for document in documents(paths, Path(scratch)):
            try:
                if isinstance(document, Unreadable):
                    raise LogscanError(document.reason)
                with document.path.open("rb") as stream:
                    reading = read(
                        stream,
                        patterns,
                        options.table,
                        name=name_of(document),
                        kind=kind,
                        numbered=bool(document.job.job_id),
                    )
            except LogscanError as error:
                raise LogscanError(f"{document.name}: {error}") from None
            for warning in reading.parsed.warnings:
                log.warning("%s: %s", document.name, warning)
            yield _local_receipt(document, reading, options, datetime.now(UTC)), reading


def name_of(document: Document) -> str:
    """A file's name need not be valid UTF-8, and what is stored must be."""
    return document.name.encode(errors="backslashreplace").decode()


def fetch_one(downloader: "Downloader", rules: Rules, fingerprint: str, job: Job) -> Arrival | Gap:
    """Downloads and parses one log. It may run on another machine, so it touches no store."""
    from ..scrapers.download import NoLogError

    if rules.fingerprint != fingerprint:
        raise LogscanError("a worker has another version of logscan. Install this one on every worker.")
    raw = io.BytesIO()
    try:
        job = downloader.download(job, raw)
        reading = read(raw, rules.patterns, TableOptions(), name="", kind="log")
    except RunawayPatternError:
        raise
    except NoLogError as error:
        return Gap(job.job_id, error.reason, retry=error.retry)
    except LogscanError as error:
        return Gap(job.job_id, str(error))
    content = raw.getvalue()
    content = content if compression_of(content) else isal_zlib.compress(content, 1, wbits=31)
    return Arrival(_receipt_of(job, reading.digest), reading, content)


def _receipt_of(job: Job, digest: str) -> Receipt:
    return Receipt(
        digest=digest,
        origin="fetched",
        name=job.job_id or job.url or "",
        job=job,
        stored_at=datetime.now(UTC),
    )


def _import_one(
    rules: Rules,
    options: InputOptions,
    drafts: Path,
    found: tuple[Document | Unreadable, datetime],
    kind: Kind | None = None,
) -> Arrival | Gap | None:
    """None if `kind` is "plain log" and this may be a table."""
    document, stored_at = found
    if isinstance(document, Unreadable):
        return Gap(None, document.reason, file=document.name)
    try:
        source = document.path.open("rb")
    except OSError as error:
        return Gap(document.job.job_id, str(error.strerror).lower(), file=document.name)
    draft = drafts / secrets.token_hex(8)
    try:
        # What is archived is what was parsed, even if the file is still growing.
        with source, draft.open("w+b") as archived:
            parse = partial(
                read,
                patterns=rules.patterns,
                options=options.table,
                name=name_of(document),
                kind=kind,
                numbered=bool(document.job.job_id),
            )
            if compression_of(source.peek(4)):
                shutil.copyfileobj(source, archived, 1 << 20)
                reading = parse(archived)
            else:
                packer = isal_zlib.compressobj(1, wbits=31)
                reading = parse(source, copy=lambda chunk: archived.write(packer.compress(chunk)))
                archived.write(packer.flush())
    except RunawayPatternError as error:
        raise LogscanError(f"{document.name}: {error}") from None
    except LogscanError as error:
        draft.unlink()
        return Gap(document.job.job_id, str(error), file=document.name)
    return Arrival(_local_receipt(document, reading, options, stored_at), reading, draft)


def _local_receipt(
    document: Document, reading: Reading, options: InputOptions, stored_at: datetime
) -> Receipt:
    flags = asdict(options.table) if reading.is_table else {"model": options.table.model}
    return Receipt(
        digest=reading.digest,
        origin="table" if reading.is_table else "file",
        name=name_of(document),
        job=Job() if reading.is_table else document.job,
        options={name: value for name, value in flags.items() if value},
        facts=options.facts,
        stored_at=stored_at,
    )


def tables_of_file(receipt: Receipt, reading: Reading) -> Tables:
    tables = tables_of([(receipt, reading)])
    if any(receipt.facts):
        warn_of_unused(receipt.name, receipt.facts, *tables)
    return tables


def _store(
    outcomes: Iterable[Arrival | Gap | None], writer: Writer, report: Callable[[int], None]
) -> tuple[list[Gap], dict[str, str]]:
    """The failures, and each file's name by the id that its content would give it."""
    gaps, files = [], {}
    report(0)
    for done, outcome in enumerate(outcomes, 1):
        if isinstance(outcome, Gap):
            gaps.append(outcome)
        elif outcome:
            for warning in outcome.reading.parsed.warnings:
                log.warning("%s: %s", outcome.receipt.name, warning)
            writer.add(outcome.receipt, outcome.reading, outcome.content)
            files[f"log-{outcome.receipt.digest[:16]}"] = outcome.receipt.name
        report(done)
    return gaps, files
