"""Which of point and comma is the decimal mark: the one rule for tables, patterns and formats.

A number such as 12,408 can be read two ways. The numbers of its file that can be read one way only
(0,113 or 1,234.5) settle it. Where there are none, a point is a decimal mark and a comma is refused.
"""

import re
from collections.abc import Iterable
from math import isfinite
from typing import Literal

import polars as pl

from ..core.errors import LogscanError
from .cell_messages import quoted, refuse, warn

Mark = Literal["point", "comma"]

_WITH_POINT = r"^[-+]?(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?$"
_WITH_COMMA = r"^[-+]?(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?(?:[eE][-+]?[0-9]+)?$"
_SPACED_THOUSANDS = r"(\d)[\s'’](\d{3})\b"
_SPACES = re.compile(r"[\s'’](?<=\d[\s'’])(?=\d{3}\b)")  # the same, with the lookaround that Polars lacks
_FITS_POINT, _FITS_COMMA = re.compile(_WITH_POINT), re.compile(_WITH_COMMA)
_ASK = "can be read with a decimal mark or a thousands mark. Pass --decimal point or --decimal comma."
_HALFWAY = 1000**0.5  # a number's two readings differ 1,000 times, and this ratio lies between them

_DIGITS, _VALUE = pl.col("digits"), pl.col("value")
_POINT, _COMMA = pl.col("point"), pl.col("comma")
_SHOWS_POINT, _SHOWS_COMMA = (_POINT & ~_COMMA).any(), (_COMMA & ~_POINT).any()
_TWO_WAYS = _POINT & _COMMA & _DIGITS.str.contains("[.,]")


def decimal_mark(numbers: Iterable[str]) -> Mark | None:
    """The mark that these numbers show. None if they show neither, or both."""
    shown = {mark for readings in map(_readings, set(numbers)) if len(readings) == 1 for mark in readings}
    return shown.pop() if len(shown) == 1 else None


def read_number(text: str, mark: str | None = None) -> float | None:
    """None if the text is no finite number. `mark` settles one that can be read two ways."""
    readings = _readings(text)
    if mark is None and "," in text and len(readings) > 1:
        raise LogscanError(f"{quoted(text)} {_ASK}")
    try:
        value = float([*readings.values()][-1 if mark == "comma" else 0])
    except (ValueError, IndexError):
        return None
    return value if isfinite(value) else None


def _readings(text: str) -> dict[Mark, str]:
    """The marks with which this is a number, each with that number as Python spells it."""
    digits = _SPACES.sub("", text.strip().replace("−", "-"))
    readings: dict[Mark, str] = {}
    if _FITS_POINT.match(digits):
        readings["point"] = digits.replace(",", "")
    if _FITS_COMMA.match(digits):
        readings["comma"] = digits.replace(".", "").replace(",", ".")
    return readings


def _classified(cells: pl.DataFrame) -> pl.DataFrame:
    """Adds `point` and `comma`: whether the `digits` are a number with that decimal mark."""
    return cells.with_columns(without_spaces(_DIGITS)).with_columns(
        point=_DIGITS.str.contains(_WITH_POINT), comma=_DIGITS.str.contains(_WITH_COMMA)
    )


def without_spaces(text: pl.Expr) -> pl.Expr:
    """Text without the spaces and apostrophes that group thousands, and with a plain minus sign."""
    text = text.str.replace("−", "-", literal=True)
    return text.str.replace_all(_SPACED_THOUSANDS, "$1$2").str.replace_all(_SPACED_THOUSANDS, "$1$2")


def read_numbers(
    cells: pl.DataFrame,
    decimal: str | None,
    warnings: list[str],
    *,
    hints: Iterable[str] = (),
    semicolons: bool = False,
) -> pl.Series:
    """The number in each `cell`, or null. Beside it stand `line`, and `model` and `metric` if known.

    A column `digits` is read in place of `cell`, where that holds more than the number. `hints` are
    other numbers of the file, looked at only if the cells show no mark. `semicolons` says that those
    separate the cells, as in spreadsheets whose decimal mark is the comma.
    """
    plain = cells["digits" if "digits" in cells else "cell"]
    values = plain.cast(pl.Float64, strict=False).alias("value")
    all_plain = values.null_count() == plain.null_count() and values.is_finite().all()
    if all_plain and decimal != "comma" and not semicolons:
        return values
    cells = _classified(cells.with_columns(digits=plain))
    if not decimal:
        return _with_inferred_mark(cells, hints, semicolons, warnings)["value"]
    problem = f"is not a number with a decimal {decimal}. Check --decimal."
    refuse(cells, _POINT.ne(_COMMA) & ~pl.col(decimal), problem)
    return _with_values(cells, decimal)["value"]


def _with_values(cells: pl.DataFrame, mark: str) -> pl.DataFrame:
    """`mark` settles the cells that can be read two ways."""
    value = (
        pl.when(_POINT if mark == "point" else _POINT & ~_COMMA)
        .then(_DIGITS.str.replace_all(",", "", literal=True))
        .when(_COMMA)
        .then(_DIGITS.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
    ).cast(pl.Float64, strict=False)
    return cells.with_columns(value=pl.when(value.is_finite()).then(value))


def _with_inferred_mark(
    cells: pl.DataFrame, hints: Iterable[str], semicolons: bool, warnings: list[str]
) -> pl.DataFrame:
    """Reads a cell such as 1,234 by the cells that can be read one way only, if its series agrees."""
    with_comma = _TWO_WAYS & _DIGITS.str.contains(",")
    has_point, has_comma, unclear = cells.select(_SHOWS_POINT, _SHOWS_COMMA, unclear=with_comma.any()).row(0)
    if unclear and not (has_point or has_comma):
        hinted = decimal_mark(hints)
        has_point, has_comma = hinted == "point", hinted == "comma"
    is_comma = has_comma or (semicolons and unclear and not has_point)
    cells = _with_values(cells, "comma" if is_comma else "point")
    if not cells.select(_TWO_WAYS.any()).item():
        return cells
    typical = pl.when(~_TWO_WAYS).then(_VALUE.abs()).median()
    if series := [name for name in ("model", "metric") if name in cells]:
        typical = typical.over(series)
    as_thousands = _TWO_WAYS & ~with_comma if is_comma else with_comma
    if has_point and has_comma:
        refuse(cells, _TWO_WAYS, "can be read two ways, as the file uses both decimal marks. Use one.")
    elif has_point or has_comma:
        refuse(cells, as_thousands & (_VALUE.abs() > _HALFWAY * typical), _ASK)
        problem = "is read as thousands, because other numbers use the other decimal mark."
        warn(cells, as_thousands & typical.is_null(), problem, warnings)
    else:
        refuse(cells, as_thousands, _ASK)
        if semicolons:
            refuse(cells, _TWO_WAYS & (_VALUE.abs() * _HALFWAY < typical), _ASK)
            other = "point" if is_comma else "comma"
            problem = f"is read as a decimal. If it is thousands, pass --decimal {other}."
            warn(cells, _TWO_WAYS, problem, warnings)
    return cells
