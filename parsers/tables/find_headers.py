"""Finds the headers in a text, and the rows under each, among titles, prose and totals."""

import re
from collections.abc import Sequence
from functools import cache

import polars as pl

from ...scrapers.services.job_urls import job_at
from ..cell_messages import refuse, warn
from .cells import NUMBER_LIKE, STATUS
from .dates import DATE, TIME_LIKE
from .grid import Grid, check_width
from .headers import PLACING, field_named, is_export, key
from .options import TableOptions
from .splitting import (
    ALIGNED,
    CSV,
    DECORATION,
    MAX_PROSE_LINES,
    SEPARATORS,
    TEXT,
    Header,
    cells_in,
    headers_in,
    split_rows,
    with_whole_records,
)

# What a row has and a header has not: a date, a Unix time or a job's id.
_ANCHOR = rf"{DATE}|\b\d{{5}}"
# These spare most of a log's lines the work of being split.
_HAS_STAMP = re.compile(r"\b\d(?:\d{4}|\d{0,3}[-/.]\d\d?[-/.]\d\d|\d?:\d\d:\d\d)")
_PLACING_WORD = re.compile(r"time|date|epoch|ed.?at\b|job|url|link|log\b")
_MODEL_WORD = re.compile(r"model|name|series|benchmark|test")
_MAY_BE_PLACED = re.compile(r"\d(?:\d{4}|[-/.]\d\d?[-/.]\d|[a-z.]*[-/ ][A-Za-z]{3}|[a-z]*,? \d\d)|://")
_SUMMARY = r"(?i)^\W*(?:(?:grand )?total|sum|(?:geo)?mean|average|avg|median|min|max|std\w*)(?:\W*$|[ :(])"
# Without a time to tell rows by, "sum" and "max" can be benchmarks.
_TOTAL = r"(?i)^\W*(?:(?:grand )?total|(?:geo)?mean|average)\W*$"
_NUMBER_CELL = r"(?:^|[\s,;|])[-+]?[\d.]+(?:$|[\s,;|])"
_PLACE = rf"^\s*(?:{TIME_LIKE.removeprefix('^')}|\d{{5}})|https?://"
_LINK = r"^\[(.*)\]\((\S+)\)$"
_IS_NUMBER = re.compile(NUMBER_LIKE)
_DELIMITERS = (*CSV, "|")
_MAX_LINE_CHARS = 20_000  # a longer line is split only as CSV
_WIDE = 200  # columns
_MAX_HEADERS_TRIED = 2000


def _may_be_header(text: str, words: re.Pattern[str], options: TableOptions) -> bool:
    text = text.lower()
    has_word = words.search(text) or (options.stated and any(name in key(text) for name in options.stated))
    return bool(has_word) and not _HAS_STAMP.search(text)


def _header_in(text: str, options: TableOptions, wanted: set[str] | None = None) -> Header | None:
    """The line as a header with one of the wanted fields, split where that names the most fields."""
    best, most = None, 1 if options.model else 2
    for header in headers_in(text, SEPARATORS[::-1] if len(text) < _MAX_LINE_CHARS else CSV):
        if wanted and not any((options.stated.get(key(n)) or field_named(n)) in wanted for n in header.names):
            continue
        if any(re.fullmatch(r"[-+]?[\d.,]+", name) for name in header.names):
            continue
        named = list(filter(None, map(options.field_of, header.names)))
        # A sentence can hold a few column names too.
        wordy = header.separator == " " and 2 * len(named) <= len(header.names) and header.names[0] != "model"
        if len(set(named)) >= most and not wordy:
            best, most = header, len(set(named))
    return best if best and not re.search(_ANCHOR, text) else None


def _rows_under(header: Header, lines: Sequence[str]) -> list[list[str]]:
    """The cells of each line, or none for a line that does not fit the header."""
    count = len(header.names)
    rows = (cells_in(line if header.separator in CSV else line[:_MAX_LINE_CHARS], header) for line in lines)
    least = count if header.separator in ALIGNED else 0
    return [row if len(row) >= least and not "".join(row[count:]).strip() else [] for row in rows]


