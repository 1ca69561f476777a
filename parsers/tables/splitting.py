"""Splits lines into cells: at a separator, or at the gaps of aligned text."""

import csv
import re
from dataclasses import dataclass

import polars as pl

from ...core.errors import LogscanError
from ..cell_messages import first_of
from .dates import CLOCK, DATE
from .lines import TEXT

GAPS = "  "  # aligned text whose cells may hold single spaces
SEPARATORS = ("\t", "|", ";", ",", GAPS, " ")

_BARS = "[│┃║┆]"
_QUOTED = r'"(?:[^"]|"")*"'
_PHRASE = r"\S+(?: \S+)*"
_WORD = rf"{_QUOTED}|{DATE}(?:,? {CLOCK})?\b\S*|[\d.,]+ (?:[mnuµ]?s|[KMGT]i?B)\b|\S+"
_MAX_LINES_IN_CELL = 1000
_MOST_STRICT_COLUMNS = 200  # the regex that counts them grows with their number


@dataclass(frozen=True)
class Header:
    text: str
    separator: str
    names: tuple[str, ...]


def can_split(text: str, separator: str) -> bool:
    if re.search(r"\S\t\t+\S", text) and separator in ("\t", GAPS):
        return separator == GAPS  # the tabs line the columns up
    return bool(re.search(rf"\||{_BARS}", text)) if separator == "|" else separator in text


def split_header(text: str, separator: str) -> Header:
    if separator == GAPS:
        names = re.findall(_PHRASE, text.lstrip("# "))
    elif separator == " ":
        names = re.findall(rf"{_QUOTED}|\S+(?: [(\[]\S+[)\]])?", text.lstrip("# "))
    elif separator == "|":
        names = re.sub(_BARS, "|", text).strip().removeprefix("|").split("|")
    else:
        names = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    names = [name.strip().strip("\"'*`“”") for name in names]
    while names and not names[-1]:
        names.pop()
    return Header(text, separator, tuple(names))


