"""Gitea's and Forgejo's Actions. Their URLs are GitHub's, but their paging and many fields are not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..core.records import Job, config_of
from . import fields
from .artifacts import Artifact
from .ci_api import MAX_LIST_PAGES, PULL_REQUEST_EVENTS, Attempt, CiApi, CiRun, RunFilter, branch_of_job
from .http_errors import RefusedError
from .run_artifacts import RunJob, read_period, read_upload, read_upload_steps, tie_to_jobs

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

    def run_of(self, job: Job, cache: Path) -> CiRun:
        return self._run_of(job)

    def describe(self, job: Job) -> Job:
        for attempt in self._run_of(job).attempts():
            if attempt.job.job_id == job.job_id:
                return attempt.job
        raise RefusedError("Gitea's run has no such job", 404)

    def log_path(self, job: Job) -> str:
        return f"/repos/{job.repo}/actions/jobs/{job.job_id}/logs"

    def _run_of(self, job: Job) -> CiRun:
        actions = f"/repos/{job.repo}/actions"
        run_id = self.client.json(f"{actions}/jobs/{job.job_id}", lambda j: fields.identifier(j["run_id"]))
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
        jobs = cache(partial(self._jobs, run))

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
            # A job that is run again keeps its id, and its new log replaces the old.
            attempts=lambda: [Attempt(1, candidate.job) for candidate in jobs()],
            artifacts=artifacts,
        )

    def _jobs(self, run: Job) -> list[RunJob]:
        return self._listed(run, "jobs", partial(_read_job, run))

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
    job = replace(
        run,
        job_id=fields.identifier(item["id"]),
        name=name,
        test_config=config_of(name),
        url=fields.link(item.get("html_url")) or run.url,
        run_time=run.run_time or fields.optional_time(item.get("created_at")),
        time=fields.optional_time(item.get("started_at")),
        conclusion=(fields.text(item.get("conclusion")) or "unknown")
        if status == "completed"
        else conclusion,
        runner=fields.text(item.get("runner_name")),
        runner_type=fields.text(",".join(item.get("labels") or item.get("runs_on") or ())),
    )
    return RunJob(job, 1, read_period(item), read_upload_steps(item))
