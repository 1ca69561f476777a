"""The way in: decides whether a file is a known format's JSON, a log or a table, and reads it."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from typing import Literal

import polars as pl
import webencodings

from ..core.config import Pattern
from ..core.decompress import peek
from ..core.errors import LogscanError
from ..core.records import rows_with_labels
from .documents import MAX_DOCUMENT_BYTES, ends_within, json_start
from .logs import LogReader
from .registry import FRAMING
from .results import ParsedFile as ParsedFile
from .tables import TableOptions, is_table, parse_table

Kind = Literal["log", "patterns only", "table"]

_HEAD_BYTES = 64 << 10
_JSON_START_BYTES = 4 << 10
_MAX_JSON_BYTES = 256 << 20
_LONGEST_JOB = timedelta(hours=6)  # GitHub's limit on its own runners
_NO_OPTIONS = TableOptions()


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some again and again adds half to the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def parse_file(
    chunks: Iterable[bytes],
    patterns: Sequence[Pattern] = (),
    options: TableOptions = _NO_OPTIONS,
    *,
    name: str = "",
    kind: Kind | None = None,
    numbered: bool = False,
) -> ParsedFile:
    """Reads all of a file's inflated content. Known formats are tried before generic tables.

    `kind` is detected unless given; `numbered` says that the file is named like a job's log.
    """

    formats = FRAMING if kind == "patterns only" else None

    def as_log(chunks: Iterable[bytes], patterns: Sequence[Pattern] = patterns) -> ParsedFile:
        reader = LogReader(patterns, formats, name, options.model, options.decimal)
        reader.read(chunks)
        return reader.finish()

    head, rest = peek(iter(chunks), _HEAD_BYTES)
    # Naming columns says that the file is a table.
    may_be_known = kind != "table" and not options.columns
    if may_be_known and (start := json_start(_decoded([head[:_JSON_START_BYTES]]))) is not None:
        taken, rest = _take(rest, _MAX_JSON_BYTES)
        if taken is None:
            first, rest = peek(rest, MAX_DOCUMENT_BYTES)
            if not (ends_within(_decoded([first]), start) or is_table(head, options)):
                raise LogscanError(
                    f"it is larger than the limit of {_MAX_JSON_BYTES >> 20} MiB for a JSON file; split it"
                )
        reader = LogReader(patterns, formats, name, options.model, options.decimal)
        # JSON that is damaged, or that other text follows, is read by lines like any log.
        if taken and reader.read_json(_decoded(taken), start):
            reader.read(taken if patterns else ())
            if (log := reader.finish()).recognised:
                return log
            may_be_known = False
    # Reading a small log costs less than finding out that it is no table.
    small = as_log([head]) if may_be_known and len(head) < _HEAD_BYTES and not patterns else None
    if kind is None and not (small and small.recognised) and is_table(head, options):
        whole_lines = head[: head.rfind(b"\n") + 1] or head
        kind = None if may_be_known and as_log([whole_lines], ()).recognised else "table"
        # A drawn table or JSON with a label that the user takes is one run's output, unless it lists runs.
        if kind and not options.columns and any(pattern.label for pattern in patterns):
            whole = list(rest)
            rest, log = iter(whole), as_log(whole)
            if any(job.count for job in log.jobs) and not _lists_runs(whole, options):
                return log
    if kind != "table":
        return small or as_log(rest)
    # A log cut down to its result lines looks just like pasted rows.
    kept = list(rest) if numbered and options.metric is None else None
    table = parse_table(kept or rest, options)
    if kept and _could_be_one_job(table.rows):
        log = as_log(kept)
        if sum(job.count for job in log.jobs) >= table.rows.height:
            return log
    return ParsedFile([], rows_with_labels(table.rows), table.warnings, remembered=table.remembered)


def _decoded(chunks: Iterable[bytes]) -> str:
    return str(webencodings.decode(b"".join(chunks), "utf-8")[0])


def _take(chunks: Iterator[bytes], limit: int) -> tuple[list[bytes] | None, Iterator[bytes]]:
    """All the chunks, or None if they pass the limit; and all the chunks still."""
    taken, size = [], 0
    for chunk in chunks:
        taken.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None, chain(taken, chunks)
    return taken, iter(taken)


def _could_be_one_job(rows: pl.DataFrame) -> bool:
    time = pl.col("time")
    in_order = (time.diff() >= timedelta(0)).all() & (time.max() - time.min() <= _LONGEST_JOB)
    return bool(rows.select(pl.col("job_id").is_null().all() & in_order).item())


def _lists_runs(chunks: list[bytes], options: TableOptions) -> bool:
    try:
        rows = parse_table(chunks, replace(options, refuse_unclear=False)).rows
    except LogscanError:
        return False
    return any(rows[name].count() for name in ("job_id", "time", "job_time", "commit"))
