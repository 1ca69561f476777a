"""Where to post: a repository or a pull request, as a user names it or as a CI job's variables do."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from ...core.errors import LogscanError
from ...reports.view import Block, Paragraph, Span
from ...scrapers.endpoints import setting
from ...scrapers.forge import Forge
from ...scrapers.service import Service
from ...scrapers.services import GITLAB, SERVICES, service_named
from ...scrapers.this_job import job_event
from ...scrapers.urls import origin, without_secrets


@dataclass(frozen=True)
class Repository:
    service: Service
    name: str
    api_url: str | None = None  # instead of the configured one

    @property
    def forge(self) -> type[Forge]:
        assert self.service.forge  # repository_named has checked
        return self.service.forge

    def connect(self) -> Forge:
        """Makes no request yet. Use the result in a `with` block."""
        from ...scrapers.client import Client

        endpoint, web_url = self.service.endpoint(), self.service.web_url()
        if self.api_url:
            endpoint = replace(endpoint, url=self.api_url)
            web_url = self.api_url.removesuffix(self.service.api_path)
        return self.forge(Client(endpoint), self.name, web_url)


@dataclass(frozen=True)
class PullRequest:
    repository: Repository
    number: int

    def __str__(self) -> str:
        return f"{self.repository.name}{self.repository.forge.pull_request_sign}{self.number}"


def repository_named(text: str, service: str | None = None) -> Repository:
    """Reads [SERVICE:]OWNER/NAME. `service` is for a text that names none."""
    prefix, _, name = without_secrets(text.strip()).rpartition(":")
    if name.startswith("//"):
        raise LogscanError("name the repository as OWNER/NAME, gitea:OWNER/NAME or gitlab:GROUP/PROJECT.")
    found = service_named(prefix or service)
    if found.forge is None:
        raise LogscanError(f"{found.title} has no issues or comments. Name the repository on its forge.")
    # Within a GitLab pipeline, its own server is meant.
    own_server = (
        setting("CI_API_V4_URL").rstrip("/") if found is GITLAB and not found.configured_url() else ""
    )
    return Repository(found, found.checked_repo(name), own_server if origin(own_server) else None)


def pull_request_named(text: str) -> PullRequest:
    """Reads [SERVICE:]OWNER/NAME#N, GitLab's GROUP/PROJECT!N, or a pull request's URL."""
    text = text.strip()
    if short := re.fullmatch(r"(\S+)([#!])([1-9][0-9]{0,11})", text):
        return PullRequest(repository_named(short[1], "gitlab" if short[2] == "!" else None), int(short[3]))
    for service, page in ((one, one.forge.pull_request_page) for one in SERVICES.values() if one.forge):
        pattern = rf"{service.host_pattern()}/([\w./-]+?)/{page}/([1-9][0-9]{{0,11}})(?:[/?#].*)?"
        if origin(text) and (found := re.fullmatch(pattern, text)):
            # The same name on the configured host would be someone else's repository.
            if urlsplit(text).hostname != urlsplit(service.web_url()).hostname:
                raise LogscanError(
                    f"{without_secrets(text)} is on another host than {service.web_url()}. "
                    f"Set {service.url_variable} to its API."
                )
            return PullRequest(Repository(service, service.checked_repo(found[1])), int(found[2]))
    raise LogscanError(
        f"{without_secrets(text)!r} is not a pull request. Write OWNER/NAME#N, gitea:OWNER/NAME#N, "
        "GROUP/PROJECT!N for GitLab, or its URL."
    )


def pull_request_of_job() -> PullRequest | None:
    """The pull request that this CI job runs for."""
    if (number := setting("CI_MERGE_REQUEST_IID")).isdecimal():
        # A fork's pipeline has another CI_PROJECT_PATH.
        project = setting("CI_MERGE_REQUEST_PROJECT_PATH") or setting("CI_PROJECT_PATH")
        return PullRequest(repository_named(project, "gitlab"), int(number))
    if (repo := setting("GITHUB_REPOSITORY")) and (found := _number_in_workflow()):
        return PullRequest(repository_named(repo), found)
    return None


def _number_in_workflow() -> int | None:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        event = job_event()
        if event.get("pull_request"):
            return int(event["pull_request"]["number"])
        if (event.get("issue") or {}).get("pull_request"):
            return int(event["issue"]["number"])
        (only,) = event["workflow_run"]["pull_requests"]
        # The list can hold pull requests from this branch to other repositories.
        if only["base"]["repo"]["id"] == event["repository"]["id"]:
            return int(only["number"])
    ref = re.match(r"refs/pull/([0-9]+)/", setting("GITHUB_REF"))
    return int(ref[1]) if ref else None


class JobAttempt(NamedTuple):
    run: str = ""  # shared by the jobs of a matrix; empty outside CI
    name: str = ""  # the same on every push
    attempt: int = 0  # higher when the job is run again

    def is_after(self, other: "JobAttempt") -> bool:
        """Whether this is of a later run. Runs' ids rise with time."""
        return self.run.isdecimal() and other.run.isdecimal() and int(self.run) > int(other.run)


def attempt_of_job() -> JobAttempt:
    name = "/".join(filter(None, map(setting, ("GITHUB_WORKFLOW", "GITHUB_JOB", "CI_JOB_NAME"))))
    if setting("CI_PIPELINE_SOURCE") == "parent_pipeline":
        # A GitLab matrix may start a child pipeline for each row, and only the commit ties those together.
        return JobAttempt(f"commit {setting('CI_COMMIT_SHA')}", name)
    run = setting("GITHUB_RUN_ID") or setting("CI_PIPELINE_ID")
    attempt = setting("GITHUB_RUN_ATTEMPT") or setting("CI_JOB_ID")
    return JobAttempt(run, name, int(attempt) if attempt.isdecimal() else 0)


def job_footer(name: str) -> list[Block]:
    """Says which job and commit a comment is from, since it outlives both."""
    run = [setting(variable) for variable in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID")]
    url = "{}/{}/actions/runs/{}".format(*run) if all(run) else setting("CI_JOB_URL")
    commit = setting("CI_COMMIT_SHA") or setting("GITHUB_SHA")
    with suppress(LookupError, TypeError):
        commit = str(job_event()["pull_request"]["head"]["sha"])  # GITHUB_SHA is a trial merge
    words = " ".join(filter(None, [name and f"in {name}", commit and f"at {commit[:10]}"]))
    return [Paragraph(Span(f"From logscan check {words}".rstrip(), url=url or None))]
