"""GitLab CI: a project's jobs, gathered into pipelines, and where a job's log is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from ..records import Job, config_of
from . import fields
from .service import MAX_LIST_PAGES, Attempt, Run, Search, Service

_CONCLUSIONS = {"success": "success", "failed": "failure", "canceled": "cancelled", "skipped": "skipped"}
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
    proposed: bool
    job: Job


class GitLab(Service):
    def runs(self, search: Search) -> Iterator[Run]:
        """The list has no filter for names or branches, and mixes the jobs of pipelines that overlap."""
        gathering: dict[int, dict[str | None, _Listed]] = defaultdict(dict)
        for page in self.client.pages(
            _jobs(search.repo),
            _LISTING,
            lambda data: [_read_job(item, search.repo) for item in fields.items(data)],
            limit=MAX_LIST_PAGES,
        ):
            if not page:
                break
            for listed in page:
                gathering[listed.pipeline][listed.job.job_id] = listed
            # A pipeline's first jobs are made with it, so it is whole once a page holds only older ones.
            newest = max(listed.pipeline for listed in page)
            for pipeline in sorted((p for p in gathering if p > newest), reverse=True):
                yield _as_run(list(gathering.pop(pipeline).values()))
            if max(listed.created for listed in page) < search.since:
                # What remains began before the range, though a retry may have fallen inside it.
                return
        for pipeline in sorted(gathering, reverse=True):
            yield _as_run(list(gathering[pipeline].values()))

    def describe(self, job: Job) -> Job:
        return self.client.json(f"{_jobs(job.repo)}/{job.job_id}", lambda item: _read_job(item, job.repo).job)

    def log_path(self, job: Job) -> str:
        return f"{_jobs(job.repo)}/{job.job_id}/trace"


def _jobs(repo: str | None) -> str:
    return f"/projects/{quote(repo or '', safe='')}/jobs"


def _as_run(jobs: list[_Listed]) -> Run:
    first = min(jobs, key=lambda listed: listed.created)
    created = first.job.run_time or first.created
    # Names are unique within a pipeline, so a name that comes again with a higher id is a retry.
    attempts = [Attempt(int(j.job.job_id or 0), replace(j.job, run_time=created)) for j in jobs]
    return Run(
        run_id=str(first.pipeline),
        created=created,
        branch=first.job.branch,
        proposed=first.proposed,
        attempts=attempts.copy,
    )


def _read_job(item: Any, repo: str | None) -> _Listed:
    pipeline = item["pipeline"]
    name, branch = fields.text(item["name"]) or "", fields.text(item.get("ref"))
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
        commit=fields.text(pipeline.get("sha")) or fields.text((item.get("commit") or {}).get("id")),
        branch=branch,
        conclusion=_CONCLUSIONS.get(item["status"]),
        runner=fields.text((item.get("runner") or {}).get("description")),
        runner_type=fields.text(",".join(item.get("tag_list") or ())),
    )
    proposed = (branch or "").startswith("refs/merge-requests/") or pipeline.get("source") in (
        "merge_request_event",
        "external_pull_request_event",
    )
    return _Listed(int(pipeline["id"]), fields.time(item["created_at"]), proposed, job)
