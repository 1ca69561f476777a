"""GitLab, hosted or self-managed: jobs, gathered into pipelines; notes, issues and commits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote

from ...core.records import Job
from .. import fields
from ..artifacts import Artifact, ArtifactState, matches
from ..forge import Forge, ForgeCommit, Post, WriteRequest
from ..service import (
    END,
    JOB_ID,
    MAX_LIST_PAGES,
    NAME_PART,
    Attempt,
    CiApi,
    CiRun,
    RunFilter,
    Service,
    branch_of_job,
)

# Each access token of a project or group is a new user, named with this prefix.
_TOKEN_USER = re.compile(r"(project|group)_[0-9]+_bot")
_ISSUES_SEARCHED = 2000  # for those of earlier tokens
_CONCLUSIONS = {"success": "success", "failed": "failure", "canceled": "cancelled", "skipped": "skipped"}
_ARCHIVE = "artifacts.zip"
_MERGE_REQUEST_SOURCES = ("merge_request_event", "external_pull_request_event")
# Keyset paging has no depth limit, and is refused in any other order.
_LISTING = {
    "scope[]": ["success", "failed"],
    "per_page": 100,
    "pagination": "keyset",
    "order_by": "id",
    "sort": "desc",
}


class _ListedJob(NamedTuple):
    pipeline: int
    created: datetime
    branch: str | None
    event: str | None
    is_pull_request: bool
    job: Job
    artifact: Artifact | None


class GitLabApi(CiApi):
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        """The list has no filter for names or branches, and mixes the jobs of pipelines that overlap."""
        gathering: dict[int, dict[str | None, _ListedJob]] = defaultdict(dict)
        path, read = _jobs(wanted.repo), fields.each(partial(_read_job, wanted.repo))
        for page in self.client.pages(path, _LISTING, read, limit=MAX_LIST_PAGES, keep_path=True):
            if not page:
                break
            for listed in page:
                gathering[listed.pipeline][listed.job.job_id] = listed
            # A pipeline's first jobs are created with it, so it is complete once a page has only older ones.
            newest = max(listed.pipeline for listed in page)
            for pipeline in sorted((p for p in gathering if p > newest), reverse=True):
                yield _as_run(list(gathering.pop(pipeline).values()))
            if max(listed.created for listed in page) < wanted.since:
                # What remains began before the range, though a retry may have fallen inside it.
                return
        for pipeline in sorted(gathering, reverse=True):
            yield _as_run(list(gathering[pipeline].values()))

    def run_of(self, job: Job) -> CiRun:
        return _as_run([self.client.json(f"{_jobs(job.repo)}/{job.job_id}", partial(_read_job, job.repo))])

    def log_path(self, job: Job) -> str:
        return f"{_jobs(job.repo)}/{job.job_id}/trace"


def _project_path(repo: str | None) -> str:
    return f"/projects/{quote(repo or '', safe='')}"


def _jobs(repo: str | None) -> str:
    return f"{_project_path(repo)}/jobs"


def _as_run(jobs: list[_ListedJob]) -> CiRun:
    first = min(jobs, key=lambda listed: listed.created)
    created = first.job.run_time or first.created
    # Names are unique within a pipeline, so a name that comes again with a higher id is a retry.
    attempts = [Attempt(int(j.job.job_id or 0), replace(j.job, run_time=created)) for j in jobs]

    def artifacts(glob: str, wanted: Sequence[Job]) -> list[Artifact]:
        """A job has one archive, so the glob chooses among the files in it."""
        members = "*" if matches(_ARCHIVE, glob) else glob
        return [
            replace(listed.artifact, job=attempt.job, key=members, members=members)
            for listed, attempt in zip(jobs, attempts, strict=True)
            if listed.artifact
        ]

    return CiRun(
        run_id=str(first.pipeline),
        created=created,
        branch=first.branch,
        event=first.event,
        is_pull_request=first.is_pull_request,
        attempts=attempts.copy,
        artifacts=artifacts,
    )


def _read_job(repo: str | None, item: Any) -> _ListedJob:
    pipeline = item["pipeline"]
    name, branch = fields.text(item["name"]) or "", fields.text(item.get("ref"))
    event, commit = fields.text(pipeline.get("source")), item.get("commit") or {}
    is_pull_request = (branch or "").startswith("refs/merge-requests/") or event in _MERGE_REQUEST_SOURCES
    job = Job(
        job_id=str(int(fields.identifier(item["id"]))),
        service="gitlab",
        repo=repo,
        url=fields.link(item.get("web_url")),
        name=name,
        run_id=fields.identifier(pipeline["id"]),
        run_time=fields.optional_time(pipeline.get("created_at")),
        time=fields.optional_time(item.get("started_at")),
        commit=fields.text(pipeline.get("sha")) or fields.text(commit.get("id")),
        commit_time=fields.optional_time(commit.get("committed_date") or commit.get("created_at")),
        branch=branch_of_job(branch, is_pull_request),
        conclusion=_CONCLUSIONS.get(item["status"]),
        runner=fields.text((item.get("runner") or {}).get("description")),
        runner_type=fields.text(",".join(item.get("tag_list") or ())),
    )
    created = fields.time(item["created_at"])
    return _ListedJob(
        int(pipeline["id"]), created, branch, event, is_pull_request, job, _read_artifact(item, job)
    )


def _read_artifact(item: Any, job: Job) -> Artifact | None:
    """GitLab keeps each ref's newest archive past its expiry date, and then lists it only in `artifacts`."""
    listed = (file for file in item.get("artifacts") or () if file.get("file_type") == "archive")
    file = item.get("artifacts_file") or next(listed, None)
    expires = fields.optional_time(item.get("artifacts_expire_at"))
    expired = not file and expires is not None and expires < datetime.now(UTC)
    if not file and not expired and "artifacts" in item:
        return None
    path = f"{_jobs(job.repo)}/{job.job_id}/artifacts"
    size = int(file["size"]) if file and file.get("size") else None
    state: ArtifactState = "expired" if expired else "ready"
    return Artifact(job=job, name=_ARCHIVE, key="*", path=path, state=state, size=size)


