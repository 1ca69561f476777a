"""Reads one file in a single pass: inflates it, hashes it and parses it, as a log or as a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import IO, Literal

import polars as pl
import xxhash

from ..config import Pattern
from ..decompress import inflate, peek
from ..parsers.logs import ParsedLog, parse_log
from ..parsers.registry import FRAMING
from ..parsers.tables import TableOptions, is_table, may_be_table, parse_table
from ..records import JobResults

_HEAD_BYTES = 64 << 10
_LONGEST_JOB = timedelta(hours=6)  # GitHub's limit on its own runners

# A "plain log" is one that can be told from a table without Polars, which a forked process must not call.
Kind = Literal["log", "plain log", "patterns only", "table"]


class MayBeTableError(Exception):
    """What was to be read as a plain log is not one."""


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
    kind: Kind | None = None,
    numbered: bool = False,
    copy: Callable[[bytes], object] | None = None,
) -> Reading:
    """`kind` is detected unless given; `numbered` says that the file is named like a job's log.

    `copy` is handed each inflated chunk.
    """
    hasher = xxhash.xxh3_128()

    def hashed() -> Iterator[bytes]:
        for chunk in inflate(stream):
            hasher.update(chunk)
            if copy:
                copy(chunk)
            yield chunk

    head, chunks = peek(hashed(), _HEAD_BYTES)
    if kind == "plain log" and may_be_table(head, options):
        raise MayBeTableError
    if kind == "table" or (kind is None and is_table(head, options)):
        data = b"".join(chunks)
        table = parse_table(data, options)
        # A log cut down to its result lines looks just like pasted rows.
        if numbered and options.metric is None and _could_be_one_job(table.rows):
            parsed = parse_log([data], patterns=patterns, model=options.model)
            if sum(len(results.measurements) for results in parsed.jobs) >= table.rows.height:
                return Reading(hasher.hexdigest(), _results(parsed), parsed.warnings)
        return Reading(hasher.hexdigest(), table.rows, table.warnings)
    formats = FRAMING if kind == "patterns only" else None
    parsed = parse_log(chunks, patterns=patterns, model=options.model, formats=formats)
    return Reading(hasher.hexdigest(), _results(parsed), parsed.warnings)


def _results(parsed: ParsedLog) -> list[JobResults]:
    return [JobResults(one.job, one.measurements, one.part) for one in parsed.jobs]


def _could_be_one_job(rows: pl.DataFrame) -> bool:
    time = pl.col("time")
    in_order = (time.diff() >= timedelta(0)).all() & (time.max() - time.min() <= _LONGEST_JOB)
    return bool(rows.select(pl.col("job_id").is_null().all() & in_order).item())
