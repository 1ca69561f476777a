"""The header-less rows that people paste: `[URL or FILE:]time model value`."""

import re
from collections.abc import Sequence

import polars as pl

from ...scrapers.services.pytorch import LogBucket
from ..cell_messages import refuse, warn
from ..pytorch.models import KNOWN_MODELS
from .cells import STATUS
from .dates import CLOCK, DATE
from .grid import Grid
from .splitting import DECORATION, MAX_PROSE_LINES, TEXT

_GAP = r"""[\s,;|"`]+"""
_TIME = rf"{DATE}(?:(?:[Tt]|,? ){CLOCK})?|1\d{{9}}(?:\d{{3}})?\b"
_BULLET = r"""(?:[\s|"`]|[-*+] |\d{1,4}[.)] )*"""
_LINK = rf"""(?:<|\[[^\]]*\]\()?(?P<link>(?i:https?)://[^\s,;|"`>]+?|\d{{5,}})[>)]?:?{_GAP}"""
_GREP = r"""(?P<file>[^\s:|"][^\t]{0,300}?)(?::\d+)??:\s*"""
_START = rf"^{_BULLET}(?:{_LINK}|{_GREP})??(?P<time>{_TIME})"
# A name has a letter in it, and is not a label such as "loss:".
_MODEL = r"""[^\s,;|"`]*?[^\W\d](?:[^\s;|"`]*?[^\s,;|"`:=])??"""
_VALUE = r"[-+]?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?(?: ?[A-Za-zµ×%/]{1,10})?|[A-Za-z][\w/]*"
_ROW = rf"""{_START}{_GAP}(?P<model>{_MODEL}){_GAP}(?P<value>{_VALUE})[\s,;|"`]*(?:<br ?/?>)?$"""
_NO_NUMBER = r"^(?i:nan|n/a)$|" + STATUS
_MAX_ROW_CHARS = 1000
# With more dated sentences than this, a file is a log, however many of its lines look like rows.
_MAX_DATED_NOTES = 2
# These two spare most of a log's lines the search for a row.
_MAY_BE_DATED = re.compile(r"\d(?:[-/. ]\w{1,9},?[-/. ]\d|, \d|\d{9})")
_NUMBER_AT_END = re.compile(
    r"""[\s,;|"`][-+]?\d[\d.,eE+-]*+ ?[A-Za-zµ×%/]{0,10}[\s,;|"`]*+(?:<br ?/?>)?$|[\s\d]{20}"""
)


def looks_pasted(lines: Sequence[str]) -> bool:
    """Whether these first lines are pasted rows. A log can have the same, among other stamped lines."""
    likely = (line[:_MAX_ROW_CHARS] for line in lines if _MAY_BE_DATED.search(line))
    if not any(re.match(_ROW, line) for line in likely if _NUMBER_AT_END.search(line[-40:])):
        return False
    dated = (line[:_MAX_ROW_CHARS] for line in lines if _MAY_BE_DATED.search(line))
    starts = [start for line in dated if (start := re.match(_START, line))]
    matches = [re.match(_ROW, start.string) for start in starts]
    rows = [row for row in matches if row and not row["value"][0].isalpha()]
    if not rows or any("##[" in line for line in lines):
        return False
    if any(row["link"] or row["file"] for row in rows) and 2 * len(rows) >= len(starts):
        return True
    stamps = {_shape(row["time"]) for row in rows}
    models = {row["model"] for row in rows}
    logged = [
        start
        for start, row in zip(starts, matches, strict=True)
        if _shape(start["time"]) in stamps
        and not (row and (row in rows or re.search(_NO_NUMBER, row["value"])))
        and ("speedup=" in start.string or not models & set(re.split(_GAP, start.string[start.end() :])[:2]))
    ]
    # Times that end in Z come from a CI service. With other times, there may be little else in the file.
    from_ci = all(stamp.endswith("Z") for stamp in stamps)
    # A history repeats its models, unlike a job's log. A few odd lines in it are mistakes, and are reported.
    strays = len(rows) // 10 if 2 * len(models) < len(rows) else 0
    sentences = sum(len(start.string[start.end() :].split()) > 3 for start in logged)
    if sentences > _MAX_DATED_NOTES:
        return False
    return len(logged) <= strays and (from_ci or len(lines) <= 2 * len(rows) + MAX_PROSE_LINES)


def _shape(time: str) -> str:
    return re.sub(r"\d+", "0", time)


def pasted_grid(lines: pl.DataFrame, metric: str | None, warnings: list[str]) -> Grid:
    rows = lines.filter(~TEXT.str.contains(DECORATION))
    rows = rows.with_columns(TEXT.str.extract_groups(_ROW).struct.unnest(), cell="text")
    is_row = pl.col("value").str.contains(r"^[-+\d]|" + _NO_NUMBER).fill_null(False)
    others = rows.filter(~is_row)
    refuse(
        others.with_columns(TEXT.str.extract_groups(_START).struct.unnest()),
        pl.col("link").is_not_null() | pl.col("time").str.contains("T.*:") & pl.col("file").is_null(),
        "is not a row like `[URL] time model value`. Correct the line, or remove it.",
    )
    warn(others, TEXT.str.contains(r"\d[.,:]\d|://"), "is not a row, and is left out.", warnings)
    parts = (pl.coalesce("link", "file"), pl.col("time"), pl.col("model"), pl.col("value"))
    rows = rows.filter(is_row).select("line", "text", *(part.alias(str(i)) for i, part in enumerate(parts)))
    # PyTorch's smoke test prints speedups in this form. Any other row does not say what it measures.
    of_pytorch = rf"{LogBucket().log_url_pattern()}|^https://github\.com/pytorch/pytorch/"
    is_speedup = (
        pl.col("0").str.contains(of_pytorch).fill_null(False)
        | pl.col("2").is_in(KNOWN_MODELS)
        | pl.col("3").str.contains(r"\d ?[x×]$")
    )
    metrics = pl.lit(metric) if metric else pl.when(is_speedup).then(pl.lit("speedup"))
    cells = rows.with_columns(metrics.alias("4"))
    return Grid(["url", "time", "model", "value", "metric"], cells, " ")
