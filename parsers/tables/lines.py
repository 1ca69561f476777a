"""Bytes as numbered lines of text, in whatever encoding and line ends a table was saved with."""

import codecs
import re
import unicodedata

import polars as pl

TEXT = pl.col("text")
# Blank rows, rules, borders and code fences.
DECORATION = r"""^(?:[\s,;|"'=+:*_~\-\u2500-\u257f]*|\s*(?:```|~~~)[\w-]*\s*)$"""

MAX_PROSE_LINES = 20  # beside a few rows; with more, the file is taken for a log

_PIECE_CHARS = 1 << 20
_INVISIBLE = re.compile("\x1b\\[[0-9;]*[mK]|[\ufeff\u200b\x00\x1a]")
_LOOKALIKES = re.compile("[\xa0\u2000-\u200a\u202f\u3000\uff0d-\uff19\uff21-\uff3a\uff3f\uff41-\uff5a]")
_BOMS = (
    *((bom, "utf-32") for bom in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)),
    *((bom, "utf-16") for bom in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
)


def decode(data: bytes, warnings: list[str], skipped: int = 0) -> str:
    if wide := _wide_encoding(data[:512]):
        return data.decode(wide, "replace").removeprefix("\ufeff")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + skipped + 1
        warnings.append(f"line {line} is not UTF-8, and is read as Windows-1252. Check its accented letters.")
        escaped = data.decode("utf-8-sig", "surrogateescape")
        return re.sub(
            "[\udc80-\udcff]", lambda m: bytes([ord(m[0]) & 255]).decode("cp1252", "replace"), escaped
        )


def _wide_encoding(head: bytes) -> str | None:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def tidy(text: str) -> str:
    """Text with line feeds only, and without colours and marks that do not show."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if any(mark in text for mark in "\x1b\ufeff\u200b\x00\x1a"):
        text = _INVISIBLE.sub("", text)
    return text


def as_typed(text: str) -> str:
    """Text without a reply's quotation marks, and with ordinary spaces, letters and digits."""
    if text.startswith(">") or "\n>" in text:
        text = re.sub(r"(?m)^(?:> ?)+", "", text)
    return text if text.isascii() else _LOOKALIKES.sub(_ordinary, unicodedata.normalize("NFC", text))


def _ordinary(lookalike: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", lookalike[0])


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
