"""Finds the headers in a text, and the rows under each, among titles, prose and totals."""

import re
from collections.abc import Sequence

import polars as pl

from ...scrapers.services.job_urls import job_at
from ..cell_messages import refuse, warn
from .dates import DATE, TIME_LIKE
from .grid import Grid
from .headers import PLACING, field_named, is_export, key, names_a_metric
from .lines import DECORATION, MAX_PROSE_LINES, TEXT
from .numbers import NUMBER_LIKE, STATUS
from .options import TableOptions
from .splitting import GAPS, SEPARATORS, Header, can_split, split_header, split_rows, with_whole_records

# What a row has and a header has not: a date, a Unix time or a job's id.
_ANCHOR = rf"{DATE}|\d{{5}}"
_HAS_ANCHOR = re.compile(_ANCHOR)
# Spares most of a log's lines the work of being split.
_PLACING_WORD = re.compile(r"time|date|epoch|ed.?at|job|url|link|log")
_SUMMARY = r"(?i)^\W*(?:(?:grand )?total|sum|(?:geo)?mean|average|avg|median|min|max|std\w*)(?:\W*$|[ :(])"
# Without a time to tell rows by, "sum" and "max" can be benchmarks.
_TOTAL = r"(?i)^\W*(?:(?:grand )?total|(?:geo)?mean|average)\W*$"
_NUMBER_CELL = r"(?:^|[\s,;|])[-+]?[\d.]+(?:$|[\s,;|])"
_PLACE = rf"^\s*(?:{TIME_LIKE.removeprefix('^')}|\d{{5}})|https?://"
_LINK = r"^\[(.*)\]\((\S+)\)$"
_IS_NUMBER = re.compile(NUMBER_LIKE)
_MAX_HEADER_CHARS = 20_000
_MAX_HEADERS_TRIED = 2000


def _roles(header: Header, options: TableOptions) -> list[str | None]:
    mapped = {key(name): field for field, name in options.mapped()}
    if options.metric:
        mapped.setdefault(key(options.metric), "value")
    return [
        mapped.get(key(name)) or field_named(name) or ("value" if names_a_metric(name) else None)
        for name in header.names
    ]


def header_in(text: str, options: TableOptions) -> Header | None:
    """The line as a header, split at the separator that makes the most sense of it."""
    if len(text) > _MAX_HEADER_CHARS or _HAS_ANCHOR.search(text):
        return None
    best, most = None, 1 if options.model else 2
    for separator in reversed(SEPARATORS):
        if not can_split(text, separator):
            continue
        header = split_header(text, separator)
        roles = [role for role in _roles(header, options) if role]
        # A sentence can hold a few column names too.
        wordy = separator == " " and 2 * len(roles) <= len(header.names) and header.names[0] != "model"
        numeric = any(re.match(r"[-+]?[\d.,]+$", name) for name in header.names)
        if len(set(roles)) >= most and len(header.names) > 1 and not wordy and not numeric:
            best, most = header, len(set(roles))
    return best


def _placing_header(text: str, options: TableOptions) -> Header | None:
    """The line as a header, if it has a column that places rows in time or in a job."""
    header = header_in(text, options) if options.columns or _PLACING_WORD.search(text.lower()) else None
    return header if header and PLACING & set(_roles(header, options)) else None


def _is_placed(rows: pl.DataFrame, header: Header, options: TableOptions) -> pl.Series:
    """Whether each row has a time, a job id or a URL where the header says so."""
    placed = pl.repeat(False, rows.height, eager=True)
    for position, role in enumerate(_roles(header, options)):
        if role in PLACING and not placed.all():
            placed |= rows.select(pl.col(str(position)).str.contains(_PLACE).fill_null(False)).to_series()
    return placed


def _is_plain_row(text: str, header: Header, options: TableOptions) -> bool:
    """A quick yes for most CSV files, which spares a small one a third of its reading time."""
    if header.separator not in "\t;," or len(text) > _MAX_HEADER_CHARS:
        return False
    cells = list(zip(split_header(text, header.separator).names, _roles(header, options), strict=False))
    placed = any(role in PLACING and re.search(_PLACE, cell) for cell, role in cells)
    return placed and len(split_header(text, header.separator).names) <= len(header.names)


def confirmed_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The first header in these first lines that has rows of its kind under it."""
    for index, text in enumerate(lines):
        if header := _placing_header(text, options):
            if index == 0 and len(lines) > 1 and _is_plain_row(lines[1], header, options):
                return header
            below = pl.DataFrame({"text": lines[index + 1 :]}, {"text": pl.String}).with_row_index("line")
            rows = split_rows(below, header)
            placed = int((_is_placed(rows, header, options) & rows["fits"]).sum())
            # A log can print a table too, but not so early and with so little else.
            if placed and (index == 0 or rows.height - placed <= max(MAX_PROSE_LINES, placed)):
                return header
    return None


def _is_regular(header: Header, below: Sequence[str]) -> bool:
    """Whether the lines under a header have its number of cells, with a number among them."""
    rows = (split_header(row[:_MAX_HEADER_CHARS], header.separator).names for row in below)
    fitting = [len(row) == len(header.names) and any(map(_IS_NUMBER.match, row)) for row in rows]
    return bool(fitting) and 5 * sum(fitting) >= 4 * len(fitting)


def _one_run_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The first line as the header of a table that has no time, and may name no metric that is known."""
    text = lines[0] if lines else ""
    if len(text) > _MAX_HEADER_CHARS or _HAS_ANCHOR.search(text):
        return None
    for separator in (one for one in SEPARATORS[:4] if can_split(text, one)):
        header = split_header(text, separator)
        roles = set(_roles(header, options))
        # A list of packages has names and numbers too.
        is_results = "value" in roles or options.unit or {"model", "benchmark"} & set(map(key, header.names))
        names_model = is_results and ("model" in roles or (options.model and "value" in roles))
        is_header = len(header.names) > 1 and not any(map(_IS_NUMBER.match, header.names))
        if names_model and is_header and "dev" not in header.names and _is_regular(header, lines[1:21]):
            return header
    return None


def doubtful_header(lines: Sequence[str], options: TableOptions) -> Header | None:
    """The header of a table with no time, or of one that lacks more, so that the user hears what."""
    if header := _one_run_header(lines, options):
        return header
    for index, text in enumerate(lines[:5]):
        header = header_in(text, options)
        if header and header.separator not in (GAPS, " "):
            roles = set(_roles(header, options))
            is_harness = "dev" in header.names and not roles & PLACING
            return None if is_harness or not roles & {"model", "time"} else header
        for separator in (
            SEPARATORS[:4] if len(text) < _MAX_HEADER_CHARS and not _HAS_ANCHOR.search(text) else ()
        ):
            header = split_header(text, separator)
            rows = [
                split_header(row[:_MAX_HEADER_CHARS], separator).names for row in lines[index + 1 : index + 4]
            ]
            dated = [
                len(row) == len(header.names) and any(re.match(TIME_LIKE, cell) for cell in row)
                for row in rows
            ]
            if len(header.names) > 1 and rows and all(dated):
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
    is_timed = PLACING & set(_roles(first, options))
    for text in others if is_timed else others.filter(~others.str.contains(_NUMBER_CELL)):
        if header := _placing_header(text, options) if is_timed else header_in(text, options):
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
    rows = split_rows(lines, header)
    exported, roles = is_export(header.names), _roles(header, options)
    commented = rows["text"].str.contains(r"^\s*(?:#|//)") & (not exported)
    is_row = (_is_placed(rows, header, options) | exported) & rows["fits"] & ~commented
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
