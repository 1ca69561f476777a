"""Splits text into lines, and lines into cells: at a separator, or at the gaps of aligned text."""

import csv
import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from ...core.errors import LogscanError
from ..cell_messages import quoted, refuse
from .dates import CLOCK, DATE

TEXT = pl.col("text")
# Blank rows, rules, borders and code fences.
DECORATION = r"""^(?:[\s,;|"'=+:*_~\-\u2500-\u257f]*|\s*(?:```|~~~)[\w-]*\s*)$"""
MAX_PROSE_LINES = 20  # beside a few rows; with more, the file is taken for a log
GAPS = "  "  # aligned text whose cells may hold single spaces
CSV, ALIGNED = ("\t", ";", ","), (GAPS, " ")
SEPARATORS = ("\t", "|", ";", ",", *ALIGNED)

_PIECE_CHARS = 1 << 20
_MAX_LINES_IN_CELL = 1000
_INVISIBLE = re.compile("\x1b\\[[0-9;]*[mK]|[\ufeff\u200b\x00\x1a]")
_LOOKALIKES = re.compile("[\xa0\u2000-\u200a\u202f\u3000\uff0d-\uff19\uff21-\uff3a\uff3f\uff41-\uff5a]")
_BAR = re.compile(r"(?<!\\)[|│┃║┆]")
_MARKUP = (r'^(?:\*{1,2}([^*]+)\*{1,2}|"(.*)")$', r"^(?:`(.*)`|<(https?://.*)>)$")
_QUOTED = r'"(?:[^"]|"")*"'
_PHRASE = r"\S+(?: \S+)*"
_WORD = rf"{_QUOTED}|{DATE}(?:,? {CLOCK})?\b\S*|[\d.,]+ (?:[mnuµ]?s|[KMGT]i?B)\b|\S+"


class Header(NamedTuple):
    text: str
    separator: str
    names: tuple[str, ...]


def tidy(text: str) -> str:
    """Text with line feeds only, and without colours and marks that do not show."""
    if any(mark in text for mark in "\x1b\ufeff\u200b\x00\x1a"):
        text = _INVISIBLE.sub("", text)
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_typed(text: str) -> str:
    """Text without a reply's quotation marks, and with ordinary spaces, letters and digits."""
    if text.startswith(">") or "\n>" in text:
        text = re.sub(r"(?m)^(?:> ?)+", "", text)
    if text.isascii():
        return text
    return _LOOKALIKES.sub(lambda m: unicodedata.normalize("NFKC", m[0]), unicodedata.normalize("NFC", text))


def numbered(text: str, skipped: int = 0) -> pl.DataFrame:
    """`line` and `text` for every line."""
    # A piece at a time: splitting it all at once takes six times the text's size in memory.
    pieces, start = [], 0
    while start <= len(text):
        end = text.find("\n", start + _PIECE_CHARS)
        end = len(text) if end < 0 else end
        pieces.append(pl.Series("text", text[start:end].split("\n"), pl.String))
        start = end + 1
    lines = pl.concat(pieces, rechunk=True)
    return pl.DataFrame({"line": pl.int_range(len(lines), eager=True) + (skipped + 1), "text": lines})