def confirmed_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The first header in these first lines that has rows with a time, a job id or a URL under it."""

    def suffice(rows: int, index: int) -> bool:
        # A log can print a table too, but not so early and with so little else.
        return rows > 0 and (index == 0 or len(lines) - index - 1 - rows <= max(MAX_PROSE_LINES, rows))

    may_be_placed = cache(_MAY_BE_PLACED.search)
    for index, text in enumerate(lines):
        if not _may_be_header(text, _PLACING_WORD, options):
            continue
        below = list(filter(may_be_placed, lines[index + 1 :]))
        if not suffice(len(below), index) or not (header := _header_in(text, options, PLACING)):
            continue
        places = [i for i, name in enumerate(header.names) if options.field_of(name) in PLACING]
        rows = (row for line in below for row in _rows_under(header, [line]))
        placed = (row for row in rows if any(re.search(_PLACE, row[i]) for i in places if i < len(row)))
        if any(suffice(count, index) for count, _ in enumerate(placed, 1)):
            return header
    return None


def _wide_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The first line, if it names so many columns that no row may show within the file's first bytes."""
    is_long = lines and len(lines[0]) > _MAX_LINE_CHARS and not lines[0].lstrip().startswith(("{", "["))
    for header in headers_in(lines[0], CSV) if is_long else ():
        are_names = len(header.names) > _WIDE and all(re.match(r"[^\W\d]|$", name) for name in header.names)
        if are_names and any(map(options.field_of, header.names)):
            return header
    return None


def _one_run_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The first line as the header of a table that has no time, and may name no metric that is known."""
    if not (lines and (options.model or _may_be_header(lines[0], _MODEL_WORD, options))):
        return None
    for header in headers_in(lines[0], _DELIMITERS):
        fields = set(map(options.field_of, header.names))
        # A list of packages has names and numbers too.
        is_results = "value" in fields or options.unit or {"model", "benchmark"} & set(map(key, header.names))
        names_model = is_results and ("model" in fields or (options.model and "value" in fields))
        if not names_model or "dev" in header.names or any(map(_IS_NUMBER.match, header.names)):
            continue
        rows = _rows_under(header, lines[1:21])
        fitting = sum(
            len(row) >= len(header.names) and any(_IS_NUMBER.match(cell.strip()) for cell in row)
            for row in rows
        )
        if rows and fitting >= 0.8 * len(rows) and not re.search(_ANCHOR, lines[0]):
            return header
    return None


def doubtful_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The header of a table with no time, or of one that lacks a needed column, which is then reported."""
    if header := _one_run_header(lines, options) or _wide_header(lines, options):
        return header
    for index, text in enumerate(lines[:5]):
        if not any(mark in text for mark in "\t;,|│┃║┆") or _HAS_STAMP.search(text):
            continue
        has_word = any(_may_be_header(text, words, options) for words in (_MODEL_WORD, _PLACING_WORD))
        header = _header_in(text, options) if has_word else None
        if header and header.separator not in ALIGNED:
            fields = set(map(options.field_of, header.names))
            is_pytorch_harness = "dev" in header.names and not fields & PLACING
            return None if is_pytorch_harness or not fields & {"model", "time"} else header
        below = lines[index + 1 : index + 4]
        for header in headers_in(text, _DELIMITERS) if all(map(_MAY_BE_PLACED.search, below)) else ():
            rows = _rows_under(header, below)
            dated = (
                len(row) >= len(header.names) and any(re.match(TIME_LIKE, c.strip()) for c in row)
                for row in rows
            )
            if rows and all(dated) and not re.search(_ANCHOR, text):
                return header
    return None


