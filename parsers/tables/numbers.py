"""Cells as values or statuses, with either decimal mark, thousands marks and a trailing unit."""

from collections.abc import Iterable

import polars as pl

from ...core import metrics
from ...core.units import unit_named
from ..cell_messages import CELL, refuse
from ..decimals import read_numbers, without_spaces
from .grid import BLANKS

NUMBER_LIKE = r"^[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[A-Za-zµμ%×/]{0,12}(?:\s*\(?(?:±|\+/?-).*)?$"
STATUS = (
    r"^(?i:(?:\w{1,20}[_ ]){0,4}(?:x?pass(?:ed)?|x?fail(?:ed|ure)?|error|oom|time_?out|timed[_ ]out"
    r"|skip(?:ped)?|ok|success|improved|crash(?:ed)?|cancell?ed|differ|variation)(?:_\w+)?)$"
)

_STATUS_METRICS = [name for name, metric in metrics.METRICS.items() if metric == metrics.STATUS]
_PARTS = (
    r"^(?P<digits>[-+]?[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?)"
    r"\s*(?P<suffix>[^\d\s.,±(+][^±(+]*?)?\s*(?:\(?(?:±|\+/?-).*)?$"
)
_VALUE = pl.col("value")


def read_values(
    cells: pl.DataFrame,
    decimal: str | None,
    separator: str | None,
    warnings: list[str],
    hints: Iterable[str] = (),
) -> pl.DataFrame:
    """`value`, `status` and `suffix` (a unit) for each `cell`, beside which stand `model` and `metric`."""
    plain = cells["cell"].cast(pl.Float64, strict=False)
    all_plain = plain.null_count() == cells["cell"].null_count() and plain.is_finite().all()
    if all_plain and decimal != "comma" and separator != ";":
        nothing = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
        return pl.DataFrame({"value": plain, "status": nothing, "suffix": nothing})

    cells = cells.with_columns(without_spaces(CELL).str.extract_groups(_PARTS).struct.unnest())
    values = read_numbers(cells, decimal, warnings, hints=hints, semicolons=separator == ";")
    units = [suffix for suffix in cells["suffix"].drop_nulls().unique().head(100) if unit_named(suffix)]
    cells = cells.with_columns(value=pl.when(pl.col("suffix").is_in(units).fill_null(True)).then(values))

    blank = CELL.is_in([*BLANKS, "None", "none"])
    takes_any_word = pl.col("metric").is_in(_STATUS_METRICS).fill_null(False)
    is_status = CELL.str.contains(STATUS) | (takes_any_word & CELL.str.contains(r"^\p{L}"))
    cells = cells.with_columns(status=pl.when(is_status & ~blank).then(CELL))
    refuse(
        cells,
        ~blank & _VALUE.is_null() & pl.col("status").is_null(),
        "is not a finite number, or a status such as fail or OOM. Correct the cell, or empty it.",
    )
    return cells.select("value", "status", "suffix")


def whole_numbers(cells: pl.DataFrame) -> pl.Series:
    numbers = cells["cell"].str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[.,'’\s](\d{3})", "$1")
    numbers = numbers.cast(pl.Int64, strict=False)
    refuse(cells, CELL.is_not_null() & numbers.is_null(), "is not a whole number. Correct the cell.")
    return numbers
