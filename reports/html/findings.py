"""The overview's lists. The page leaves out the rows and groups that are not in view, and draws the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ..view import Span


@dataclass(frozen=True)
class Finding:
    series: int  # its position in the index
    figure: str | None = None  # None for its latest result
    note: str = ""
    tone: str = ""
    harm: float = field(default=math.inf, repr=False)  # in percent of the level; a failure is the worst


@dataclass(frozen=True)
class EmptyJob:
    job: Span
    time: datetime | None
    note: str


@dataclass(frozen=True)
class Group:
    title: str  # it follows the number of rows: "3 series" "stopped reporting"
    rows: Sequence[Finding | EmptyJob]
    days: tuple[int, int] | None = None  # the first and the last, counted from 1970
    old: bool = False  # it is listed only when the reader chooses its dates


@dataclass(frozen=True)
class Section:
    title: str
    groups: Sequence[Group]
    about: str = ""
    if_empty: str = ""  # without it, an empty section is left out


def date_of(day: int) -> str:
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(days=day):%Y-%m-%d}"
