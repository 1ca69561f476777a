"""What a job's URL, or its log's file name, says about it. Python and Polars both read these patterns."""

import re
from typing import NamedTuple

import polars as pl

from ..shards import PYTORCH_REPO
from . import SERVICES

NUMBERED_LOG = r"(?i)(?:^|[/\\])(?P<job_id>[0-9]+)(?:\.(?:log|txt|out|gz|zst|zstd|bz2|xz))*$"


class JobAddress(NamedTuple):
    service: str
    repo: str
    job_id: str


def url_patterns() -> list[tuple[str, str]]:
    """Each service with a pattern that has the groups `job_id` and `repo`."""
    return [(name, f"(?i){pattern}") for name, s in SERVICES.items() for pattern in s.job_url_patterns()]


def job_at(url: str) -> JobAddress | None:
    """The job that a raw log URL or a job's page names."""
    for service, pattern in url_patterns():
        if found := re.match(pattern, url):
            repo = (found["repo"] or PYTORCH_REPO).replace(SERVICES[service].repo_separator_in_urls, "/", 1)
            return JobAddress(service, repo, found["job_id"])
    return None


def repo_column(service: str) -> pl.Expr:
    """The repository, from a column that holds the `repo` group of one of this service's patterns."""
    repo = pl.col("repo").fill_null(PYTORCH_REPO)
    return repo.str.replace(SERVICES[service].repo_separator_in_urls, "/", literal=True)


def id_in_file_name(name: str) -> str | None:
    """The job id of a log that is named by a number, such as 11101705328.log.gz."""
    found = re.search(NUMBERED_LOG, name)
    return found["job_id"] if found else None
