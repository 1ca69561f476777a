"""What logscan needs from a CI service, and checked readers for the fields of its JSON."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..records import Job
from .client import Client
from .endpoints import origin

EARLIEST = datetime.min.replace(tzinfo=UTC)
LATEST = datetime.max.replace(tzinfo=UTC)
MAX_LIST_PAGES = 5000


@dataclass(frozen=True, kw_only=True)
class Search:
    """A query's part that a service can use. It may return more: the caller filters again."""

    repo: str
    workflow: str | None
    branch: str | None
    since: datetime
    until: datetime
    exhaustive: bool  # every run in the range will be read
    cache: Path


class Attempt(NamedTuple):
    """One execution of a job. A job that is run again has a higher number."""

    number: int
    job: Job


@dataclass(frozen=True, kw_only=True)
class Run:
    """A workflow run, a build or a pipeline."""

    run_id: str
    created: datetime
    branch: str | None
    proposed: bool  # by a pull request or a fork, so it is not the branch's own code
    attempts: Callable[[], list[Attempt]]  # may ask the service


class Service(ABC):
    """Jobs have a conclusion once they have finished: "success", "failure" or the service's own word."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @abstractmethod
    def runs(self, search: Search) -> Iterator[Run]:
        """Newest first, asking for each page only when it is needed."""

    @abstractmethod
    def describe(self, job: Job) -> Job:
        """What the service says of a job that is known only by its address."""

    @abstractmethod
    def log_path(self, job: Job) -> str:
        """Where the job's log is, below the endpoint's URL."""


def list_in(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value


def id_in(value: object) -> str:
    """Ids become parts of URLs and file names, so nothing else may pass for one."""
    if not isinstance(value, int | str) or not re.fullmatch(r"[0-9A-Za-z-]{1,64}", str(value)):
        raise ValueError("not an id")
    return str(value)


def text_in(value: object) -> str | None:
    # JSON can spell half a surrogate pair, which cannot be written as UTF-8.
    return value.encode(errors="replace").decode() if isinstance(value, str) and value else None


def link_in(value: object) -> str | None:
    url = text_in(value)
    return url and without_secrets(url) if origin(url or "") else None


def without_secrets(url: str) -> str:
    """The URL without its password and its query, where a signature would be."""
    return re.sub(r"(?<=://)[^/?#]*@|\?[^#]*", "", url)


def time_in(value: str) -> datetime:
    moment = datetime.fromisoformat(value)
    if not 1970 <= moment.year < 9999:
        raise ValueError("not a time")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def optional_time_in(value: str | None) -> datetime | None:
    return time_in(value) if value else None
