"""Cells as UTC times. Polars reads the clock; dateutil reads each distinct day, of which there are few."""

import re
from datetime import UTC, datetime

import polars as pl

from ...core.records import TIME
from ..cell_messages import CELL, refuse, warn

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})"
# Only abbreviations that mean one thing: CST, IST and BST do not.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

DATE = (
    rf"(?:{_WEEKDAY},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{{2,4}}|\d\d?\.\d\d?\.\d{{2,4}}"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[-/ ]{_MONTH},?[-/ ]\d{{2,4}}|{_MONTH} +\d\d?(?:st|nd|rd|th)?,? \d{{2,4}})"
)
CLOCK = (
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?(?i:[ap]m)\b)?"
    rf"(?: ?(?i:{'|'.join(_ZONES)})\b)?(?: ?[-+]\d\d:?\d\d\b|[-+]\d\d\b)?"
)
TIME_LIKE = rf"^(?:{DATE}|[12]\d{{9}}|20\d{{6}}(?:\D|$))"

_ISO = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("Z", "", "%#z")] + ["%Y-%m-%d"]
_AROUND_CLOCK = (
    r"^(?P<before>.*?)(?:(?:^|[\st,_:])(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:[.,](?P<f>\d+))?)?"
    r"(?:\s*(?P<half>[ap])\.?m\.?)?(?P<after>.*))?$"
)
# A date whose first number can be its day or its month.
_YEAR_LAST = r"(?:^|\s)(?P<first>\d\d?)(?P<mark>[-/. ]) ?(?P<second>\d\d?)[-/. ] ?(?P<year>\d\d|\d{4})\b"
_SPREADSHEET_DAY_OF_1970 = 25569
_FIX = "Write 2023-02-03T23:05:19Z."


def read_times(cells: pl.DataFrame, order: str | None, warnings: list[str]) -> pl.Series:
    """The time in each `cell`; UTC unless it says otherwise."""
    times = _iso_times(cells["cell"])
    rest = cells.with_row_index().filter(times.is_null() & CELL.is_not_null())
    if rest.is_empty():
        return times
    rest = rest.with_columns(time=_counted_times(rest, warnings))
    written = rest.filter(pl.col("time").is_null())
    times = times.scatter(rest["index"], rest["time"])
    return times if written.is_empty() else times.scatter(written["index"], _written_times(written, order))


def _iso_times(cells: pl.Series) -> pl.Series:
    def read(some: pl.Series, format: str) -> pl.Series:
        return some.str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False, cache=False)

    cells = pl.select(pl.when(cells.str.slice(4, 1) == "-").then(cells)).to_series()
    first = cells.drop_nulls().head(1)
    return read(cells, next((format for format in _ISO if not read(first, format).has_nulls()), _ISO[0]))


def _counted_times(cells: pl.DataFrame, warnings: list[str]) -> pl.Series:
    """Unix times in seconds, ms, µs or ns, told apart by their length, and spreadsheets' day numbers."""
    refuse(
        cells,
        CELL.str.contains(r"^\d[.,]\d{0,8}[eE]\+?\d+$"),
        "is a time that a spreadsheet has rounded. Import the original file, or keep the column as text.",
    )
    epoch = (
        r"^[12](?:\d{9}(?:\d{3}){0,3}(?:[.,]\d*)?|(?:[.,'\s]\d{3}){3,6}|[.,]\d{9,}[eE]\+?(?:0?9|12|15|18))$"
    )
    digits = CELL.str.replace_all(r"[eE].*|\D", "").str.pad_end(16, "0").str.head(16)
    is_day_number = CELL.str.contains(r"^[45]\d{4}(?:[.,]\d+)?$")
    warn(cells, is_day_number, "is read as a spreadsheet's day number, counted from 1900.", warnings)
    days = CELL.str.replace(",", ".").cast(pl.Float64, strict=False) - _SPREADSHEET_DAY_OF_1970
    microseconds = (
        pl.when(CELL.str.contains(epoch))
        .then(digits.cast(pl.Int64, strict=False))
        .when(is_day_number)
        .then((days * 86_400_000).round().cast(pl.Int64, strict=False) * 1000)
    )
    return cells.select(microseconds.cast(TIME)).to_series()


