"""Checked readers for the fields of a service's JSON. They raise on a value of the wrong kind."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from ..core.labels import storable
from ..core.times import as_utc
from .urls import origin, without_secrets

_T = TypeVar("_T")


def items(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value


def each(read: Callable[[Any], _T], key: str | None = None) -> Callable[[Any], list[_T]]:
    """The reader of a list, or of the list under this key, from the reader of one item."""
    return lambda data: [read(item) for item in items(data[key] if key else data)]


def identifier(value: object) -> str:
    """Ids become parts of URLs and file names, so nothing else may pass for one."""
    if not isinstance(value, int | str) or not re.fullmatch(r"[0-9A-Za-z-]{1,64}", str(value)):
        raise ValueError("not an id")
    return str(value)


def text(value: object) -> str | None:
    return storable(value) if isinstance(value, str) and value else None


def link(value: object) -> str | None:
    url = text(value)
    return url and without_secrets(url) if origin(url or "") else None


def time(value: str) -> datetime:
    moment = datetime.fromisoformat(value)
    if not 1970 <= moment.year < 9999:
        raise ValueError("not a time")
    return as_utc(moment)


def optional_time(value: str | None) -> datetime | None:
    # Gitea and Forgejo write a time that has not come as the start of 1970 or of year 1.
    return time(value) if value and not value.startswith(("0001-", "1969-", "1970-")) else None


def optional_epoch(value: str | None) -> float | None:
    moment = optional_time(value)
    return moment.timestamp() if moment else None


def from_epoch(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
