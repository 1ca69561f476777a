"""Buildkite: builds, which hold their jobs, and where a job's log is."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from ..records import Job, config_of
from . import fields
from .client import RefusedError
from .service import EARLIEST, LATEST, MAX_LIST_PAGES, Attempt, Run, Search, Service

_CONCLUSIONS = {"passed": "success", "failed": "failure", "canceled": "cancelled"}
_OTHER_ENDS = ("timed_out", "skipped", "broken", "expired")


class Buildkite(Service):
    def runs(self, search: Search) -> Iterator[Run]:
        # A build can hold hundreds of jobs, so pages are kept short.
        params = {"per_page": "30", "include_retried_jobs": "true", "exclude_pipeline": "true"}
        if search.branch:
            params["branch"] = search.branch
        if search.since != EARLIEST:
            params["created_from"] = f"{search.since:%Y-%m-%dT%H:%M:%SZ}"
        if search.until != LATEST:
            # This bound is exclusive.
            params["created_to"] = f"{search.until + timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
        seen = set()
        for page in self.client.pages(
            _builds(search.repo),
            params,
            lambda data: [_read_build(build, search.repo) for build in fields.items(data)],
            limit=MAX_LIST_PAGES,
        ):
            for run in sorted(page, key=lambda run: run.created, reverse=True):
                if run.run_id not in seen:  # new builds shift the pages
                    seen.add(run.run_id)
                    yield run

    def describe(self, job: Job) -> Job:
        path = f"{_builds(job.repo)}/{job.run_id}?include_retried_jobs=true"
        run = self.client.json(path, lambda build: _read_build(build, job.repo))
        for attempt in run.attempts():
            if attempt.job.job_id == job.job_id:
                return attempt.job
        raise RefusedError(f"Buildkite's build {job.run_id} has no such job", 404)

    def log_path(self, job: Job) -> str:
        return f"{_builds(job.repo)}/{job.run_id}/jobs/{job.job_id}/log.txt"


def _builds(repo: str | None) -> str:
    organization, _, pipeline = (repo or "").partition("/")
    return f"/organizations/{organization}/pipelines/{pipeline}/builds"


def _read_build(build: Any, repo: str | None) -> Run:
    number, created = fields.identifier(build["number"]), fields.time(build["created_at"])
    branch = fields.text(build.get("branch"))

    def read(item: Any) -> Attempt:
        name = fields.text(item.get("name")) or fields.text(item.get("step_key")) or ""
        job = Job(
            job_id=fields.identifier(item["id"]),
            service="buildkite",
            repo=repo,
            test_config=config_of(name),
            url=fields.link(item.get("web_url")),
            name=name,
            run_id=number,
            run_time=created,
            time=fields.optional_time(item.get("started_at")),
            commit=fields.text(build.get("commit")),
            branch=branch,
            conclusion=_conclusion(item),
            runner=fields.text((item.get("agent") or {}).get("name")),
            runner_type=fields.text(",".join(item.get("agent_query_rules") or ())),
        )
        return Attempt(int(item.get("retries_count") or 0), job)

    attempts = [read(item) for item in fields.items(build["jobs"]) if item.get("type") == "script"]
    proposed = bool(build.get("pull_request"))
    return Run(run_id=number, created=created, branch=branch, proposed=proposed, attempts=attempts.copy)


def _conclusion(item: Any) -> str | None:
    state: str = item["state"]
    if state == "finished":
        return "success" if item.get("exit_status") == 0 else "failure"
    return state if state in _OTHER_ENDS else _CONCLUSIONS.get(state)