def _written_times(cells: pl.DataFrame, order: str | None) -> pl.Series:
    spaced = CELL.str.to_lowercase().str.replace(r"^(\d{8})[t_ -]?(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
    cells = cells.with_columns(spaced.str.extract_groups(_AROUND_CLOCK).struct.unnest())
    cells = cells.with_columns(
        pl.col("after").fill_null(""), pl.col("h", "m", "s").cast(pl.Int64, strict=False)
    )
    days = cells.unique(["before", "after"], keep="first", maintain_order=True)
    days = days.with_columns(pl.col("before").str.extract_groups(_YEAR_LAST).struct.unnest())
    starts = []
    for index, (before, after, day_first) in enumerate(
        days.select("before", "after", _is_day_first(days, order)).iter_rows()
    ):
        starts.append(_day_start(before or "", after, day_first))
        # At once, since a column that holds no dates has as many distinct cells as rows.
        if starts[-1] is None:
            hint = f" in {order} order" if order else ""
            refuse(days[index], pl.lit(True), f"is not a date{hint}, or its zone is unclear. {_FIX}")
    days = days.select("before", "after", start=pl.Series(starts, dtype=TIME))
    cells = cells.join(days, on=["before", "after"], how="left", maintain_order="left")

    hour, half = pl.col("h").fill_null(0), pl.col("half")
    refuse(
        cells, hour > pl.when(half.is_null()).then(23).otherwise(12), "has no such hour. Correct the cell."
    )
    clock = pl.duration(
        hours=pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12),
        minutes=pl.col("m").fill_null(0),
        seconds=pl.col("s").fill_null(0),
        microseconds=pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0),
    )
    return cells.select(pl.col("start") + clock).to_series()


def _is_day_first(days: pl.DataFrame, order: str | None) -> pl.Expr:
    """For dates such as 01/02/2024, as the flag or the other dates say. Null for other spellings."""
    first = pl.col("first").cast(pl.Int64, strict=False)
    second = pl.col("second").cast(pl.Int64, strict=False)
    if order:
        return pl.when(first.is_not_null()).then(order == "dmy")
    ask = "Pass --date-order dmy or --date-order mdy."
    refuse(
        days,
        (pl.col("mark") == "-") & (pl.col("year").str.len_chars() == 2),
        f"can start with its year. {ask}",
    )
    is_dotted = pl.col("mark") == "."  # nobody writes month.day.year
    dmy, mdy = days.filter(~is_dotted, first > 12), days.filter(~is_dotted, second > 12)
    if dmy.height and mdy.height:
        refuse(
            mdy,
            first <= 12,
            f"has the month first, but line {dmy['line'][0]} has the day first. Use one order.",
        )
    elif not (dmy.height or mdy.height):
        refuse(days, ~is_dotted & (first != second), f"can be day/month or month/day. {ask}")
    return is_dotted | pl.when(first.is_not_null()).then(dmy.height > 0)


def _day_start(before: str, after: str, day_first: bool | None) -> datetime | None:
    """When the day began, from the text on both sides of the clock. None if that is not a whole date."""
    from dateutil import parser  # most tables have ISO dates, and are spared its 25 ms

    def offset(name: str | None, seconds: int | None) -> int:
        return seconds if seconds is not None else _ZONES[(name or "z").lower()] * 3600

    # dateutil reads GMT+1 as POSIX does, an hour behind, and fails on "+0100 CET" and "Tues".
    after = re.sub(r"(?:(?:utc|gmt) ?)?([-+][\d:]+)(?: ?\(.*\)| [a-z]{3,4}$)?", r"\1", after[:100])
    text = re.sub(rf"\b{_WEEKDAY}\b", "", f"{before[:100]} 00:00 {after}").upper()
    try:
        # dateutil takes what a date lacks from the default, so two defaults show whether it lacks anything.
        one, other = (
            parser.parse(text, default=default, dayfirst=bool(day_first), tzinfos=offset)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
        # It also swaps a day and a month that do not fit the order.
        numbers = re.search(_YEAR_LAST, before) if day_first is not None else None
        is_swapped = numbers and int(numbers["first" if day_first else "second"]) != one.day
        return one.astimezone(UTC) if one == other and not is_swapped else None
    except (ValueError, ArithmeticError, LookupError):
        return None
