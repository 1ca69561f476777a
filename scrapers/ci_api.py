"""What logscan needs from a CI service's API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..core.records import Job
from .artifacts import Artifact
from .client import Client

EARLIEST = datetime.min.replace(tzinfo=UTC)
LATEST = datetime.max.replace(tzinfo=UTC)
MAX_LIST_PAGES = 5000

PULL_REQUEST_EVENTS = ("pull_request", "merge_group")  # prefixes
# These runs report the default branch, but often check out and measure a pull request.
INDIRECT_EVENTS = ("issue_comment", "workflow_run")


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """The part of a query that a service can apply. It may return more: the caller filters again."""

    repo: str
    workflow: str | None
    branch: str | None
    event: str | None
    since: datetime
    until: datetime
    exhaustive: bool  # every run in the range will be read
    cache: Path


class Attempt(NamedTuple):
    """One execution of a job. A job that is run again has a higher number."""

    number: int
    job: Job
    shard: int | None = None  # tells apart parallel jobs of one name


@dataclass(frozen=True, kw_only=True)
class CiRun:
    """A workflow run, a build or a pipeline. Its two functions may ask the service."""

    run_id: str
    created: datetime
    branch: str | None  # as the service reports it
    event: str | None  # what started it, in the service's word
    is_pull_request: bool  # or a fork's or a merge queue's, so its code is not the branch's own
    attempts: Callable[[], list[Attempt]]
    # The artifacts that match a glob. It may leave out those of jobs other than the given ones.
    artifacts: Callable[[str, Sequence[Job]], list[Artifact]]


class CiApi(ABC):
    """Jobs have a conclusion once they have finished: "success", "failure" or the service's own word."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @abstractmethod
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        """Newest first, asking for each page only when it is needed."""

    @abstractmethod
    def run_of(self, job: Job, cache: Path) -> CiRun:
        """The run of a job that is known only by its address."""

    @abstractmethod
    def describe(self, job: Job) -> Job:
        """What the service says of a job that is known only by its address."""

    @abstractmethod
    def log_path(self, job: Job) -> str:
        """Where the job's log is, below the endpoint's URL."""


def branch_of_job(branch: str | None, is_pull_request: bool) -> str | None:
    """A pull request from a fork's main must not pass for main. Git allows no colon in a branch's name."""
    return f"pull-request:{branch or ''}" if is_pull_request else branch
