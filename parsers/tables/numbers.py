"""Cells as values or statuses, with either decimal mark, thousands marks and a trailing unit."""

import polars as pl

from .grid import BLANKS, CELL, refuse, warn
from .units import unit_named

NUMBER_LIKE = r"^[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[A-Za-zµμ%×/]{0,12}(?:\s*\(?(?:±|\+/?-).*)?$"
STATUS = (
    r"(?i)^(?:\w+[_ ])*(?:x?pass(?:ed)?|x?fail(?:ed|ure)?|error|oom|time_?out|timed[_ ]out|skip(?:ped)?|ok"
    r"|success|improved|crash(?:ed)?|cancell?ed|differ|variation)(?:_\w+)?$"
)

_PARTS = (
    r"^(?P<digits>[-+]?[\d.,]*\d[.,]?)(?P<exponent>[eE][-+]?\d+)?"
    r"\s*(?P<suffix>[^\d\s.,±(+][^±(+]*?)?\s*(?:\(?(?:±|\+/?-).*)?$"
)
_WITH_POINT = r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?$"
_WITH_COMMA = r"^[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?$"
_DIGITS, _POINT, _COMMA = pl.col("digits"), pl.col("point"), pl.col("comma")
_ASK = "Pass --decimal point or --decimal comma."


def read_values(
    cells: pl.DataFrame, decimal: str | None, separator: str | None, warnings: list[str]
) -> pl.DataFrame:
    """`value`, `status` and `suffix` (a unit) for each `cell`. Where `worded`, any word is a status."""
    plain = cells["cell"].cast(pl.Float64, strict=False)
    all_plain = plain.null_count() == cells["cell"].null_count() and plain.is_finite().all()
    if all_plain and decimal != "comma" and separator != ";":
        return plain.to_frame("value").with_columns(
            status=pl.lit(None, pl.String), suffix=pl.lit(None, pl.String)
        )

    ungrouped = CELL.str.replace("−", "-", literal=True).str.replace_all(r"(\d)[\s'’](\d{3})\b", "$1$2")
    parts = ungrouped.str.replace_all(r"(\d)[\s'’](\d{3})\b", "$1$2").str.extract_groups(_PARTS)
    cells = cells.with_columns(parts.struct.unnest()).with_columns(
        point=_DIGITS.str.contains(_WITH_POINT), comma=_DIGITS.str.contains(_WITH_COMMA)
    )
    uses_point = {"point": _POINT, "comma": ~_COMMA}[decimal or _decimal_mark(cells, separator, warnings)]
    if decimal:
        refuse(
            cells,
            _POINT.ne(_COMMA) & ~pl.col(decimal),
            f"is not a number with a decimal {decimal}. Check --decimal.",
        )
    digits = (
        pl.when(uses_point & _POINT)
        .then(_DIGITS.str.replace_all(",", "", literal=True))
        .when(_COMMA)
        .then(_DIGITS.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
    )
    units = [suffix for suffix in cells["suffix"].drop_nulls().unique().head(100) if unit_named(suffix)]
    value = (digits + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False)
    blank = CELL.is_in([*BLANKS, "None", "none"])
    is_status = CELL.str.contains(STATUS) | (pl.col("worded") & CELL.str.contains(r"^\p{L}"))
    cells = cells.with_columns(
        value=pl.when(value.is_finite() & pl.col("suffix").is_in(units).fill_null(True)).then(value),
        status=pl.when(is_status & ~blank).then(CELL),
    )
    refuse(
        cells,
        ~blank & pl.col("value").is_null() & pl.col("status").is_null(),
        "is not a finite number, or a status such as fail or OOM. Correct the cell, or empty it.",
    )
    return cells.select("value", "status", "suffix")


def _decimal_mark(cells: pl.DataFrame, separator: str | None, warnings: list[str]) -> str:
    """The mark to assume for cells such as 1,234, judged by the cells that can be read one way only."""
    either = _POINT & _COMMA & _DIGITS.str.contains("[.,]")
    unclear_comma = either & _DIGITS.str.contains(",")
    has_point, has_comma, has_whole, has_grouped = cells.select(
        a=(_POINT & ~_COMMA).any(),
        b=(_COMMA & ~_POINT).any(),
        c=(~_DIGITS.str.contains("[.,]")).any(),
        d=_DIGITS.str.contains("[.,].*[.,]").any(),
    ).row(0)
    problem = f"can be read two ways, with a decimal mark or a thousands mark. {_ASK}"
    if has_point and has_comma:
        refuse(
            cells, either, "can be read two ways, and the table uses both decimal marks. Use one throughout."
        )
    elif has_point or has_comma:
        if not has_grouped:
            grouped = unclear_comma if has_point else either & ~unclear_comma
            warn(
                cells,
                grouped,
                "is read as thousands, because other cells use the other decimal mark.",
                warnings,
            )
    else:
        # Semicolons come from places that write 1.234 for a thousand and more.
        refuse(cells, either if separator == ";" and has_whole else unclear_comma, problem)
        if separator == ";":
            warn(
                cells,
                either,
                "is read with a decimal point. If that is wrong, pass --decimal comma.",
                warnings,
            )
    return "comma" if has_comma else "point"


def whole_numbers(cells: pl.DataFrame) -> pl.Series:
    numbers = cells["cell"].str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[.,'’\s](\d{3})", "$1")
    numbers = numbers.cast(pl.Int64, strict=False)
    refuse(cells, CELL.is_not_null() & numbers.is_null(), "is not a whole number. Correct the cell.")
    return numbers