def split_rows(lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Adds a column for each of the header's names, and `fits`: whether the line's cells match them."""
    count, separator = len(header.names), header.separator
    has_quotes = lines["text"].str.contains('"', literal=True).any()
    if separator in "\t;," and not has_quotes:
        names = [*map(str, range(count)), "fits"]
        cells = lines["text"].str.splitn(separator, count + 1).struct.unnest()
        cells.columns = names
        fits = ~pl.col("fits").str.contains(rf"[^\s{separator}]").fill_null(False)
        return lines.hstack(cells).select("line", "text", fits, *names[:-1])
    if separator in "\t;," and _is_strict_csv(lines["text"], separator, count):
        text = lines["text"].str.join("\n").cast(pl.Binary).item()
        schema = dict.fromkeys(map(str, range(count)), pl.String)
        cells = pl.read_csv(text, has_header=False, separator=separator, schema=schema).fill_null("")
        return lines.select("line", "text", fits=True).hstack(cells)
    if separator in (GAPS, " "):
        lines = _aligned(lines, header)
    else:
        lines = _barred(lines, header) if separator == "|" else _separated(lines, separator)
        lines = lines.with_columns(fits=True)
        if lines.select((pl.col("cells").list.len() > count).any()).item():
            lines = lines.with_columns(
                fits=~pl.col("cells").list.slice(count).list.join("").str.contains(r'[^\s"]')
            )
    columns = (pl.col("cells").list.get(i, null_on_oob=True).alias(str(i)) for i in range(count))
    lines = lines.select("line", "text", "fits", *columns)
    cell = pl.exclude("line", "text", "fits")
    if separator == "|":
        return lines.with_columns(_without_markup(cell))
    quoted = lines.select(cell.str.contains('"', literal=True).any()).row(0, named=True) if has_quotes else {}
    return lines.with_columns(_without_quotes(pl.col(name)) for name, found in quoted.items() if found)


def _is_strict_csv(lines: pl.Series, separator: str, count: int) -> bool:
    """Whether Polars' own reader will do, which is several times faster than splitting by regex."""
    cell = rf'(?:{_QUOTED}|[^"{separator}]*)'
    row = rf"^{cell}(?:{separator}{cell}){{{count - 1}}}$"
    return 1 < count <= _MOST_STRICT_COLUMNS and bool(lines.str.contains(row).all())


def _cell_pattern(separator: str) -> str:
    return rf'(?: *{_QUOTED} *| *[^" {separator}][^{separator}]*| *)'


def _separated(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    cells = (TEXT + separator).str.extract_all(f"(?: *{_QUOTED} *|[^{separator}]*){separator}")
    return lines.with_columns(cells=cells.list.eval(pl.element().str.strip_suffix(separator)))


def with_whole_records(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Joins the lines of each quoted cell that holds line breaks, such as a commit's message."""
    if separator not in "\t;," or not lines["text"].str.contains('"', literal=True).any():
        return lines
    cell = _cell_pattern(separator)
    opens = rf'^(?:{cell}{separator})* *"(?:[^"]|"")*$'
    starts = lines["text"].str.contains(opens).arg_true()
    if starts.is_empty():
        return lines
    texts: list[str | None] = lines["text"].to_list()
    for start in starts:
        if (first := texts[start]) is None:
            continue
        record = first
        for end in range(start + 1, min(start + _MAX_LINES_IN_CELL, len(texts))):
            record += f"\n{texts[end]}"
            texts[end] = None
            if (record.count('"') - first.count('"')) % 2:
                break
        if not pl.Series([record]).str.contains(rf"^{cell}(?:{separator}{cell})*$").item():
            is_long = start + _MAX_LINES_IN_CELL < len(texts)
            within = f" within the limit of {_MAX_LINES_IN_CELL:,} lines in a cell" * is_long
            problem = f"opens a quote that is not closed{within}. Close it, or shorten the cell."
            raise LogscanError(first_of(lines[start].rename({"text": "cell"}), problem))
        texts[start] = record
    return lines.with_columns(text=pl.Series(texts, dtype=pl.String)).drop_nulls("text")


def _without_quotes(cell: pl.Expr) -> pl.Expr:
    inner = (
        cell.str.strip_chars(" ")
        .str.strip_prefix('"')
        .str.strip_suffix('"')
        .str.replace_all('""', '"', literal=True)
    )
    return pl.when(cell.str.contains(rf"^ *{_QUOTED} *$")).then(inner).otherwise(cell).name.keep()


def _barred(lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    text = TEXT.str.replace_all(_BARS, "|").str.replace_all(r"\|", "\0", literal=True)
    if re.match(rf"\s*(?:\||{_BARS})", header.text):
        text = text.str.strip_chars_start().str.strip_prefix("|")
    return lines.with_columns(cells=text.str.split("|"))


def _without_markup(cell: pl.Expr) -> pl.Expr:
    return (
        cell.str.replace_all("\0", "|", literal=True)
        .str.strip_chars()
        .str.replace(r'^(?:\*{1,2}([^*]+)\*{1,2}|"(.*)")$', "$1$2")
        .str.replace(r"^(?:`(.*)`|<(https?://.*)>)$", "$1$2")
        .str.replace_all(r"\\([_*\[\]`#!$~\\.+=-])", "$1")
    )


def _aligned(lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Tries wide gaps, then the header's positions, which find the empty cells, then any gap."""
    count = len(header.names)
    fits = pl.col("cells").list.len() == count
    # pandas and R number their rows, to the left of the first name.
    indent = min(len(header.text) - len(header.text.lstrip(" ")), 20)
    body = TEXT.str.replace(rf"^\d{{1,{indent - 1}}} +", "") if indent > 1 else TEXT
    lines = lines.with_columns(cells=body.str.extract_all(_PHRASE))
    rest = lines.filter(~fits).with_columns(cells=body.str.extract_all(_WORD))
    # Under wide gaps, a name with a space beside an empty cell has the right number of words by chance.
    settled = fits & (pl.lit(header.separator == " ") | ~TEXT.str.contains(r"\s\s"))
    misfits = rest.filter(~settled)
    placed = [
        _by_position(text, header) or cells for text, cells in misfits.select("text", "cells").iter_rows()
    ]
    misfits = misfits.with_columns(cells=pl.Series(placed, dtype=pl.List(pl.String)))
    return pl.concat([lines.filter(fits), rest.filter(settled), misfits]).sort("line").with_columns(fits=fits)


def _by_position(text: str, header: Header) -> list[str] | None:
    pattern = _PHRASE if header.separator == GAPS else r"\S+"
    spans = [name.span() for name in re.finditer(pattern, header.text.replace("#", " ").expandtabs())]
    if len(spans) != len(header.names):
        return None
    cells = [""] * len(spans)
    for phrase in re.finditer(_PHRASE, text.expandtabs()):
        under = [i for i, (start, end) in enumerate(spans) if start < phrase.end() and phrase.start() < end]
        if not under and phrase.start() == 0 and phrase[0].isdigit():
            continue  # pandas prints its index under no header
        if len(under) != 1 or cells[under[0]]:
            return None
        cells[under[0]] = phrase[0]
    return cells
