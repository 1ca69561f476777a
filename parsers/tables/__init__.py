"""Tables of results: CSV, TSV, Markdown, aligned text, pasted rows, JSON and Parquet.

Each form becomes a Grid of text cells, and rows.py gives those their meaning.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse, islice

import polars as pl

from ...core.decompress import peek
from ...core.errors import LogscanError
from .find_headers import confirmed_header, doubtful_header, headed_grids
from .grid import Grid
from .headers import is_export
from .large_exports import EXPORT_START, pieces, with_shared_text
from .lines import DECORATION, as_typed, decode, numbered, tidy
from .options import TableOptions
from .pasted import looks_pasted, pasted_grid
from .rows import rows_of
from .typed_files import PARQUET, exported_json_grid, is_json_table, json_grid, parquet_grid

__all__ = ["ParsedTable", "TableOptions", "is_table", "parse_table"]

_HEAD_CHARS = 64 << 10
_HEAD_LINES = 300
_DECIMAL = re.compile(r"\d[.,:]\d")
_DECORATION = re.compile(DECORATION)
# A line that only GitHub's, GitLab's or Buildkite's runner writes. This is the hot path.
_CI_LOG = re.compile(rb"\n(?:[\d-]{10}T[\d:.]+Z (?:##\[|0\d[OE][ +])|\x1b_bk;t=)")


@dataclass(frozen=True)
class ParsedTable:
    rows: pl.DataFrame  # ROWS; job_id is null where the table gives none
    warnings: list[str]


def is_table(head: bytes, options: TableOptions) -> bool:
    """Whether content that starts like this is a table of results rather than a log."""
    if head.startswith(PARQUET):
        return True
    if _CI_LOG.search(head):
        return False
    text = decode(head, [])
    lines = _first_lines(text)
    return bool(
        is_json_table(text, options)
        or confirmed_header(lines, options)
        or looks_pasted(lines)
        or doubtful_header(lines, options)
    )


def parse_table(content: bytes | Iterable[bytes], options: TableOptions) -> ParsedTable:
    """Reads every row, or raises a LogscanError that names the line, the cell and the fix."""
    warnings: list[str] = []
    head, chunks = peek(iter([content] if isinstance(content, bytes) else content), len(EXPORT_START))
    if head.startswith(EXPORT_START):
        grids = (_grids(piece, options, warnings, skipped) for piece, skipped in pieces(chunks))
        rows = pl.concat((with_shared_text(rows_of(one, options, warnings)) for one in grids), rechunk=False)
    else:
        rows = rows_of(_grids(b"".join(chunks), options, warnings), options, warnings)
    return ParsedTable(rows, list(dict.fromkeys(warnings)))


def _grids(data: bytes, options: TableOptions, warnings: list[str], skipped: int = 0) -> list[Grid]:
    """`skipped` is the number of the file's lines before these."""
    if data.startswith(PARQUET):
        return [parquet_grid(data)]
    if grid := exported_json_grid(data):
        return [grid]
    text = decode(data, warnings, skipped)
    del data  # it and its text can be gigabytes
    if is_json_table(text, options):
        return [json_grid(text)]
    text = tidy(text)
    lines = _first_lines(text)
    header = confirmed_header(lines, options)
    if not header and looks_pasted(lines):
        return [pasted_grid(numbered(as_typed(text)), options.metric or "speedup", warnings)]
    if header := header or doubtful_header(lines, options):
        text = text if is_export(header.names) and header.text in text else as_typed(text)
        all_lines = numbered(text, skipped)
        del text
        return headed_grids(all_lines, header, options, warnings)
    raise LogscanError("it is not a table of results. A table has a header such as model,time,value.")


def _first_lines(text: str) -> list[str]:
    lines = as_typed(tidy(text[:_HEAD_CHARS])).split("\n")
    filled = filterfalse(_DECORATION.match, lines)
    first = list(islice(filled, _HEAD_LINES))
    # A header may follow any amount of prose. A log, which has numbers, is spared the search.
    is_prose = len(first) == _HEAD_LINES and sum(map(bool, map(_DECIMAL.search, first))) < _HEAD_LINES / 20
    return first + list(filled) if is_prose else first
