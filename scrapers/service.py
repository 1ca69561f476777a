"""What logscan needs from a CI service."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..records import Job
from .client import Client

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
