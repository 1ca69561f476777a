"""The header-less rows that people paste: `[URL or FILE:]time model value`."""

import re
from collections.abc import Sequence

import polars as pl

from .dates import CLOCK, DATE
from .grid import Grid, refuse, warn
from .lines import DECORATION, TEXT
from .numbers import STATUS

_GAP = r"""[\s,;|"`]+"""
_TIME = rf"{DATE}(?:(?:T|,? ){CLOCK})?"
# A list's bullet or a quotation's mark, then a URL, a job id, or what grep puts in front.
_START = (
    rf"""^(?:[\s>|"`]|[-*+] |\d{{1,4}}[.)] )*"""
    rf"""(?:<?(?P<link>https?://[^\s,;|"`>]+?|\d{{5,}})>?:?{_GAP}|(?P<file>[^\s:][^\t]*?)(?::\d+)??:\s*)??(?P<time>{_TIME})"""
)
_ROW = (
    rf"""{_START}{_GAP}(?P<model>[^\s,;|"`][^\s;|"`]*?){_GAP}"""
    rf"""(?P<value>[-+]?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?(?: ?[A-Za-zµ×%/]{{1,10}})?|[A-Za-z]\w*)[\s,;|"`]*$"""
)
# The form that programs print, which needs no search for where each part ends.
_PLAIN_ROW = r"^(?:https?://\S+ )?\d{4}-\d\d-\d\dT[\d:.]+Z \S+ +\d+(?:\.\d+)?$"
_MAX_PROSE_LINES = 20


def looks_pasted(lines: Sequence[str]) -> bool:
    """Whether these first lines are pasted rows. A log has the same rows, among other stamped lines."""
    numeric = (line for line in lines if re.search(r"[\s,;|]-?\d\S{0,30}(?: \S{1,10})?[\s|]*$", line[-80:]))
    rows = [
        row
        for line in numeric
        if len(line) < 1000 and (row := re.match(_ROW, line)) and not row["value"][0].isalpha()
    ]
    if not rows or len(lines) - len(rows) > max(_MAX_PROSE_LINES, len(rows)):
        return False
    models = {row["model"] for row in rows}
    rests = [
        line[start.end() :]
        for line in lines
        if (start := re.match(_START, line[:1000])) and ":" in start["time"]
    ]
    foreign = [
        rest for rest in rests if not models & set(re.split(_GAP, rest)[1:2]) and not re.match(_FAILED, rest)
    ]
    return len(foreign) <= len(rows) // 10 and not any("##[" in rest or "speedup=" in rest for rest in rests)


_FAILED = rf"{_GAP}\S+{_GAP}(?i:fail\w*|oom|timeout|error)\W*$"


def pasted_grid(lines: pl.DataFrame, metric: str, warnings: list[str]) -> Grid:
    is_plain = lines["text"].str.contains(_PLAIN_ROW)
    words = TEXT.str.extract_all(r"\S+")
    plain = (
        lines.filter(is_plain)
        .with_columns(words=words)
        .select(
            "line",
            "text",
            *(pl.col("words").list.get(index - 4, null_on_oob=True).alias(str(index)) for index in range(4)),
        )
    )
    rest = lines.filter(~is_plain & ~TEXT.str.contains(DECORATION))
    rest = rest.with_columns(TEXT.str.extract_groups(_ROW).struct.unnest(), cell="text")
    value = pl.col("value")
    is_row = (value.str.contains(r"^[-+\d]|^(?i)nan$") | value.str.contains(STATUS)).fill_null(False)
    others = rest.filter(~is_row)
    refuse(
        others,
        TEXT.str.contains(_START) & TEXT.str.contains(r"\d:\d\d|://"),
        "is not a row like `[URL] time model value`. Correct the line, or remove it.",
    )
    warn(others, TEXT.str.contains(r"\d[.,]\d|://"), "is not a row, and is left out.", warnings)
    parts = (pl.coalesce("link", "file"), pl.col("time"), pl.col("model"), value)
    rest = rest.filter(is_row).select("line", "text", *(part.alias(str(i)) for i, part in enumerate(parts)))
    cells = pl.concat([plain, rest]).sort("line").with_columns(pl.lit(metric).alias("4"))
    return Grid(["url", "time", "model", "value", "metric"], cells, " ")
