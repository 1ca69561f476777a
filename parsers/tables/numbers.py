"""Cells as values or statuses, with either decimal mark, thousands marks and a trailing unit."""

import polars as pl

from ... import metrics
from ...units import unit_named
from .grid import BLANKS, CELL, refuse, warn

NUMBER_LIKE = r"^[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[A-Za-zµμ%×/]{0,12}(?:\s*\(?(?:±|\+/?-).*)?$"
STATUS = (
    r"^(?i:(?:\w{1,20}[_ ]){0,4}(?:x?pass(?:ed)?|x?fail(?:ed|ure)?|error|oom|time_?out|timed[_ ]out"
    r"|skip(?:ped)?|ok|success|improved|crash(?:ed)?|cancell?ed|differ|variation)(?:_\w+)?)$"
)

_STATUS_METRICS = [name for name, metric in metrics.METRICS.items() if metric == metrics.STATUS]
_PARTS = (
    r"^(?P<digits>[-+]?[\d.,]*\d[.,]?)(?P<exponent>[eE][-+]?\d+)?"
    r"\s*(?P<suffix>[^\d\s.,±(+][^±(+]*?)?\s*(?:\(?(?:±|\+/?-).*)?$"
)
_WITH_POINT = r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?$"
_WITH_COMMA = r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?$"
_DIGITS, _VALUE = pl.col("digits"), pl.col("value")
# Whether a cell is a number when its decimal mark is a point, and when it is a comma.
_POINT, _COMMA = pl.col("point"), pl.col("comma")
_TWO_WAYS = _POINT & _COMMA & _DIGITS.str.contains("[.,]")
_ASK = "can be read with a decimal mark or a thousands mark. Pass --decimal point or --decimal comma."
_HALFWAY = 1000**0.5  # between a cell's two readings


def read_values(
    cells: pl.DataFrame, decimal: str | None, separator: str | None, warnings: list[str]
) -> pl.DataFrame:
    """`value`, `status` and `suffix` (a unit) for each `cell`, beside which stand `model` and `metric`."""
    plain = cells["cell"].cast(pl.Float64, strict=False)
    all_plain = plain.null_count() == cells["cell"].null_count() and plain.is_finite().all()
    if all_plain and decimal != "comma" and separator != ";":
        nothing = pl.lit(None, pl.String)
        return plain.to_frame("value").with_columns(status=nothing, suffix=nothing)

    text = CELL.str.replace("−", "-", literal=True)
    for _ in range(2):  # matches cannot overlap
        text = text.str.replace_all(r"(\d)[\s'’](\d{3})\b", "$1$2")
    cells = cells.with_columns(text.str.extract_groups(_PARTS).struct.unnest())
    cells = cells.with_columns(
        point=_DIGITS.str.contains(_WITH_POINT), comma=_DIGITS.str.contains(_WITH_COMMA)
    )
    if decimal:
        problem = f"is not a number with a decimal {decimal}. Check --decimal."
        refuse(cells, _POINT.ne(_COMMA) & ~pl.col(decimal), problem)
        cells = _with_values(cells, decimal)
    else:
        cells = _with_inferred_mark(cells, separator, warnings)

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


def _with_values(cells: pl.DataFrame, mark: str) -> pl.DataFrame:
    """`mark` settles the cells that can be read two ways."""
    digits = (
        pl.when(_POINT if mark == "point" else _POINT & ~_COMMA)
        .then(_DIGITS.str.replace_all(",", "", literal=True))
        .when(_COMMA)
        .then(_DIGITS.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
    )
    units = [suffix for suffix in cells["suffix"].drop_nulls().unique().head(100) if unit_named(suffix)]
    value = (digits + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False)
    is_number = value.is_finite() & pl.col("suffix").is_in(units).fill_null(True)
    return cells.with_columns(value=pl.when(is_number).then(value))


def _with_inferred_mark(cells: pl.DataFrame, separator: str | None, warnings: list[str]) -> pl.DataFrame:
    """Reads a cell such as 1,234 by the cells that can be read one way only, if its series agrees."""
    with_comma = _TWO_WAYS & _DIGITS.str.contains(",")
    has_point, has_comma, any_with_comma = cells.select(
        (_POINT & ~_COMMA).any(), (_COMMA & ~_POINT).any(), with_comma.any().alias("unclear")
    ).row(0)
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    is_comma = has_comma or (separator == ";" and any_with_comma and not has_point)
    cells = _with_values(cells, "comma" if is_comma else "point")
    if not cells.select(_TWO_WAYS.any()).item():
        return cells
    typical = pl.when(~_TWO_WAYS).then(_VALUE.abs()).median().over("model", "metric")
    as_thousands = _TWO_WAYS & ~with_comma if is_comma else with_comma
    if has_point and has_comma:
        refuse(cells, _TWO_WAYS, "can be read two ways, as the table uses both decimal marks. Use one.")
    elif has_point or has_comma:
        refuse(cells, as_thousands & (_VALUE.abs() > _HALFWAY * typical), _ASK)
        problem = "is read as thousands, because other cells use the other decimal mark."
        warn(cells, as_thousands & typical.is_null(), problem, warnings)
    else:
        refuse(cells, as_thousands, _ASK)
        if separator == ";":
            refuse(cells, _TWO_WAYS & (_VALUE.abs() * _HALFWAY < typical), _ASK)
            other = "point" if is_comma else "comma"
            warn(
                cells,
                _TWO_WAYS,
                f"is read as a decimal. If it is thousands, pass --decimal {other}.",
                warnings,
            )
    return cells


def whole_numbers(cells: pl.DataFrame) -> pl.Series:
    numbers = cells["cell"].str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[.,'’\s](\d{3})", "$1")
    numbers = numbers.cast(pl.Int64, strict=False)
    refuse(cells, CELL.is_not_null() & numbers.is_null(), "is not a whole number. Correct the cell.")
    return numbers
