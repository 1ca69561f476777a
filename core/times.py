"""Times as users type them in flags, and as logscan prints them."""

import re
from datetime import UTC, datetime, timedelta

from .errors import LogscanError

_AGE_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_IN_FILE_NAME = re.compile(
    r"(?<![^\W_])(20\d\d)(-?)(\d\d)\2(\d\d)(?:[T_ -](\d\d)[-:]?(\d\d)[-:]?(\d\d)Z?)?(?![^\W_])", re.ASCII
)


def time_in_file_name(path: str) -> datetime | None:
    """The date in nightly-2026-03-02.log or run_20260302_031500.log, as UTC."""
    found = _IN_FILE_NAME.search(name := path.rpartition("/")[2])
    # In a file's name, eight digits alone may be a job's id.
    return time_in_folder_name(name) if found and (found[2] or found[5]) else None


def time_in_folder_name(name: str) -> datetime | None:
    if not (found := _IN_FILE_NAME.search(name)):
        return None
    year, _, month, day, hour, minute, second = (int(part.strip("-") or 0) for part in found.groups("0"))
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None


def time_in_path(path: str) -> datetime | None:
    """The date in the file's name, else in that of the nearest folder."""
    in_folders = map(time_in_folder_name, reversed(path.split("/")[:-1]))
    return time_in_file_name(path) or next(filter(None, in_folders), None)


def parse_time(text: str | datetime, *, end: bool = False) -> datetime:
    """Reads an ISO 8601 date or time (UTC unless it says), or an age such as "14d".

    With `end`, a bare date means its last instant, so that `--until` includes that day.
    """
    if isinstance(text, datetime):
        return as_utc(text)
    text = text.strip()
    try:
        if age := re.fullmatch(r"(\d+)([hdw])", text):
            return datetime.now(UTC) - int(age[1]) * _AGE_UNITS[age[2]]
        moment = as_utc(datetime.fromisoformat(text))
        whole_day = end and len(text) <= len("2023-02-03")
        return moment + timedelta(days=1, microseconds=-1) if whole_day else moment
    except (ValueError, OverflowError):
        raise LogscanError(
            f"cannot read {text!r} as a time. Write 2023-02-03, 2023-02-03T23:05:00Z, or an age such as 14d."
        ) from None


def parse_span(
    since: str | datetime | None, until: str | datetime | None
) -> tuple[datetime | None, datetime | None]:
    """The two ends of a range, both of which count. Either may be left open."""
    start, end = parse_time(since) if since else None, parse_time(until, end=True) if until else None
    if start and end and start > end:
        raise LogscanError(f"the range {since}..{until} ends before it starts. Give the earlier time first.")
    return start, end


def as_utc(moment: datetime) -> datetime:
    """A time that names no zone is taken to be in UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
