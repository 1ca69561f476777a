"""Reads one file in a single pass: inflates it, masks its secrets, hashes it and parses it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import xxhash

from ...core.config import Pattern
from ...core.decompress import gzipped, inflate, peek
from ...core.errors import LogscanError
from ...core.masking import masked_blocks
from ...parsers.files import Kind, ParsedFile, parse_file
from ...parsers.harnesses.action_history import has_authors, without_authors
from ...parsers.patterns import RunawayPatternError
from ...parsers.results import ParsedJob
from ...parsers.tables import TableOptions
from ..archive import Origin, Receipt, digest_of, find_content, is_scrubbed

# Starting processes pays for this many files, or for several of this size in all.
WORTH_FORKING_FILES = 16
WORTH_FORKING_BYTES = 8 << 20
_KINDS: dict[Origin, Kind | None] = {"fetched": "log", "file": "log", "table": "table", "artifact": None}


class Reading(NamedTuple):
    digest: str  # of the masked content
    parsed: ParsedFile
    replacement: bytes | None = None  # gzipped: what to archive in place of a file with secrets or authors
    refusal: str | None = None  # why a pattern could not read it, so that it has no rows
    unmasked_digest: str | None = None  # if it had secrets: its name in an archive from before masking

    @property
    def is_table(self) -> bool:
        return self.parsed.table is not None

    @property
    def has_results(self) -> bool:
        table = self.parsed.table
        return any(job.count for job in self.parsed.jobs) if table is None else table.height > 0

    @property
    def states_its_run(self) -> bool:
        """Whether it has an id, a time or a commit. Two runs can print the same bytes only if it has none."""
        if (table := self.parsed.table) is not None:
            return any(table[name].count() for name in ("job_id", "time", "job_time", "commit"))
        return any(j.job.job_id or j.job.time or j.job.commit or j.first_time for j in self.parsed.jobs)


def read(
    stream: IO[bytes],
    patterns: Sequence[Pattern],
    options: TableOptions,
    *,
    name: str,
    kind: Kind | None = None,
    numbered: bool = False,
    copy: Callable[[bytes], object] | None = None,
    archived: bool = False,
) -> Reading:
    """`kind` is detected unless given; `numbered` says that the file is named like a job's log.

    `copy` is handed the masked content, chunk by chunk. A file that is `archived` needs no replacement.
    """
    head, chunks = peek(inflate(stream), 100)
    anonymous = without_authors(b"".join(chunks)) if not archived and has_authors(head) else None
    hasher, has_secrets = xxhash.xxh3_128(), False

    def hashed() -> Iterator[bytes]:
        nonlocal has_secrets
        for block, found in masked_blocks(iter([anonymous]) if anonymous else chunks):
            has_secrets |= bool(found)
            hasher.update(block)
            if copy:
                copy(block)
            yield block

    def again() -> Iterator[bytes]:
        """Few files hold a secret, so reading those again costs less than keeping every file's content."""
        return iter([anonymous]) if anonymous else inflate(stream)

    parsed = parse_file(hashed(), patterns, options, name=name, kind=kind, numbered=numbered)
    reading = Reading(hasher.hexdigest(), parsed)
    if has_secrets:
        reading = reading._replace(unmasked_digest=digest_of(again()))
    if (has_secrets or anonymous) and not (copy or archived):
        reading = reading._replace(replacement=gzipped(block for block, _ in masked_blocks(again())))
    return reading


def read_download(
    stream: IO[bytes], patterns: Sequence[Pattern], *, name: str, kind: Kind | None = None
) -> Reading:
    """Downloads expire, so one that a pattern refuses is kept, to give rows once the pattern is changed."""
    try:
        return read(stream, patterns, TableOptions(refuse_unclear=False), name=name, kind=kind)
    except RunawayPatternError:
        raise
    except LogscanError as error:
        if not patterns:
            raise
        stream.seek(0)
        whole = read(stream, (), TableOptions(refuse_unclear=False), name=name, kind=kind)
        # With only the built-in formats' rows, the job would look complete.
        jobs = [ParsedJob(one.job) for one in whole.parsed.jobs if not one.part]
        return whole._replace(parsed=ParsedFile(jobs, None, []), refusal=str(error))


def read_archived(archive: Path, receipt: Receipt, patterns: Sequence[Pattern]) -> Reading:
    """Reads a file as it was read when it arrived."""
    path = find_content(archive, receipt.digest)
    if path is None:
        raise LogscanError("it is missing from the archive")
    name = "" if receipt.origin == "fetched" else receipt.name
    options, kind = TableOptions(**receipt.options, refuse_unclear=False), _KINDS[receipt.origin]
    with path.open("rb") as stream:
        reading = read(stream, patterns, options, name=name, kind=kind, archived=True)
        if (reading.unmasked_digest or reading.digest) != receipt.digest and not is_scrubbed(stream):
            raise LogscanError("its content has changed")
    return reading
