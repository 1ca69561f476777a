"""What a job's URL, or its log's file name, says about it. Python and Polars both read these patterns."""

import os
import re
from typing import NamedTuple

BUCKET = "https://ossci-raw-job-status.s3.amazonaws.com"
BUCKET_REPO = "pytorch/pytorch"  # whose logs the bucket keeps without a repository in their key

NUMBERED_LOG = r"(?i)(?:^|[/\\])(?P<job_id>[0-9]+)(?:\.(?:log|txt|out|gz|zst|zstd|bz2|xz))*$"

_REPO = r"(?P<repo>[\w.-]+/[\w.-]+)"
_ID = r"(?P<job_id>[0-9]+)"
_UUID = r"(?P<job_id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_END = r"/?(?:[?#].*)?$"


class JobAddress(NamedTuple):
    service: str
    repo: str
    job_id: str


def url_shapes() -> list[tuple[str, str]]:
    """Each service with a pattern that has the groups `job_id` and `repo`. No repo means BUCKET_REPO."""
    buckets = r"https?://ossci-raw-job-status\.s3[\w.-]*\.amazonaws\.com"
    if mirror := os.environ.get("LOGSCAN_LOG_URL"):
        buckets += "|" + re.escape(mirror.rstrip("/"))
    host = r"^https?://[^/\s]+"
    shapes = [
        ("github", rf"^(?:{buckets})/log/(?:{_REPO}/)?{_ID}{_END}"),
        ("github", rf"{host}/{_REPO}/actions/runs/[0-9]+/(?:attempts/[0-9]+/)?job/{_ID}{_END}"),
        ("github", rf"^https?://github\.com/{_REPO}/runs/{_ID}{_END}"),
        ("github", rf"{host}(?:/api/v3)?/repos/{_REPO}/actions/jobs/{_ID}(?:/logs)?{_END}"),
        ("gitlab", rf"{host}/(?P<repo>[\w./-]+?)/-/jobs/{_ID}(?:/raw)?{_END}"),
        ("buildkite", rf"{host}/{_REPO}/builds/[0-9]+\S*?(?:#|jid=|/jobs/){_UUID}"),
    ]
    return [(service, "(?i)" + shape) for service, shape in shapes]


def job_at(url: str) -> JobAddress | None:
    """The job that a raw log URL or a job's page names."""
    for service, shape in url_shapes():
        if found := re.match(shape, url):
            return JobAddress(service, found["repo"] or BUCKET_REPO, found["job_id"])
    return None


def id_in_file_name(name: str) -> str | None:
    """The job id of a log that is named by a number, such as 11101705328.log.gz."""
    found = re.search(NUMBERED_LOG, name)
    return found["job_id"] if found else None
