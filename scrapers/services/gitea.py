"""Gitea and its fork Forgejo. Their URLs are GitHub's, but their paging and many fields are not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from ...core.errors import LogscanError
from ...core.records import Job
from .. import fields
from ..artifacts import Artifact, RunJob, read_period, read_upload, read_upload_steps, tie_to_jobs
from ..endpoints import first_token, setting
from ..forge import AUTHOR_VARIABLE, MAX_POST_PAGES, ForgeCommit, Post
from ..http_errors import RefusedError
from ..service import (
    END,
    JOB_ID,
    MAX_LIST_PAGES,
    PULL_REQUEST_EVENTS,
    REPO,
    Attempt,
    CiApi,
    CiRun,
    RunFilter,
    Service,
    branch_of_job,
    id_of_attempt,
    id_on_service,
)
from .github import GitHub, GitHubForge, read_comparison, read_post

_FORGEJO_CONCLUSIONS = ("success", "failure", "cancelled", "skipped")
# Workflows cannot be filtered by the server, so a search for one that never ran must end by itself.
_MAX_RUNS_OF_OTHER_WORKFLOWS = 2000


class GiteaApi(CiApi):
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        def read(data: Any) -> list[tuple[str, CiRun]]:
            items = fields.items(data["workflow_runs"] or [])
            return [(_workflow_of(item), self._read_run(item, wanted.repo)) for item in items]

        seen, others = set(), 0
        path = f"/repos/{wanted.repo}/actions/runs"
        for page in self.client.numbered_pages(path, {}, read, limit=MAX_LIST_PAGES):
            for workflow, run in page:
                others = 0 if wanted.workflow in (None, workflow) else others + 1
                if not others and run.run_id not in seen:  # new runs shift the pages
                    seen.add(run.run_id)
                    yield run
            if others >= _MAX_RUNS_OF_OTHER_WORKFLOWS or all(run.created < wanted.since for _, run in page):
                return

    def log_path(self, job: Job) -> str:
        return f"/repos/{job.repo}/actions/jobs/{id_on_service(job)}/logs"

    def run_of(self, job: Job) -> CiRun:
        actions = f"/repos/{job.repo}/actions"
        run_id = self.client.json(
            f"{actions}/jobs/{id_on_service(job)}", lambda j: fields.identifier(j["run_id"])
        )
        return self.client.json(f"{actions}/runs/{run_id}", lambda item: self._read_run(item, job.repo))

    def _read_run(self, item: Any, repo: str | None) -> CiRun:
        event = fields.text(item.get("trigger_event")) or fields.text(item.get("event"))
        branch = fields.text(item.get("head_branch")) or fields.text(item.get("prettyref"))
        is_pull_request = (event or "").startswith(PULL_REQUEST_EVENTS) or bool(
            item.get("is_fork_pull_request")
        )
        created = fields.optional_time(item.get("created") or item.get("created_at"))
        run = Job(
            service="gitea",
            repo=repo,
            run_id=fields.identifier(item["id"]),
            run_time=created,
            url=fields.link(item.get("html_url") or item.get("run_html_url")),
            commit=fields.text(item.get("head_sha")) or fields.text(item.get("commit_sha")),
            branch=branch_of_job(branch, is_pull_request),
        )
        jobs = cache(partial(self._listed, run, "jobs", partial(_read_job, run)))

        def artifacts(glob: str, wanted: Sequence[Job]) -> list[Artifact]:
            uploads = self._listed(run, "artifacts", read_upload)
            return tie_to_jobs(uploads, jobs(), glob, wanted)

        return CiRun(
            run_id=run.run_id or "",
            # Gitea states only when a run last started. Its jobs state when it was created.
            created=created or fields.optional_time(item.get("started_at")) or datetime.now(UTC),
            branch=branch,
            event=event,
            is_pull_request=is_pull_request,
            # Only each job's newest attempt is listed, and only its log can be had.
            attempts=lambda: [Attempt(1, candidate.job) for candidate in jobs()],
            artifacts=artifacts,
        )

    def _listed(self, run: Job, kind: str, read: Any) -> list[Any]:
        """A run's jobs or artifacts. Forgejo sends a bare list, without pages."""
        total = 0

        def read_page(data: Any) -> list[Any]:
            nonlocal total
            total = 0 if isinstance(data, list) else int(data["total_count"])
            return [read(item) for item in fields.items(data if isinstance(data, list) else data[kind] or [])]

        found: list[Any] = []
        path = f"/repos/{run.repo}/actions/runs/{run.run_id}/{kind}"
        for page in self.client.numbered_pages(path, {}, read_page, limit=100):
            found += page
            if len(found) >= total:
                break
        return found


