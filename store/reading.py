"""Reads one file in a single pass: inflates it, hashes it and parses it, as a log or as a table."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Literal

import polars as pl
import xxhash

from ..config import Pattern
from ..inflation import inflate
from ..parsers.logs import parse_log
from ..parsers.tables import TableOptions, is_table, parse_table
from ..records import JobResults

_HEAD_BYTES = 64 << 10


@dataclass(frozen=True)
class Reading:
    digest: str
    content: list[JobResults] | pl.DataFrame  # a log's jobs, or a table's ROWS
    warnings: list[str]

    @property
    def is_table(self) -> bool:
        return isinstance(self.content, pl.DataFrame)


def read(
    stream: IO[bytes],
    patterns: Sequence[Pattern],
    options: TableOptions,
    *,
    kind: Literal["log", "table"] | None = None,
    copy: Callable[[bytes], object] | None = None,
) -> Reading:
    """`kind` is detected unless given. `copy` is handed each inflated chunk."""
    hasher = xxhash.xxh3_128()

    def hashed() -> Iterator[bytes]:
        for chunk in inflate(stream):
            hasher.update(chunk)
            if copy:
                copy(chunk)
            yield chunk

    rest = hashed()
    first = next(rest, b"")
    chunks = itertools.chain([first], rest)
    if kind == "table" or (kind is None and is_table(first[:_HEAD_BYTES], options)):
        table = parse_table(b"".join(chunks), options)
        return Reading(hasher.hexdigest(), table.rows, table.warnings)
    parsed = parse_log(chunks, patterns=patterns, model=options.model)
    return Reading(hasher.hexdigest(), parsed.jobs, parsed.warnings)


def digest_of(stream: IO[bytes]) -> str:
    hasher = xxhash.xxh3_128()
    for chunk in inflate(stream):
        hasher.update(chunk)
    return hasher.hexdigest()