def headed_grids(
    lines: pl.DataFrame, first: Header, options: TableOptions, warnings: list[str]
) -> list[Grid]:
    """A grid for each distinct header, since one file can hold several tables."""
    start = (lines["text"].index_of(first.text) or 0) + 1
    if start > 1:
        like_a_row = TEXT.str.contains(_ANCHOR) & TEXT.str.contains(r"\d[.,]\d+(?:$|[^.\d])")
        above = lines.head(start - 1).with_columns(cell="text")
        warn(above, like_a_row, "is above the header, and is left out.", warnings)

    lines = with_whole_records(lines.slice(start), first.separator)
    lines = lines.filter(~TEXT.str.contains(DECORATION))
    others = (
        lines.filter(~TEXT.str.contains(_ANCHOR))["text"].unique(maintain_order=True).head(_MAX_HEADERS_TRIED)
    )
    headers = {first.text: first}
    is_timed = PLACING & set(map(options.field_of, first.names))
    for text in others if is_timed else others.filter(~others.str.contains(_NUMBER_CELL)):
        if header := _header_in(text, options, PLACING if is_timed else None):
            headers.setdefault(text, header)
    if others.is_empty():
        return [_grid(lines, first, options, warnings)]
    is_header = TEXT.is_in(list(headers))
    above_it = pl.when(is_header).then(TEXT).forward_fill().fill_null(first.text)
    lines = lines.with_columns(header=above_it).filter(~is_header)
    return [
        _grid(rows.drop("header"), headers[str(text)], options, warnings)
        for (text,), rows in lines.partition_by("header", as_dict=True).items()
    ]


def _grid(lines: pl.DataFrame, header: Header, options: TableOptions, warnings: list[str]) -> Grid:
    check_width(len(header.names))
    rows = split_rows(lines, header)
    exported, roles = is_export(header.names), list(map(options.field_of, header.names))
    commented = rows["text"].str.contains(r"^\s*(?:#|//)") & (not exported)
    places = () if exported else (i for i, role in enumerate(roles) if role in PLACING)
    placed = (pl.col(str(i)).str.contains(_PLACE) for i in places)
    is_row = rows.select(pl.any_horizontal(exported, *placed).fill_null(False) & pl.col("fits")).to_series()
    is_row &= ~commented
    if not is_row.all():
        cells = pl.exclude("line", "text", "fits").str.strip_chars()
        is_result = cells.str.contains(rf"{NUMBER_LIKE}|{STATUS}|^\[[-\d]")
        measured = pl.any_horizontal(is_result) & (pl.sum_horizontal(cells != "") > 1)
        is_summary = pl.any_horizontal(cells.str.contains(_SUMMARY))
        like_a_row = TEXT.str.contains(_ANCHOR) & TEXT.str.contains(r"\d[.,]\d|\d:\d\d")
        if not PLACING & set(roles) or ("time" in roles and not is_row.any()):
            is_total = pl.col("0").str.contains(_TOTAL)
            is_summary = is_total & is_total.cum_min(reverse=True) & (roles[0] in ("model", None))
            like_a_row = TEXT.str.contains(_NUMBER_CELL)
        is_row |= (
            rows.select(measured & ~is_summary & pl.col("fits")).to_series().fill_null(False) & ~commented
        )
        others = rows.with_columns(cell="text").filter(~is_row)
        refuse(
            others.filter(~commented.filter(~is_row)),
            like_a_row & ~pl.col("fits"),
            f"does not have the header's {len(header.names)} cells. "
            "Put quotes around a cell that holds the separator, or correct the line.",
        )
        warn(others, pl.lit(True), "is not a row of the table, and is left out.", warnings)
    rows = rows.filter(is_row).drop("fits")
    if header.separator == "|":
        rows = rows.with_columns(_without_link(rows[str(i)], role) for i, role in enumerate(roles))
    return Grid(header.names, rows, header.separator)


def _without_link(cells: pl.Series, role: str | None) -> pl.Series:
    """A link's address says more about a job than its text does, and less about anything else."""
    links = cells.str.extract(_LINK, 2).drop_nulls()
    if links.is_empty():
        return cells
    is_address = role == "url" or (role in ("job_id", None) and job_at(links[0]))
    return cells.str.replace(_LINK, "$2" if is_address else "$1").str.strip_chars("`")
