"""Buildkite: builds, which hold their jobs, and the jobs' logs and artifacts."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from ...core.errors import LogscanError
from ...core.records import Job
from .. import fields
from ..artifacts import Artifact, ArtifactState, matches
from ..service import (
    EARLIEST,
    HOST,
    LATEST,
    MAX_LIST_PAGES,
    REPO,
    Attempt,
    CiApi,
    CiRun,
    RunFilter,
    Service,
    branch_of_job,
)

if TYPE_CHECKING:
    from ..client import Client

_UUID = r"(?P<job_id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_ARTIFACT_STATES: dict[str, ArtifactState] = {
    "new": "uploading",
    "error": "failed",
    "expired": "expired",
    "deleted": "expired",
}
_CONCLUSIONS = {"passed": "success", "failed": "failure", "canceled": "cancelled"}
_OTHER_ENDS = ("timed_out", "skipped", "broken", "expired")
# The branches on which GitHub's, Mergify's, Graphite's and Trunk's merge queues try pull requests.
_MERGE_QUEUES = ("gh-readonly-queue/", "mergify/merge-queue/", "gtmq_", "trunk-merge/")


class BuildkiteApi(CiApi):
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        # A build can hold hundreds of jobs, so pages are kept short.
        params = {"per_page": "30", "include_retried_jobs": "true", "exclude_pipeline": "true"}
        if wanted.branch:
            params["branch"] = wanted.branch
        if wanted.since != EARLIEST:
            params["created_from"] = f"{wanted.since:%Y-%m-%dT%H:%M:%SZ}"
        if wanted.until != LATEST:
            # This bound is exclusive.
            params["created_to"] = f"{wanted.until + timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
        read, seen = fields.each(partial(self._read_build, wanted.repo)), set()
        for page in self.client.pages(_builds_path(wanted.repo), params, read, limit=MAX_LIST_PAGES):
            for run in sorted(page, key=lambda run: run.created, reverse=True):
                if run.run_id not in seen:  # new builds shift the pages
                    seen.add(run.run_id)
                    yield run

    def run_of(self, job: Job) -> CiRun:
        path = f"{_builds_path(job.repo)}/{job.run_id}?include_retried_jobs=true"
        return self.client.json(path, partial(self._read_build, job.repo))

    def log_path(self, job: Job) -> str:
        return f"{_builds_path(job.repo)}/{job.run_id}/jobs/{job.job_id}/log.txt"

    def _read_build(self, repo: str | None, build: Any) -> CiRun:
        number, created = fields.identifier(build["number"]), fields.time(build["created_at"])
        branch = fields.text(build.get("branch"))
        in_merge_queue = bool(build.get("merge_queue")) or (branch or "").startswith(_MERGE_QUEUES)
        is_pull_request = bool(build.get("pull_request")) or in_merge_queue
        shared = Job(
            service="buildkite",
            repo=repo,
            run_id=number,
            run_time=created,
            commit=fields.text(build.get("commit")),
            branch=branch_of_job(branch, is_pull_request),
        )
        items = [item for item in fields.items(build["jobs"]) if item.get("type") == "script"]
        attempts = [_read_job(item, shared) for item in items]
        return CiRun(
            run_id=number,
            created=created,
            branch=branch,
            event=fields.text(build.get("source")),
            is_pull_request=is_pull_request,
            attempts=attempts.copy,
            artifacts=self._artifacts,
        )

    def _artifacts(self, glob: str, jobs: Sequence[Job]) -> list[Artifact]:
        """By job, since a whole build can have thousands."""
        found: list[Artifact] = []
        for job in jobs:
            path = f"{_builds_path(job.repo)}/{job.run_id}/jobs/{job.job_id}/artifacts"
            read = fields.each(partial(_read_file, job, path))
            for page in self.client.pages(path, {"per_page": 100}, read, limit=100):
                found += (artifact for artifact in page if matches(artifact.name, glob))
        return found


def _builds_path(repo: str | None) -> str:
    """The same below the API's URL and the web site's."""
    organization, _, pipeline = (repo or "").partition("/")
    return f"/organizations/{organization}/pipelines/{pipeline}/builds"


def _read_file(job: Job, path: str, item: Any) -> Artifact:
    return Artifact(
        job=job,
        # Version 3 agents on Windows keep backslashes.
        name=(fields.text(item.get("path")) or fields.text(item["filename"]) or "").replace("\\", "/"),
        key=fields.identifier(item["id"]),
        path=f"{path}/{item['id']}/download",
        state=_ARTIFACT_STATES.get(item.get("state"), "ready"),
        size=int(item["file_size"]) if item.get("file_size") else None,
    )


def _read_job(item: Any, build: Job) -> Attempt:
    name = fields.text(item.get("name")) or fields.text(item.get("step_key")) or ""
    job = replace(
        build,
        job_id=fields.identifier(item["id"]),
        url=fields.link(item.get("web_url")),
        name=name,
        time=fields.optional_time(item.get("started_at")),
        conclusion=_conclusion(item),
        runner=fields.text((item.get("agent") or {}).get("name")),
        runner_type=fields.text(",".join(item.get("agent_query_rules") or ())),
    )
    shard = item.get("parallel_group_index")
    return Attempt(int(item.get("retries_count") or 0), job, None if shard is None else int(shard))


def _conclusion(item: Any) -> str | None:
    state: str = item["state"]
    if state == "finished":
        return "success" if item.get("exit_status") == 0 else "failure"
    return state if state in _OTHER_ENDS else _CONCLUSIONS.get(state)


class Buildkite(Service):
    name, title = "buildkite", "Buildkite"
    api = BuildkiteApi
    public_host = "buildkite.com"
    url_variable = "LOGSCAN_BUILDKITE_URL"
    default_url = "https://api.buildkite.com"
    api_path = "/v2"
    token_variables = ("BUILDKITE_API_TOKEN", "BUILDKITE_TOKEN")
    token_advice = "set BUILDKITE_API_TOKEN to a token with read_builds, read_build_logs and read_artifacts"
    repo_example = "ORGANIZATION/PIPELINE"
    repo_separator_in_urls = "/pipelines/"
    has_public_log_pages = True

    def job_url_patterns(self) -> list[str]:
        long_repo = r"(?P<repo>[\w.-]+/pipelines/[\w.-]+)"
        return [
            rf"{HOST}(?:/v2)?/organizations/{long_repo}/builds/[0-9]+/jobs/{_UUID}",
            rf"{HOST}/{REPO}/builds/[0-9]+\S*?(?:#|jid=|/jobs/){_UUID}",
        ]

    def job_url(self, repo: str, job_id: str) -> str:
        raise LogscanError(
            "Buildkite finds a job only within its build. Give the job's URL instead of an id."
        )

    def public_log(self, job: Job, site: "Client") -> tuple[str, Mapping[str, str]]:
        """Buildkite gives outsiders no token. A public pipeline's log needs only its page's cookie."""
        page = site.download(
            f"{site.endpoint.url}/{job.repo}/builds/{job.run_id}", io.BytesIO(), lambda _: None
        )
        # Several cookies come joined by commas.
        cookies = re.findall(r"(?:^|,\s*)([\w.-]+=[^;,\s]*)", page.get("set-cookie", ""))
        path = f"{_builds_path(job.repo)}/{job.run_id}/jobs/{job.job_id}/download"
        return path, {"Cookie": "; ".join(cookies)}