def with_whole_records(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Joins the lines of each quoted cell that holds line breaks, such as a commit's message."""
    starts = (lines["text"].str.count_matches('"', literal=True) % 2 == 1).arg_true()
    if separator not in CSV or starts.is_empty():
        return lines
    texts = lines["text"].to_list()
    for start in starts:
        if texts[start] is None:
            continue
        following = (texts[i] for i in range(start, min(start + _MAX_LINES_IN_CELL, len(texts))))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            next(reader)
        except csv.Error as error:
            if reader.line_num == 1 and "expected after" in str(error):
                continue  # prose that starts with a quotation
            is_long = reader.line_num == _MAX_LINES_IN_CELL
            within = f" within the limit of {_MAX_LINES_IN_CELL:,} lines in a cell" * is_long
            problem = f"opens a quote that is not closed{within}. Close it, or shorten the cell."
            refuse(lines[start].rename({"text": "cell"}), pl.lit(True), problem)
        end = start + reader.line_num
        texts[start:end] = ["\n".join(texts[start:end]), *[None] * (reader.line_num - 1)]
    return lines.with_columns(text=pl.Series(texts, dtype=pl.String)).drop_nulls("text")


def headers_in(text: str, separators: tuple[str, ...] = SEPARATORS) -> list[Header]:
    """The line as a header, for each of these separators that splits it."""
    headers = []
    is_lined_up = "\t\t" in text and re.search(r"\S\t\t+\S", text)  # by tabs, which then count as gaps
    for separator in separators:
        if separator == "|" and _BAR.search(text):
            names = _BAR.split(text.strip())[bool(_BAR.match(text.strip())) :]
        elif separator == GAPS and (GAPS in text or is_lined_up):
            names = re.findall(_PHRASE, text.lstrip("# "))
        elif separator not in text or (separator == "\t" and is_lined_up):
            continue
        elif separator == " ":
            names = re.findall(rf"{_QUOTED}|\S+(?: [(\[]\S+[)\]])?", text.lstrip("# "))
        else:
            names = _csv_cells(text, separator)
        names = [name.strip().strip("\"'*`“”") for name in names]
        while names and not names[-1]:
            names.pop()
        if len(names) > 1:
            headers.append(Header(text, separator, tuple(names)))
    return headers


def cells_in(text: str, header: Header) -> list[str]:
    """One line's cells."""
    if header.separator in CSV:
        return _csv_cells(text, header.separator)
    if header.separator in ALIGNED:
        return [re.sub(r'^"(.*)"$', r"\1", cell) if '"' in cell else cell for cell in _aligned(text, header)]
    has_border = _BAR.match(header.text.lstrip()) and _BAR.match(text.lstrip())
    return [_without_markup(cell.strip()) for cell in _BAR.split(text)[bool(has_border) :]]


def split_rows(lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Adds a column for each of the header's names, and `fits`: whether the line's cells match them.

    Polars splits plain and strictly quoted lines, which can come by the million. `cells_in` does the rest.
    """
    texts, separator, names = lines["text"], header.separator, list(map(str, range(len(header.names))))
    has_quotes = texts.str.contains('"', literal=True).any()
    cell = rf'(?:{_QUOTED}|[^"{separator}]*)'
    if separator in CSV and has_quotes and texts.str.contains(rf"^{cell}(?:{separator}{cell})*$").all():
        with suppress(pl.exceptions.PolarsError):  # a row has too many cells
            data, schema = texts.str.join("\n").cast(pl.Binary).item(), dict.fromkeys(names, pl.String)
            cells = pl.read_csv(data, has_header=False, separator=separator, schema=schema).fill_null("")
            return lines.select("line", "text", fits=True).hstack(cells)
    is_spaced = separator == " " and (texts.str.count_matches(r"\s") == len(names) - 1).all()
    if has_quotes or not (separator in CSV or is_spaced):
        texts = pl.Series(["\0".join(cells_in(text, header)) for text in texts], dtype=pl.String)
        separator = "\0"
    cells = texts.str.splitn(separator, len(names) + 1).struct.unnest()
    cells.columns = [*names, "fits"]
    fits = ~pl.col("fits").str.contains(rf"[^\s{separator}]").fill_null(False)
    if header.separator in ALIGNED:  # nothing shows which of its cells a short line lacks
        fits &= pl.col(names[-1]).is_not_null()
    return lines.hstack(cells.with_columns(fits))


def _csv_cells(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise LogscanError(f"{quoted(text)} is not a row of CSV: {error}. Correct the line.") from None


def _without_markup(cell: str) -> str:
    for pattern in _MARKUP if cell.startswith(("*", '"', "`", "<")) else ():
        cell = re.sub(pattern, r"\1\2", cell)
    return re.sub(r"\\([_*\[\]`#!$~\\.+=|-])", r"\1", cell) if "\\" in cell else cell


def _aligned(text: str, header: Header) -> list[str]:
    """Tries wide gaps, then the header's positions, which find the empty cells, then any gap."""
    # pandas and R number their rows, to the left of the first name.
    indent = min(len(header.text) - len(header.text.lstrip(" ")), 20)
    body = re.sub(rf"^\d{{1,{indent - 1}}} +", "", text) if indent > 1 else text
    if len(phrases := re.findall(_PHRASE, body)) == len(header.names):
        return phrases
    words = re.findall(_WORD, body)
    # Under wide gaps, a name with a space beside an empty cell has the right number of words by chance.
    if len(words) == len(header.names) and (header.separator == " " or not re.search(r"\s\s", text)):
        return words
    return _by_position(text, header) or words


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
