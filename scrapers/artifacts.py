"""Files that jobs uploaded, and which job uploaded each where a service lists them only by run."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from ..core.records import Job
from . import fields
from .shards import config_of

_SLACK_S = 2  # times are cut to whole seconds, and come from two machines

Period = Sequence[float]  # a start and an end, in epoch seconds
ArtifactState = Literal["ready", "expired", "uploading", "failed"]


@dataclass(frozen=True, kw_only=True)
class Artifact:
    job: Job  # a made-up one, if the job that uploaded it is not known
    name: str
    key: str  # the same in every fetch, and unique within its job
    path: str  # below its server's URL
    in_bucket: bool = False  # PyTorch's, instead of the job's service
    members: str = "*"  # which files to read, if it is an archive
    state: ArtifactState = "ready"
    size: int | None = None
    tied: bool = True  # whether `job` is the job that uploaded it


def matches(path: str, glob: str) -> bool:
    """Whether the glob fits the whole path, or its end from some folder on."""
    glob = glob.removeprefix("./")
    # fnmatch's `*` crosses folders, so `**/` differs only in also matching no folder at all.
    return any(
        fnmatchcase(path, start + end) for start in ("", "*/") for end in (glob, glob.replace("**/", ""))
    )


class Upload(NamedTuple):
    """An artifact as GitHub and Gitea list it, without its job."""

    artifact_id: str
    name: str
    created: float | None
    expires: float | None
    expired: bool
    size: int | None


class RunJob(NamedTuple):
    """A job, with the times that can show it uploaded an artifact."""

    job: Job
    attempt: int
    ran: Period | None
    upload_steps: Sequence[Period]


def read_upload(item: Any) -> Upload:
    return Upload(
        artifact_id=fields.identifier(item["id"]),
        name=fields.text(item["name"]) or "",
        created=fields.optional_epoch(item.get("created_at")),
        expires=fields.optional_epoch(item.get("expires_at")),
        expired=bool(item.get("expired")),
        size=int(item["size_in_bytes"]) if item.get("size_in_bytes") else None,
    )


def read_period(item: Any) -> Period | None:
    """When a job or a step ran. One that is still running has no end."""
    start, end = (fields.optional_epoch(item.get(key)) for key in ("started_at", "completed_at"))
    return None if start is None else [start, end or float("inf")]


def read_upload_steps(job: Any) -> list[Period]:
    steps = (step for step in job.get("steps") or () if re.search("(?i)artifact|upload", step["name"] or ""))
    ran = (step for step in steps if step.get("conclusion") != "skipped")
    return [period for step in ran if (period := read_period(step))]


def tie_to_jobs(
    uploads: Sequence[Upload], candidates: Sequence[RunJob], glob: str, wanted: Sequence[Job]
) -> list[Artifact]:
    """The matching artifacts. One of uncertain origin is kept only if it may be a wanted job's."""
    # No artifact's name has a slash, so what follows one chooses among its files.
    glob, _, members = glob.partition("/")
    wanted_ids = {job.job_id for job in wanted}
    artifacts = []
    for upload in uploads:
        if not matches(upload.name, glob):
            continue
        jobs = [candidate.job for candidate in _possible_uploaders(upload, candidates)]
        if len(jobs) == 1 or wanted_ids & {job.job_id for job in jobs}:
            job = jobs[0] if len(jobs) == 1 else _job_of_its_own(upload, jobs)
            artifacts.append(
                Artifact(
                    job=job,
                    name=upload.name,
                    key=upload.artifact_id,
                    path=f"/repos/{job.repo}/actions/artifacts/{upload.artifact_id}/zip",
                    members=members or "*",
                    state="expired" if upload.expired else "ready",
                    size=upload.size,
                    tied=len(jobs) == 1,
                )
            )
    return artifacts


def any_expired_since(uploads: Sequence[Upload]) -> bool:
    """Whether a cached list is out of date."""
    return any(not upload.expired and (upload.expires or float("inf")) < time.time() for upload in uploads)


def _possible_uploaders(upload: Upload, candidates: Sequence[RunJob]) -> Sequence[RunJob]:
    words = _words(upload.name)
    # A short number may be a shard or a size.
    if named := [c for c in candidates if c.job.job_id in words and len(c.job.job_id or "") >= 8]:
        return named
    started = [c for c in candidates if c.job.conclusion != "skipped"]
    running = [c for c in started if c.ran is None or _holds(c.ran, upload.created)] or started
    uploading = [c for c in running if any(_holds(step, upload.created) for step in c.upload_steps)]
    shared = [words & _words(c.job.name or "") for c in running]
    best_named = [c for c, own in zip(running, shared, strict=True) if all(own >= other for other in shared)]
    # Upload steps and names are only hints. If they point to different jobs, all the running jobs remain.
    return [c for c in uploading or running if c in (best_named or running)] or running


def _holds(period: Period, moment: float | None) -> bool:
    return moment is not None and period[0] - _SLACK_S <= moment <= period[1] + _SLACK_S


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def _job_of_its_own(upload: Upload, jobs: Sequence[Job]) -> Job:
    """A job for an artifact of uncertain origin, named after it so that it joins no other job's series."""
    run = jobs[0]
    # Ids, hashes and dates would make a new series of each run.
    steady_name = re.sub(
        r"(?i)[-_.]*(?<![a-z0-9])(?:[0-9a-f]{7,}|\d{4}-\d\d-\d\d)(?![a-z0-9])", "", upload.name
    )
    configs = {job.name and config_of(job.name, job.repo) for job in jobs}
    own = Job(
        job_id=f"artifact-{upload.artifact_id}",
        name=upload.name,
        test_config=configs.pop() if len(configs) == 1 else steady_name,
        url=run.url and re.sub(r"/jobs?/[0-9]+$", "", run.url),
        time=fields.from_epoch(upload.created),
    )
    shared = ("service", "repo", "run_id", "run_time", "commit", "commit_time", "branch")
    return replace(own, **{name: getattr(run, name) for name in shared})
