"""Cells as UTC times. Polars reads the clock; Python reads each distinct day, of which there are few."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl

from ...core.errors import LogscanError
from ...core.records import TIME
from ..cell_messages import CELL, first_of, refuse, warn

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = f"(?i:{'|'.join(month[:3] for month in _MONTHS)})[A-Za-z]{{0,6}}\\.?"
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
_OFFSET = re.compile(r"(?:utc|gmt)?\s*([-+])([01]?\d):?([0-5]\d)?\b(?:\s*(?:\(.*\)|[a-z]{3,4}$))?")
_FILLER = re.compile(rf"{_WEEKDAY}|st|nd|rd|th|of|at")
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
    # A column that holds no dates has as many distinct cells as rows, so it is refused at the first.
    days = cells.unique(["before", "after"], keep="first", maintain_order=True).select(
        "line", "cell", "before", "after"
    )
    starts: dict[str, list[datetime | None]] = {name: [] for name in ([order] if order else ["dmy", "mdy"])}
    for index, (before, after) in enumerate(days.select("before", "after").iter_rows()):
        readings = [_day_start(before or "", after, name, chosen=order is not None) for name in starts]
        if not any(readings):
            hint = f" in {order} order" if order else ""
            raise LogscanError(first_of(days[index], f"is not a date{hint}, or its zone is unclear. {_FIX}"))
        for column, reading in zip(starts.values(), readings, strict=True):
            column.append(reading)
    days = days.with_columns(pl.Series(name, column, TIME) for name, column in starts.items())
    order = order or _order_of(days)
    cells = cells.join(
        days.select("before", "after", start=order), on=["before", "after"], how="left", maintain_order="left"
    )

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


def _order_of(days: pl.DataFrame) -> str:
    dmy, mdy = days["dmy"], days["mdy"]
    if dmy.has_nulls() and mdy.has_nulls():
        other = days.filter(mdy.is_null())["line"][0]
        refuse(
            days, dmy.is_null(), f"has the month first, but line {other} has the day first. Use one order."
        )
    if not dmy.has_nulls() and not mdy.has_nulls():
        refuse(days, dmy != mdy, "can be day/month or month/day. Pass --date-order dmy or --date-order mdy.")
    return "mdy" if dmy.has_nulls() else "dmy"


def _day_start(before: str, after: str, order: str, *, chosen: bool) -> datetime | None:
    """When the day began, from the text on both sides of the clock. None if that is not a date."""
    offset = timedelta()
    if zone := _OFFSET.search(after):
        offset = timedelta(hours=int(zone[2]), minutes=int(zone[3] or 0)) * (-1 if zone[1] == "-" else 1)
        after = after.replace(zone[0], " ")
    numbers, month = [], None
    for token in re.findall(r"[0-9]+|[^\W\d]+", f"{before} {after}"[:200]):
        months = [number for number, name in enumerate(_MONTHS, 1) if name.startswith(token)]
        if token.isascii() and token.isdigit():
            numbers.append(token)
        elif token in _ZONES:
            offset += timedelta(hours=_ZONES[token])
        elif len(token) >= 3 and months and not month:
            month = str(months[0])
        elif not _FILLER.fullmatch(token):
            return None
    if month:
        numbers.insert(1, month)
    elif len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if len(numbers) != 3:
        return None
    if len(numbers[0]) == 4:
        year, month, day = numbers
    elif month or order == "dmy" or ("." in before and not chosen):  # nobody writes month.day.year
        day, month, year = numbers
    else:
        month, day, year = numbers
    # 23-02-03 can also have its year first.
    if len(year) == 2 and (chosen or not re.fullmatch(r"\d\d-\d\d-\d\d", before.strip())):
        year = "20" + year
    with suppress(ValueError, OverflowError):
        return datetime(int(year), int(month), int(day), tzinfo=UTC) - offset if len(year) == 4 else None
    return None
