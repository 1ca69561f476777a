"""Reads `export`'s files back exactly, and holds the escapes that keep any text inert in a CSV cell."""

from collections.abc import Iterable, Iterator

import polars as pl

from ...core.records import FLAT_ROWS
from ..cell_messages import CELL, quoted, refuse
from .cells import read_values, typed
from .grid import Grid
from .headers import words
from .jobs import ROUNDED, ROUNDED_ID
from .options import TableOptions

HAS_RESULT = pl.col("value").is_not_null() | pl.col("status").is_not_null()
EXPORT_START = b"model,metric,value,status,unit,direction,device,"

_PIECE_BYTES = 8 << 20
_NULLS = {name: pl.lit(None, dtype).alias(name) for name, dtype in FLAT_ROWS.items()}
_UNPRINTABLE = [
    *range(0x20),
    *range(0x7F, 0xA0),
    0x200B,
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    0xFEFF,
]
# "##[" is a command to GitHub's runner.
_ESCAPES = {chr(code): f"\\u{code:04x}" for code in _UNPRINTABLE} | {"\\u": "\\u005cu", "##[": "#\\u0023["}
_REVERSED = {escape: text for text, escape in _ESCAPES.items()} | {"\\u0020": " "}
# A formula, a workflow command or an empty string; or one of those behind quotes, so that it reverses.
_NEEDS_QUOTE = r"'*(?:\s*(?:[=+\-@]|::)|$)"


def escaped(text: pl.Expr) -> pl.Expr:
    # Spaces at the ends are spelt out, so that those which an editor adds can be dropped.
    text = text.str.replace_many(_ESCAPES).str.replace_all("^ | $", "\\u0020")
    return pl.when(text.str.contains("^" + _NEEDS_QUOTE)).then("'" + text).otherwise(text)


def without_quote(cell: pl.Expr) -> pl.Expr:
    return pl.when(cell.str.contains("^'" + _NEEDS_QUOTE)).then(cell.str.slice(1)).otherwise(cell)


def _unescaped(cell: pl.Expr) -> pl.Expr:
    return without_quote(cell).str.replace_many(_REVERSED)


def complete(rows: pl.DataFrame) -> pl.DataFrame:
    """As FLAT_ROWS, with null in the columns that these rows lack."""
    stated = set(rows.columns)
    return rows.select(pl.col(name) if name in stated else null for name, null in _NULLS.items())


def exported_rows(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    """An export says all there is to say, so nothing is filled in, respelt or merged."""
    fields = {}
    for position, name in enumerate(map(words, grid.headers)):
        cells = grid.column(position)
        if not (cells["cell"].count() if grid.separator is None else (cells["cell"] != "").any()):
            continue  # most columns of most exports
        if grid.separator:
            cell = CELL.str.strip_chars(" ")
            cells = cells.with_columns(cell=pl.when(cell != "").then(_unescaped(cell)))
        if name == "job_id":
            refuse(cells, CELL.str.contains(ROUNDED), ROUNDED_ID)
        if name in FLAT_ROWS:
            fields[name] = typed(name, cells, options, warnings)
        elif name not in ("", "file", "unnamed_0", "is_repeat"):
            warnings.append(
                f"column {quoted(grid.headers[position])} is no part of an export, and is not read."
            )
    rows = complete(pl.DataFrame(fields, height=grid.cells.height))
    cells = rows.select("model", "metric", line=grid.cells["line"], cell=pl.col("value").cast(pl.String))
    rows = rows.with_columns(read_values(cells, options.decimal, grid.separator, warnings)["value"])
    incomplete = rows.select(~HAS_RESULT | pl.col("metric").is_null()).to_series()
    lines = grid.cells.select("line", cell="text")
    refuse(lines, incomplete, "lacks a metric, or both a value and a status. Remove the row.")
    return rows.with_columns(status=pl.when(pl.col("value").is_null()).then("status"))


def pieces(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """A CSV export in pieces that each have the header, with what to add to each piece's line numbers."""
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
