"""Reads local files, and feeds them to the pipeline."""

import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from isal import isal_zlib

from ...core.config import Pattern
from ...core.decompress import compression_of
from ...core.errors import LogscanError
from ...core.executors import in_parallel, workers
from ...core.labels import storable
from ...core.masking import masked
from ...core.progress import Progress
from ...core.records import Job
from ...parsers.files import Kind
from ...parsers.logs import prepare
from ...parsers.patterns import RunawayPatternError
from ...scrapers.local_files import Document, Unreadable, documents, size_of
from ...scrapers.services.job_urls import id_in_file_name
from ..archive import Receipt
from ..folder import Store
from .layouts import Placed, StoredFolders
from .options import InputOptions, with_remembered_columns
from .parser_set import ParserSet
from .pipeline import IncomingFile, new_draft, open_pipeline, suffix_for
from .reading import WORTH_FORKING_BYTES, WORTH_FORKING_FILES, Reading, read
from .summary import Gap, Tally

log = logging.getLogger(__name__)

Paths = Sequence[str | os.PathLike[str]]
_Found = tuple[Document | Unreadable, Placed | None]
_FOR_LOGS = ("model", "decimal")  # the other flags apply to tables alone
_OVERWRITTEN = (
    "it has changed since its folder was imported as a job. If the folder now holds another run, pass --time "
    "or --commit. To correct the old one, first remove it with `logscan store prune`"
)


def import_paths(
    store: Store, parsers: ParserSet, paths: Paths, options: InputOptions, progress: Progress
) -> Tally:
    """Stores every log and table at these paths."""
    with open_pipeline(store, parsers) as pipeline:
        # Files are stamped in the order given, since of two logs with one id the first stored counts.
        found = ((one, datetime.now(UTC)) for one in _placed(paths, pipeline.drafts / "unpacked", options))
        first = list(itertools.islice(found, WORTH_FORKING_FILES))
        large = len(first) > 1 and sum(map(_size, first)) > WORTH_FORKING_BYTES
        prepare(parsers.patterns)
        with workers(worth_forking=large or len(first) == WORTH_FORKING_FILES) as pool:
            # Only now, since this uses Polars, after which a process cannot fork.
            options = with_remembered_columns(options, store)
            task = partial(_import_one, parsers.patterns, options, pipeline.drafts)
            progress("Importing", 0, None)
            folders = StoredFolders(store)
            outcomes = in_parallel(pool, task, itertools.chain(first, found), _size, pipeline.commit_if_due)
            for done, outcome in enumerate(outcomes, 1):
                if isinstance(outcome, Gap):
                    pipeline.tally.failures.append(outcome)
                elif folders.is_overwritten(outcome.receipt):
                    pipeline.tally.failures.append(Gap(None, _OVERWRITTEN, file=outcome.receipt.name))
                elif not outcome.reading.parsed.is_description:
                    pipeline.add(outcome)
                progress("Importing", done, None)
    return pipeline.tally


def read_files(
    paths: Paths, patterns: Sequence[Pattern], options: InputOptions, kind: Kind | None = None
) -> Iterator[tuple[Receipt, Reading]]:
    """Reads without storing. A file that cannot be read is an error."""
    prepare(patterns)  # so that its scanners compile beside the one for secrets
    with TemporaryDirectory() as scratch:
        for document, placed in _placed(paths, Path(scratch), options):
            own = _options_of(placed, options)
            try:
                if isinstance(document, Unreadable):
                    raise LogscanError(document.reason)
                name, numbered = _name(document), bool(document.job.job_id)
                with document.path.open("rb") as stream:
                    reading = read(stream, patterns, own.table, name=name, kind=kind, numbered=numbered)
            except LogscanError as error:
                raise LogscanError(f"{document.name}: {error}") from None
            for warning in reading.parsed.warnings:
                log.warning("%s: %s", document.name, warning)
            yield _receipt(document, name, reading, own, datetime.now(UTC)), reading


def _placed(paths: Paths, scratch: Path, options: InputOptions) -> Iterator[_Found]:
    """Each document, with what its path says."""
    layout, unmatched, matched = options.layout, [], False
    given = set(map(Path, paths))
    for document in _documents(paths, scratch):
        placed = None
        if layout and isinstance(document, Document):
            top = next(
                (str(folder) for folder in Path(document.name).parents if folder in given), document.name
            )
            if placed := layout.place(document.name, top, options.facts):
                matched = True
                document = replace(document, job=Job()) if placed.facts.job_id else document
            elif layout.is_flag or top != document.name:
                unmatched.append(document.name)
                if layout.is_flag:
                    continue
        yield document, placed
    if layout and unmatched:
        others = f" and {len(unmatched) - 1:,} more" * (len(unmatched) > 1)
        problem = f"the layout {layout.template!r} does not match {unmatched[0]}{others}"
        if layout.is_flag and not matched:
            raise LogscanError(
                f"{problem}. It starts inside the folder given, and ends in / or a file's name."
            )
        log.warning(
            "%s, so %s.", problem, "that is left out" if layout.is_flag else "that is read without it"
        )


def _options_of(placed: Placed | None, options: InputOptions) -> InputOptions:
    if not placed:
        return options
    return InputOptions(replace(options.table, model=options.table.model or placed.model), placed.facts)


def _documents(paths: Paths, scratch: Path) -> Iterator[Document | Unreadable]:
    """1041.json is a result file of job 1041 if its log lies beside it. Alone, the number may be a size."""
    for document in documents(paths, scratch):
        if isinstance(document, Document) and (named := re.fullmatch(r"(\d+)\.jsonl?", document.path.name)):
            logs = (document.path.with_suffix(suffix) for suffix in (".log", ".txt", ".log.gz"))
            if any(path.exists() and id_in_file_name(path.name) for path in logs):
                document = replace(document, job=Job(job_id=named[1]))
        yield document


def _size(found: tuple[_Found, datetime]) -> int:
    return size_of(found[0][0])


def _import_one(
    patterns: Sequence[Pattern],
    options: InputOptions,
    drafts: Path,
    found: tuple[_Found, datetime],
) -> IncomingFile | Gap:
    (document, placed), stored_at = found
    options = _options_of(placed, options)
    if isinstance(document, Unreadable):
        return Gap(None, document.reason, file=document.name)
    try:
        source = document.path.open("rb")
        head = source.peek(4)
    except OSError as error:
        return Gap(document.job.job_id, str(error.strerror).lower(), file=document.name)
    draft, name = new_draft(drafts, suffix_for(head)), _name(document)
    parse = partial(
        read, patterns=patterns, options=options.table, name=name, numbered=bool(document.job.job_id)
    )
    try:
        # What is archived is what was parsed, even if the file is still growing.
        with source, draft.open("w+b") as archived:
            if compression_of(head):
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
    return IncomingFile(_receipt(document, name, reading, options, stored_at), reading, draft)


def _name(document: Document) -> str:
    return masked(storable(document.name))


def _receipt(
    document: Document, name: str, reading: Reading, options: InputOptions, stored_at: datetime
) -> Receipt:
    flags = replace(options.table, remembered=reading.parsed.remembered).for_receipt()
    return Receipt(
        digest=reading.digest,
        origin="table" if reading.is_table else "file",
        name=name,
        job=Job() if reading.is_table else document.job,
        options={flag: v for flag, v in flags.items() if v and (reading.is_table or flag in _FOR_LOGS)},
        facts=options.facts,
        stored_at=stored_at,
    )
