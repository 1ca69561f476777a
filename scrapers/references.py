"""Jobs as people name them: ids, raw log URLs and job pages, alone or in pasted text."""

import hashlib
import logging
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..errors import LogscanError
from ..job_urls import BUCKET, BUCKET_REPO, JobAddress, id_in_file_name, job_at
from ..records import Job
from .endpoints import base_url, origin, url_variable, web_host, without_secrets
from .sources import checked_source

_PUBLIC_HOSTS = {"github": "github.com", "buildkite": "buildkite.com", "gitlab": "gitlab.com"}
_URL = re.compile(r"""https?://[^\s<>"'`|,;()\[\]]+""")
# Among other words, only a long number that is no part of a time, a decimal or a hash is an id.
_LONG_NUMBER = re.compile(r"(?<![\w.:+-])[0-9]{8,20}(?![\w-]|\.[0-9])")
_ID_COLUMN = re.compile(r"job[ _-]?id", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class LinkedLog(Job):
    """A log at a URL of no known service. The URL may be signed, so `url` holds it without its query.

    Unless the URL ends in a job's id, `job_id` is a stand-in until the log's content can name it.
    """

    link: str = field(repr=False)


def job_from_reference(text: str, repo: str | None = None, service: str | None = None) -> Job:
    """`repo` and `service` place a bare id; a URL speaks for itself."""
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,20}", text):
        return _job_with_id(str(int(text)), *checked_source(service, repo))
    shown = without_secrets(text)
    if origin(text) is None:
        raise LogscanError(
            f"{shown!r} is not a job id, a log's URL or a job's page. For a local file, use `logscan import`."
        )
    if address := job_at(text):
        return _job_at_address(address, text)
    path = urlsplit(text).path
    if re.search(r"/actions/runs/[0-9]+/jobs/", path):
        raise LogscanError(
            f"{shown} is an old kind of link, without the job's id. Open it and copy the new URL."
        )
    if re.search(r"/actions/runs/|/-/pipelines/", path) or urlsplit(text).hostname in _PUBLIC_HOSTS.values():
        raise LogscanError(f"{shown} is not one job's page. Open the job and copy its URL, or use --query.")
    number = _LONG_NUMBER.fullmatch(id_in_file_name(path) or "")
    stand_in = f"log-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
    return LinkedLog(job_id=number[0] if number else stand_in, url=shown, link=text)


def is_in_bucket(url: str) -> bool:
    return url.startswith((f"{BUCKET}/log/", f"{base_url('bucket')}/log/"))


def bucket_key(repo: str | None, job_id: str | None) -> str:
    return f"/log/{job_id}" if repo == BUCKET_REPO else f"/log/{repo}/{job_id}"


def _job_with_id(job_id: str, service: str, repo: str) -> Job:
    if service == "buildkite":
        raise LogscanError(
            "Buildkite finds a job only within its build. Give the job's URL instead of an id."
        )
    if service == "gitlab":
        url = f"{base_url(service).removesuffix('/api/v4')}/{repo}/-/jobs/{job_id}"
    elif repo == BUCKET_REPO:
        url = BUCKET + bucket_key(repo, job_id)
    else:
        url = f"https://{web_host(service)}/{repo}/runs/{job_id}"
    return Job(job_id=job_id, service=service, repo=repo, url=url)


def _job_at_address(address: JobAddress, url: str) -> Job:
    service, repo = checked_source(address.service, address.repo)
    shown, host = without_secrets(url), urlsplit(url).hostname or ""
    own_hosts = (_PUBLIC_HOSTS[service], urlsplit(f"//{web_host(service)}").hostname)
    if host.startswith("ossci-raw-job-status."):
        shown = BUCKET + bucket_key(repo, address.job_id)
    elif not is_in_bucket(shown) and re.sub(r"^(api|www)\.", "", host) not in own_hosts:
        # The same id on the configured host would be someone else's job.
        raise LogscanError(f"{shown} is on another {service} host. Set {url_variable(service)} to its API.")
    run = re.search(r"/(?:actions/runs|builds)/([0-9]+)", url)
    return Job(job_id=address.job_id, service=service, repo=repo, url=shown, run_id=run[1] if run else None)


def jobs_in_text(text: str, repo: str | None = None, service: str | None = None) -> list[Job]:
    """The jobs in a list or a pasted table, each once, in their order."""
    jobs: dict[tuple[str | None, ...], Job] = {}
    column = None
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        line = re.sub(r"(^|\s)#(\s.*|\D.*|$)", "", line).strip()
        cells = _cells(line)
        if not jobs and (named := [n for n, cell in enumerate(cells) if _ID_COLUMN.fullmatch(cell)]):
            column = named[0]
            continue
        references = _references(line, cells, column)
        if not references and re.search(r"[0-9]", line):
            log.warning(f"line {number} names no job, and is left out: {without_secrets(line)[:60]}")
        for reference in references:
            try:
                job = job_from_reference(reference, repo, service)
            except LogscanError as error:
                raise LogscanError(f"line {number}: {error}") from None
            jobs.setdefault((job.service, job.repo, job.job_id), job)
    if not jobs:
        raise LogscanError("the list names no job. Give a job id, a log's URL or a job's page on each line.")
    return list(jobs.values())


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "|\t,;" if mark in line), None)
    return [cell.strip(" \"'`*") for cell in line.strip("|").split(separator)]


def _references(line: str, cells: list[str], id_column: int | None) -> list[str]:
    urls = [url.rstrip(".:") for url in _URL.findall(line)]
    if known := [url for url in urls if job_at(url)]:
        return known
    if id_column is not None:
        # A column with an empty cell comes out of pandas as floats.
        numbers = (cell.removesuffix(".0") for cell in cells[id_column : id_column + 1])
        return [number for number in numbers if number.isdecimal()]
    if re.fullmatch(r"https?://\S+", line):
        return [line]
    if mirrored := [url for url in urls if re.search(r"/log/[0-9]{8,20}$", url)]:
        return mirrored
    ids = _LONG_NUMBER.findall(_URL.sub(" ", line))
    if re.fullmatch(r"[0-9\s,;]+", line):
        return ids or re.findall(r"[0-9]+", line)
    return ids[:1]
