"""GitHub's runs and jobs, cut down to what is used and cached."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..core.records import Job, config_of
from . import fields
from .ci_api import INDIRECT_EVENTS, PULL_REQUEST_EVENTS, branch_of_job
from .run_artifacts import Period, read_period, read_upload_steps


class RunRecord(NamedTuple):
    created: float
    number: int  # the run's id
    attempt: int
    finished: bool
    is_pull_request: bool
    event: str | None
    branch: str | None
    commit: str | None
    commit_time: float | None
    repo: str | None


class JobRecord(NamedTuple):
    job_id: str
    attempt: int | None
    name: str
    conclusion: str | None
    started: str | None
    completed: str | None
    runner: str | None
    labels: str | None
    url: str | None
    ran: Period | None
    upload_steps: Sequence[Period]


def read_run(item: Any, asked: str) -> RunRecord:
    repo = fields.text((item.get("repository") or {}).get("full_name"))
    # A deleted fork leaves a null here.
    head = (
        (item["head_repository"] or {}).get("full_name", "") if "head_repository" in item else repo or asked
    )
    return RunRecord(
        created=fields.time(item["created_at"]).timestamp(),
        number=int(fields.identifier(item["id"])),
        attempt=int(item.get("run_attempt") or 1),
        finished=item.get("status") == "completed",
        is_pull_request=(item.get("event") or "").startswith(PULL_REQUEST_EVENTS)
        or head.lower() != (repo or asked).lower(),
        event=fields.text(item.get("event")),
        branch=fields.text(item.get("head_branch")),
        commit=fields.text(item.get("head_sha")),
        commit_time=fields.optional_epoch((item.get("head_commit") or {}).get("timestamp")),
        repo=repo,
    )


def run_as_job_states_it(job: Any) -> RunRecord:
    return RunRecord(
        created=0,
        number=int(fields.identifier(job["run_id"])),
        attempt=1,
        finished=False,
        is_pull_request=False,
        event=None,
        branch=fields.text(job.get("head_branch")),
        commit=fields.text(job.get("head_sha")),
        commit_time=None,
        repo=None,
    )


def read_job(item: Any) -> JobRecord:
    started = fields.optional_time(item.get("started_at"))
    finished = item["status"] == "completed"
    return JobRecord(
        job_id=fields.identifier(item["id"]),
        attempt=int(item["run_attempt"]) if item.get("run_attempt") else None,
        name=fields.text(item["name"]) or "",
        conclusion=(fields.text(item.get("conclusion")) or "unknown") if finished else None,
        started=started.isoformat() if started else None,
        completed=fields.text(item.get("completed_at")),
        runner=fields.text(item.get("runner_name")),
        labels=fields.text(",".join(item.get("labels") or ())),
        url=fields.link(item.get("html_url")),
        ran=read_period(item),
        upload_steps=read_upload_steps(item),
    )


def without_copies(records: list[JobRecord]) -> Iterator[JobRecord]:
    """Running failed jobs again copies the others into the new attempt, with new ids and their old times."""
    originals: dict[tuple[str | None, ...], JobRecord] = {}
    for record in sorted(records, key=lambda r: (r.attempt or 1, len(r.job_id), r.job_id)):
        original = originals.setdefault((record.name, record.started, record.completed), record)
        if record is original or (record.attempt and record.attempt == original.attempt):
            yield record


def as_job(record: JobRecord, run: RunRecord, asked: str, named_event: str | None = None) -> Job:
    """`named_event` is a query's: whoever names an indirect event vouches for its runs' branch."""
    maybe_pull_request = run.event in INDIRECT_EVENTS and run.event != named_event
    return Job(
        job_id=record.job_id,
        service="github",
        # The bucket's keys and the store's need the name in its own case.
        repo=run.repo if run.repo and run.repo.lower() == asked.lower() else asked,
        test_config=config_of(record.name),
        url=record.url,
        name=record.name,
        run_id=str(run.number),
        run_time=fields.from_epoch(run.created or None),
        time=fields.optional_time(record.started),
        commit=run.commit,
        commit_time=fields.from_epoch(run.commit_time),
        branch=branch_of_job(run.branch, run.is_pull_request or maybe_pull_request),
        conclusion=record.conclusion,
        runner=record.runner,
        runner_type=record.labels,
    )
