"""Reads a CSV export a piece at a time. Its rows are wide, and none depends on another."""

from collections.abc import Iterable, Iterator

import polars as pl

EXPORT_START = b"model,metric,value,status,unit,direction,device,"

_PIECE_BYTES = 8 << 20


def pieces(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """Whole lines under their header, each with what to add to its line numbers."""
    header, pending, lines_before = b"", bytearray(), 0
    for chunk in chunks:
        pending += chunk
        if len(pending) >= _PIECE_BYTES and (end := pending.rfind(b"\n") + 1):
            lines = bytes(pending[:end])
            del pending[:end]
            yield header + lines, lines_before - bool(header)
            lines_before += lines.count(b"\n")
            # Exports of two releases, joined with cat, have different columns.
            if (start := (b"\n" + lines).rfind(b"\n" + EXPORT_START)) >= 0:
                header = lines[start : lines.index(b"\n", start) + 1]
    yield header + bytes(pending), lines_before - bool(header)


def with_shared_text(rows: pl.DataFrame) -> pl.DataFrame:
    """Holds each repeated text once, such as a job's list of packages, and lets the file's own text go."""
    shared = []
    for column in rows.select(pl.col(pl.String)):
        if column.count() and 2 * len(distinct := column.drop_nulls().unique().to_list()) <= len(column):
            shared.append(column.replace_strict(distinct, distinct, default=None, return_dtype=pl.String))
    return rows.with_columns(shared)
