"""What a module in services/ provides: a `Service`, and the `CiApi` that lists its jobs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple
from urllib.parse import urlsplit

from ..core.errors import LogscanError
from ..core.records import Job
from .artifacts import Artifact
from .endpoints import Server
from .forge import Forge
from .http_errors import RefusedError
from .urls import without_secrets

if TYPE_CHECKING:  # parsers read job URLs through the services, and must not load requests
    from .client import Client

# Parts of the patterns for a job's URL. Python and Polars both read them, so they have no lookaround.
HOST = r"^https?://[^/\s]+"
REPO = r"(?P<repo>[\w.-]+/[\w.-]+)"
JOB_ID = r"(?P<job_id>[0-9]+)"
END = r"/?(?:[?#].*)?$"

NAME_PART = r"(?!\.+(?:/|$))[\w.-]+"  # of a repository's name; not "." or ".."

EARLIEST = datetime.min.replace(tzinfo=UTC)
LATEST = datetime.max.replace(tzinfo=UTC)
MAX_LIST_PAGES = 5000

PULL_REQUEST_EVENTS = ("pull_request", "merge_group")  # prefixes
# These runs report the default branch, but often check out and measure a pull request.
INDIRECT_EVENTS = ("issue_comment", "workflow_run")


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """The part of a query that a service can apply. The caller filters the runs again."""

    repo: str
    workflow: str | None
    branch: str | None
    event: str | None
    since: datetime
    until: datetime
    exhaustive: bool  # every run in the range will be read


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

    def attempts_of(self, job: Job) -> list[Job]:
        """What the run says of a job that is known only by its address."""
        return [one.job for one in self.attempts() if id_on_service(one.job) == id_on_service(job)]


class CiApi(ABC):
    """Jobs have a conclusion once they have finished: "success", "failure" or the service's own word."""

    def __init__(self, client: "Client", cache: Path | None = None) -> None:
        self.client, self.cache = client, cache

    @abstractmethod
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        """Newest first, asking for each page only when it is needed."""

    @abstractmethod
    def run_of(self, job: Job) -> CiRun:
        """The run of a job that is known only by its address."""

    def describe(self, job: Job) -> Job:
        """What the service says of a job that is known only by its address."""
        run = self.run_of(job)
        if found := run.attempts_of(job):
            return found[0]
        raise RefusedError(f"run {run.run_id} has no job {job.job_id}", 404)

    @abstractmethod
    def log_path(self, job: Job) -> str:
        """Where the job's log is, below the endpoint's URL."""


class Service(Server, ABC):
    """A CI service: a server whose repositories have jobs."""

    name: ClassVar[str]  # as --service and stored jobs call it
    aliases: ClassVar[tuple[str, ...]] = ()
    api: ClassVar[type[CiApi]]
    forge: ClassVar[type[Forge] | None] = None  # if it has issues and pull requests
    public_host: ClassVar[str]
    repo_pattern: ClassVar[str] = f"{NAME_PART}/{NAME_PART}"
    repo_example: ClassVar[str] = "OWNER/NAME"
    repo_separator_in_urls: ClassVar[str] = "/"  # what may stand between a repository's owner and name
    has_workflows: ClassVar[bool] = False
    logs_need_token: ClassVar[bool] = True
    artifacts_need_token: ClassVar[bool] = False  # even those of a public repository
    reuses_job_ids: ClassVar[bool] = False  # for a job that is run again
    has_public_log_pages: ClassVar[bool] = False

    @abstractmethod
    def job_url_patterns(self) -> list[str]:
        """Regexes for the URLs of a job or its log, with the groups `repo` and `job_id`."""

    @abstractmethod
    def job_url(self, repo: str, job_id: str) -> str:
        """Where to find a job of which only the id is known."""

    def public_log(self, job: Job, site: "Client") -> tuple[str, Mapping[str, str]]:
        """With `has_public_log_pages`: the log's path on the web site, and the headers that get it."""
        raise NotImplementedError

    def web_url(self) -> str:
        """Where the web pages are: https://github.com for https://api.github.com."""
        return re.sub(r"(?i)(?<=://)api\.", "", self.url().removesuffix(self.api_path), count=1)

    def is_own_host(self, host: str) -> bool:
        hosts = (self.public_host, urlsplit(self.web_url()).hostname, urlsplit(self.url()).hostname)
        return host in hosts or re.sub(r"^(api|www)\.", "", host) in hosts

    def checked_repo(self, repo: str | None) -> str:
        if repo is None:
            raise LogscanError(f"{self.name} needs a repository. Add --repo {self.repo_example}.")
        if not re.fullmatch(self.repo_pattern, repo, re.ASCII):
            raise LogscanError(
                f"{without_secrets(repo)!r} is not a repository on {self.name}. "
                f"Write it as {self.repo_example}."
            )
        return repo

    def host_pattern(self) -> str:
        """Any host, and the folder that a self-hosted server may be installed under."""
        folder = re.sub(r"^\w+://[^/]*", "", self.configured_url()).removesuffix(self.api_path)
        return f"{HOST}(?:{re.escape(folder)})?" if re.fullmatch(r"/[\w./-]+", folder) else HOST


def branch_of_job(branch: str | None, is_pull_request: bool) -> str | None:
    """A pull request from a fork's main must not pass for main. Git allows no colon in a branch's name."""
    return f"pull-request:{branch or ''}" if is_pull_request else branch


def id_of_attempt(job_id: str, attempt: int) -> str:
    """For a service that reuses a job's id: each attempt is stored as a job of its own."""
    return f"{job_id}-attempt-{attempt}" if attempt > 1 else job_id


def id_on_service(job: Job) -> str:
    return (job.job_id or "").partition("-attempt-")[0]