def _workflow_of(run: Any) -> str:
    """Gitea's `path` is FILE@REF; Forgejo's `workflow_id` is FILE."""
    return str(run.get("path") or run.get("workflow_id")).partition("@")[0].rpartition("/")[2]


def _read_job(run: Job, item: Any) -> RunJob:
    name, status = fields.text(item["name"]) or "", item["status"]
    conclusion = status if status in _FORGEJO_CONCLUSIONS else None
    attempt = int(item.get("run_attempt") or item.get("attempt") or 1)
    job = replace(
        run,
        job_id=id_of_attempt(fields.identifier(item["id"]), attempt),
        name=name,
        url=fields.link(item.get("html_url")) or run.url,
        run_time=run.run_time or fields.optional_time(item.get("created_at")),
        time=fields.optional_time(item.get("started_at")),
        conclusion=(fields.text(item.get("conclusion")) or "unknown")
        if status == "completed"
        else conclusion,
        runner=fields.text(item.get("runner_name")),
        runner_type=fields.text(",".join(item.get("labels") or item.get("runs_on") or ())),
    )
    return RunJob(job, attempt, read_period(item), read_upload_steps(item))


class GiteaForge(GitHubForge):
    write_advice = "set GITEA_TOKEN to a token with write:issue and read:user"
    pull_request_page = "pulls"

    def _workflow_account(self, refusal: RefusedError) -> str:
        for forge in ("forgejo", "gitea"):
            if setting(f"{forge.upper()}_ACTIONS") == "true":
                return f"{forge}-actions"
        raise LogscanError(
            f"cannot tell whose token this is: {refusal}. Add read:user, or set {AUTHOR_VARIABLE}."
        )

    def comments(self, pull_request: int) -> list[Post]:
        return self.client.json(f"/repos/{self.repo}/issues/{pull_request}/comments", fields.each(read_post))

    def own_issues(self) -> list[Post]:
        params = {"created_by": self.author, "state": "all", "type": "issues"}
        path, read = f"/repos/{self.repo}/issues", fields.each(read_post)
        pages = self.client.numbered_pages(path, params, read, limit=MAX_POST_PAGES)
        return [post for page in pages for post in page if self.is_ours(post)]

    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        path = f"/repos/{self.repo}/compare/{base}...{head}?files=false&verification=false&stat=false"
        newest_first, total = self.client.json(path, read_comparison)
        return newest_first[::-1], total

    def merged_by(self, commit: str) -> int | None:
        return self.client.json(f"/repos/{self.repo}/commits/{commit}/pull", lambda pull: int(pull["number"]))


class Gitea(Service):
    name, title = "gitea", "Gitea"
    aliases = ("forgejo",)
    api, forge = GiteaApi, GiteaForge
    public_host = "gitea.com"
    url_variable = "LOGSCAN_GITEA_URL"
    default_url = "https://gitea.com"
    api_path = "/api/v1"
    token_variables = ("GITEA_TOKEN", "FORGEJO_TOKEN")
    token_advice = "set GITEA_TOKEN to a token of the repository's owner, with read:repository"
    has_workflows = True
    logs_need_token = False
    reuses_job_ids = True

    def replaces_github(self) -> bool:
        """Whether GITHUB_API_URL names a Gitea, as it does in Gitea's own workflows."""
        return self._github_url().endswith(self.api_path)

    def configured_url(self) -> str:
        return super().configured_url() or (self._github_url() if self.replaces_github() else "")

    def token(self) -> str | None:
        same_server = self.url() == self._github_url()
        return first_token(*self.token_variables, *(GitHub.token_variables if same_server else ()))

    def job_url_patterns(self) -> list[str]:
        # A job's page is numbered by its place in the run, so only the API's URL holds the id.
        return [rf"{self.host_pattern()}/api/v1/repos/{REPO}/actions/jobs/{JOB_ID}(?:/logs)?{END}"]

    def job_url(self, repo: str, job_id: str) -> str:
        return f"{self.url()}/repos/{repo}/actions/jobs/{job_id}/logs"

    def _github_url(self) -> str:
        return setting(GitHub.url_variable).rstrip("/")