class GitLabForge(Forge):
    write_advice = "set GITLAB_TOKEN to a token with the scope api; a job's own token will not do"
    pull_request_page, pull_request_sign = "-/merge_requests", "!"

    @property
    def _project(self) -> str:
        return _project_path(self.repo)

    def token_owner(self) -> str:
        return self.client.json("/user", lambda user: str(user["username"]))

    def comments(self, pull_request: int) -> list[Post]:
        path = f"{self._project}/merge_requests/{pull_request}/notes"
        return list(self._listed(path, {"sort": "asc"}, partial(self._read_note, pull_request)))

    def comment_request(self, pull_request: int, existing: Post | None, body: str) -> WriteRequest:
        path = f"{self._project}/merge_requests/{pull_request}/notes"
        read = partial(self._read_note, pull_request)
        if existing:
            return WriteRequest("PUT", f"{path}/{existing.number}", {"body": body}, read)
        return WriteRequest("POST", path, {"body": body}, read)

    def own_issues(self) -> list[Post]:
        path = f"{self._project}/issues"
        listed = self._listed(path, {"author_username": self.author, "sort": "asc"}, _read_issue)
        issues = list(filter(self.is_ours, listed))
        if prefix := _TOKEN_USER.match(self.author):
            newest = islice(self._listed(path, {"sort": "desc"}, _read_issue), _ISSUES_SEARCHED)
            issues += (
                post for post in newest if post.author.startswith(prefix[0]) and not self.is_ours(post)
            )
        return issues

    def issue(self, number: int) -> Post:
        return self.client.json(f"{self._project}/issues/{number}", _read_issue)

    def issue_request(self, number: int | None, title: str, body: str, *, close: bool) -> WriteRequest:
        message = {"title": title, "description": body} | ({"state_event": "close"} if close else {})
        if number is None:
            return WriteRequest("POST", f"{self._project}/issues", message, _read_issue)
        return WriteRequest("PUT", f"{self._project}/issues/{number}", message, _read_issue)

    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        path = f"{self._project}/repository/compare?from={base}&to={head}"
        commits = self.client.json(path, fields.each(_read_commit, "commits"))
        return commits, len(commits)

    def merged_by(self, commit: str) -> int | None:
        def read(requests: Any) -> int | None:
            return next((int(r["iid"]) for r in fields.items(requests) if r.get("state") == "merged"), None)

        return self.client.json(f"{self._project}/repository/commits/{commit}/merge_requests", read)

    def _listed(self, path: str, filters: Mapping[str, str], read: Callable[[Any], Post]) -> Iterator[Post]:
        return self._posts(path, {**filters, "order_by": "created_at"}, read, keep_path=True)

    def _read_note(self, pull_request: int, item: Any) -> Post:
        number = int(item["id"])
        url = f"{self.url}/-/merge_requests/{pull_request}#note_{number}"
        return Post(number=number, author=_author_of(item), body=fields.text(item["body"]) or "", url=url)


def _author_of(item: Any) -> str:
    return fields.text((item.get("author") or {}).get("username")) or ""


def _read_issue(item: Any) -> Post:
    return Post(
        number=int(item["iid"]),
        author=_author_of(item),
        body=fields.text(item.get("description")) or "",
        url=fields.link(item.get("web_url")),
        title=fields.text(item.get("title")) or "",
        is_open=item.get("state") != "closed",
    )


def _read_commit(item: Any) -> ForgeCommit:
    return ForgeCommit(
        sha=fields.identifier(item["id"]),
        message=fields.text(item.get("message")) or "",
        author=fields.text(item.get("author_name")),
        url=fields.link(item.get("web_url")),
    )


class GitLab(Service):
    name, title = "gitlab", "GitLab"
    api, forge = GitLabApi, GitLabForge
    public_host = "gitlab.com"
    url_variable = "LOGSCAN_GITLAB_URL"
    default_url = "https://gitlab.com"
    api_path = "/api/v4"
    token_variables = ("GITLAB_TOKEN",)
    token_header = "PRIVATE-TOKEN"
    token_advice = "set GITLAB_TOKEN to a token with read_api"
    repo_pattern = f"{NAME_PART}(/{NAME_PART})*"
    repo_example = "GROUP/PROJECT"

    def job_url_patterns(self) -> list[str]:
        return [rf"{self.host_pattern()}/(?P<repo>[\w./-]+?)/-/jobs/{JOB_ID}(?:/raw)?{END}"]

    def job_url(self, repo: str, job_id: str) -> str:
        return f"{self.web_url()}/{repo}/-/jobs/{job_id}"
