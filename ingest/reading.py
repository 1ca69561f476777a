"""Reads one file in a single pass: inflates it, hashes it and parses it."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import xxhash

from ..config import Pattern
from ..decompress import inflate
from ..parsers.files import Kind, ParsedFile, parse_file
from ..parsers.harnesses.action_history import without_authors
from ..parsers.tables import TableOptions


class Reading(NamedTuple):
    digest: str
    parsed: ParsedFile

    @property
    def is_table(self) -> bool:
        return self.parsed.table is not None

    @property
    def has_results(self) -> bool:
        table = self.parsed.table
        return any(job.count for job in self.parsed.jobs) if table is None else table.height > 0


def read(
    stream: IO[bytes],
    patterns: Sequence[Pattern],
    options: TableOptions,
    *,
    name: str,
    kind: Kind | None = None,
    numbered: bool = False,
    copy: Callable[[bytes], object] | None = None,
) -> Reading:
    """`kind` is detected unless given; `numbered` says that the file is named like a job's log.

    `copy` is handed each inflated chunk for the archive, which is to hold no commit authors' details.
    """
    hasher = xxhash.xxh3_128()

    def hashed() -> Iterator[bytes]:
        for chunk in without_authors(inflate(stream)) if copy else inflate(stream):
            hasher.update(chunk)
            if copy:
                copy(chunk)
            yield chunk

    parsed = parse_file(hashed(), patterns, options, name=name, kind=kind, numbered=numbered)
    return Reading(hasher.hexdigest(), parsed)
