"""Tables of results: CSV, TSV, Markdown, aligned text, pasted rows, JSON and Parquet.

Each form becomes a Grid of text cells, and rows.py gives those their meaning.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse, islice

import polars as pl
import webencodings

from ...core.decompress import peek
from ...core.errors import LogscanError
from .exports import EXPORT_START, pieces, with_shared_text
from .find_headers import confirmed_header, doubtful_header, headed_grids
from .grid import Grid
from .headers import is_export, key
from .options import TableOptions
from .pasted import looks_pasted, pasted_grid
from .rows import rows_of
from .splitting import DECORATION, as_typed, numbered, tidy
from .typed_files import PARQUET, exported_json_grid, is_json_table, json_grid, parquet_grid

__all__ = ["ParsedTable", "TableOptions", "is_table", "parse_table"]

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
_HEAD_CHARS = 64 << 10
_HEAD_LINES = 300
_DECIMAL = re.compile(r"\d[.,:]\d")
_DECORATION = re.compile(DECORATION)
# A line that only GitHub's, GitLab's or Buildkite's runner writes. This is the hot path.
_CI_LOG = re.compile(rb"\n(?:[\d-]{10}T[\d:.]+Z (?:##\[|0\d[OE][ +])|\x1b_bk;t=)")


@dataclass(frozen=True)
class ParsedTable:
    rows: pl.DataFrame  # FLAT_ROWS; job_id is null where the table gives none
    warnings: list[str]
    remembered: dict[str, str]  # those of TableOptions.remembered that it has a header for


def is_table(head: bytes, options: TableOptions) -> bool:
    """Whether content that starts like this is a table of results rather than a log."""
    if head.startswith(PARQUET):
        return True
    if _CI_LOG.search(head):
        return False
    text = webencodings.decode(head, "utf-8")[0].replace("\0", "")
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
        return ParsedTable(rows, list(dict.fromkeys(warnings)), {})
    found = _grids(b"".join(chunks), options, warnings)
    keys = {key(header) for grid in found if not is_export(grid.headers) for header in grid.headers}
    keys -= {key(header) for _, header in options.mapped()}
    remembered = {name: role for name, role in options.remembered.items() if name in keys}
    return ParsedTable(rows_of(found, options, warnings), list(dict.fromkeys(warnings)), remembered)


def _decoded(data: bytes, warnings: list[str]) -> str:
    from charset_normalizer import from_bytes  # logs are spared its 25 ms

    # Separators and digits look like a wrong encoding to it, so no amount of them may rule one out.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Its own choice can turn valid UTF-8's µs into Âµs. UTF-16 can be valid UTF-8 too, but has NULs.
    in_utf8 = (one for one in matches if "utf_8" in one.could_be_from_charset and 0 not in data[:4])
    found = next(in_utf8, matches.best())
    if found is None:
        raise LogscanError("it is not text in UTF-8, UTF-16, UTF-32 or Windows-1252. Save it as UTF-8.")
    if found.encoding == "cp1252":
        warnings.append("it is not UTF-8, and is read as Windows-1252. Check its accented letters.")
    return str(found)


def _grids(data: bytes, options: TableOptions, warnings: list[str], skipped: int = 0) -> list[Grid]:
    """`skipped` is the number of the file's lines before these."""
    if data.startswith(PARQUET):
        return [parquet_grid(data)]
    if grid := exported_json_grid(data):
        return [grid]
    text = _decoded(data, warnings)
    del data  # it and its text can be gigabytes
    if is_json_table(text, options):
        return [json_grid(text)]
    text = tidy(text)
    lines = _first_lines(text)
    header = confirmed_header(lines, options)
    if not header and looks_pasted(lines):
        return [pasted_grid(numbered(as_typed(text)), options.metric, warnings)]
    if header := header or doubtful_header(lines, options):
        text = text if is_export(header.names) and header.text in text else as_typed(text)
        all_lines = numbered(text, skipped)
        del text
        return headed_grids(all_lines, header, options, warnings)
    raise LogscanError("it is not a table of results. A table has a header such as model,time,value.")


def _first_lines(text: str) -> list[str]:
    end = _HEAD_CHARS if "\n" in text[:_HEAD_CHARS] else 64 * _HEAD_CHARS  # a very wide table's header
    lines = as_typed(tidy(text[:end])).split("\n")
    filled = filterfalse(_DECORATION.match, lines)
    first = list(islice(filled, _HEAD_LINES))
    # A header may follow any amount of prose. A log, which has numbers, is spared the search.
    is_prose = len(first) == _HEAD_LINES and sum(map(bool, map(_DECIMAL.search, first))) < _HEAD_LINES / 20
    return first + list(filled) if is_prose else first
