"""GitLab CI: a project's jobs, gathered into pipelines, and where a job's log is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..core.records import Job, config_of
from . import fields
from .artifacts import Artifact, matches
from .ci_api import MAX_LIST_PAGES, Attempt, CiApi, CiRun, RunFilter, branch_of_job
from .services import GITLAB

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


class _Listed(NamedTuple):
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
        gathering: dict[int, dict[str | None, _Listed]] = defaultdict(dict)
        for page in self.client.pages(
            _jobs(wanted.repo),
            _LISTING,
            lambda data: [_read_job(item, wanted.repo) for item in fields.items(data)],
            limit=MAX_LIST_PAGES,
            keep_path=True,
        ):
            if not page:
                break
            for listed in page:
                gathering[listed.pipeline][listed.job.job_id] = listed
            # A pipeline's first jobs are made with it, so it is whole once a page holds only older ones.
            newest = max(listed.pipeline for listed in page)
            for pipeline in sorted((p for p in gathering if p > newest), reverse=True):
                yield _as_run(list(gathering.pop(pipeline).values()))
            if max(listed.created for listed in page) < wanted.since:
                # What remains began before the range, though a retry may have fallen inside it.
                return
        for pipeline in sorted(gathering, reverse=True):
            yield _as_run(list(gathering[pipeline].values()))

    def run_of(self, job: Job, cache: Path) -> CiRun:
        return _as_run([self._job(job)])

    def describe(self, job: Job) -> Job:
        return self._job(job).job

    def _job(self, job: Job) -> _Listed:
        return self.client.json(f"{_jobs(job.repo)}/{job.job_id}", lambda item: _read_job(item, job.repo))

    def log_path(self, job: Job) -> str:
        return f"{_jobs(job.repo)}/{job.job_id}/trace"


def _jobs(repo: str | None) -> str:
    return f"{GITLAB.project_path(repo)}/jobs"


def _as_run(jobs: list[_Listed]) -> CiRun:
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


def _read_job(item: Any, repo: str | None) -> _Listed:
    pipeline = item["pipeline"]
    name, branch = fields.text(item["name"]) or "", fields.text(item.get("ref"))
    event, commit = fields.text(pipeline.get("source")), item.get("commit") or {}
    is_pull_request = (branch or "").startswith("refs/merge-requests/") or event in _MERGE_REQUEST_SOURCES
    job = Job(
        job_id=str(int(fields.identifier(item["id"]))),
        service="gitlab",
        repo=repo,
        test_config=config_of(name),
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
    return _Listed(
        int(pipeline["id"]), created, branch, event, is_pull_request, job, _read_artifact(item, job)
    )


def _read_artifact(item: Any, job: Job) -> Artifact | None:
    """An expired archive leaves only its date behind. The newest is kept beyond its date."""
    file, expires = item.get("artifacts_file"), fields.optional_time(item.get("artifacts_expire_at"))
    expired = not file and expires is not None and expires < datetime.now(UTC)
    if not file and not expired and "artifacts" in item:
        return None
    path = f"{_jobs(job.repo)}/{job.job_id}/artifacts"
    size = int(file["size"]) if file and file.get("size") else None
    return Artifact(job=job, name=_ARCHIVE, key="*", path=path, expired=expired, size=size)
