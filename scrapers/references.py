"""Jobs as people name them: ids, raw log URLs and job pages, alone or in pasted text."""

import csv
import hashlib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from ..core.errors import LogscanError
from ..core.records import Job
from .services import SERVICES, service_named
from .services.job_urls import JobAddress, id_in_file_name, job_at
from .services.pytorch import LOG_BUCKET
from .urls import origin, without_secrets

_URL = re.compile(r"""https?://[^\s<>"'`|,;()\[\]]+""")
# Among other words, only a long number that is no part of a time, a decimal or a hash is an id.
_LONG_NUMBER = re.compile(r"(?<![\w.:+-])[0-9]{8,20}(?![\w-]|\.[0-9])")
_ID_COLUMN = re.compile(r"job[ _-]?id", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class LinkedLog(Job):
    """A log at a URL of no known service. The URL may be signed, so `url` holds it without its query.

    Unless the URL ends in a job's id, `job_id` is temporary: the stored job is named after its content.
    """

    link: str = field(repr=False)


def job_from_reference(text: str, repo: str | None = None, service: str | None = None) -> Job:
    """`repo` and `service` are used only for a bare id."""
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,20}", text):
        return _job_with_id(str(int(text)), repo, service)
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
            f"{shown} is a link without the job's id. On GitHub, open it and copy the new URL; "
            "on Gitea, fetch by query."
        )
    is_public = any(urlsplit(text).hostname == known.public_host for known in SERVICES.values())
    if is_public or re.search(r"/actions/runs/|/-/pipelines/", path):
        raise LogscanError(f"{shown} is not one job's page. Open the job and copy its URL, or use --query.")
    number = _LONG_NUMBER.fullmatch(id_in_file_name(path) or "")
    stand_in = f"log-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
    return LinkedLog(job_id=number[0] if number else stand_in, url=shown, link=text)


def may_have_run_again(job: Job) -> bool:
    """Whether a stored log with this id may be an earlier attempt's, which only the service can tell."""
    return job.service is not None and SERVICES[job.service].reuses_job_ids and job.conclusion is None


def _job_with_id(job_id: str, repo: str | None, service_name: str | None) -> Job:
    service = service_named(service_name)
    repo = service.checked_repo(repo)
    return Job(job_id=job_id, service=service.name, repo=repo, url=service.job_url(repo, job_id))


def _job_at_address(address: JobAddress, url: str) -> Job:
    service = SERVICES[address.service]
    repo = service.checked_repo(address.repo)
    shown, host = without_secrets(url), urlsplit(url).hostname or ""
    if host.startswith("ossci-raw-job-status."):
        shown = LOG_BUCKET.default_url + LOG_BUCKET.log_path(repo, address.job_id)
    elif not LOG_BUCKET.holds(shown) and not service.is_own_host(host):
        # The same id on the configured host would be someone else's job.
        raise LogscanError(
            f"{shown} is on another {service.name} host. Set {service.url_variable} to its API."
        )
    elif job_at(shown) is None and (parameter := re.search(rf"\w+={address.job_id}", url)):
        shown = f"{shown.partition('#')[0]}?{parameter[0]}"  # the only part of the query that is kept
    run = re.search(r"/(?:actions/runs|builds)/([0-9]+)", url)
    run_id = run[1] if run else None
    return Job(job_id=address.job_id, service=service.name, repo=repo, url=shown, run_id=run_id)


def jobs_in_text(text: str, repo: str | None = None, service: str | None = None) -> list[Job]:
    """The jobs in a list or a pasted table, each once, in their order."""
    jobs: dict[tuple[str | None, ...], Job] = {}
    header = None
    lines = enumerate(re.split(r"\r\n?|\n", text.lstrip("\ufeff")), 1)
    for number, line in lines:
        if header:
            line = _whole_row(line, header.separator, (following for _, following in lines))
        elif not jobs and (header := _header_in(_without_comment(line))):
            continue
        id_cell = header and "".join(_cells(line, header.separator)[header.column :][:1])
        line = _without_comment(line)
        references = _references(line, _without_comment(id_cell) if id_cell else id_cell) if line else []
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


class _IdColumn(NamedTuple):
    separator: str | None  # None is any white space
    column: int


def _without_comment(line: str) -> str:
    return re.sub(r"(^|\s)#(\s.*|\D.*|$)", "", line).strip()


def _header_in(line: str) -> _IdColumn | None:
    """The header's separator holds for every row, whatever other marks their cells have."""
    for separator in [*(mark for mark in "|\t,;" if mark in line), None]:
        for column, cell in enumerate(_cells(line, separator)):
            if _ID_COLUMN.fullmatch(cell):
                return _IdColumn(separator, column)
    return None


def _whole_row(line: str, separator: str | None, following: Iterator[str]) -> str:
    """A quoted cell may go on for several lines."""
    if separator in ("\t", ",", ";"):
        open_cell = re.compile(rf'(?:(?:"(?:[^"]|"")*+"|(?!"))[^{separator}]*+{separator})*+"(?:[^"]|"")*+')
        while open_cell.fullmatch(line):
            if (more := next(following, None)) is None:
                raise LogscanError("a quoted cell is never closed, so the rows after it cannot be read.")
            line += f" {more}"
    return line


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None or separator == "|":
        cells = line.strip().strip("|").split(separator)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator), [])
        except csv.Error:  # a cell too long for the csv module
            cells = line.split(separator)
    return [cell.strip(" \t\"'`*") for cell in cells]


def _references(line: str, id_cell: str | None) -> list[str]:
    urls = [url.rstrip(".:") for url in _URL.findall(line)]
    if known := [url for url in urls if job_at(url)]:
        return known
    if id_cell is not None:
        # A column with an empty cell comes out of pandas as floats.
        number = id_cell.removesuffix(".0")
        return [number] if number.isdecimal() else []
    if re.fullmatch(r"https?://\S+", line):
        return [line]
    if mirrored := [url for url in urls if re.search(r"/log/[0-9]{8,20}$", url)]:
        return mirrored
    ids = _LONG_NUMBER.findall(_URL.sub(" ", line))
    if re.fullmatch(r"[0-9\s,;]+", line):
        return ids or re.findall(r"[0-9]+", line)
    return ids[:1]
