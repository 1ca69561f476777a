"""GitHub Actions: runs, their jobs and artifacts, and where a job's log is."""

import functools
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from ..core.errors import IncompleteError
from ..core.records import Job
from . import fields
from .artifacts import Artifact
from .cache import CacheEntry
from .ci_api import LATEST, MAX_LIST_PAGES, Attempt, CiApi, CiRun, RunFilter
from .github_records import (
    JobRecord,
    RunRecord,
    as_job,
    read_job,
    read_run,
    run_as_job_states_it,
    without_copies,
)
from .http_errors import RefusedError, ServerError
from .run_artifacts import RunJob, Upload, any_expired_since, read_upload, tie_to_jobs

SEARCH_CAP = 1000  # a filtered list stops here
RERUN_WINDOW = timedelta(days=30)  # an older run cannot be run again
_CROSS_CHECK_PAGES = 3
_CLOCK_SLACK_S = 10  # between the order of runs' ids and of their times
_MAX_JOB_PAGES = 100

log = logging.getLogger(__name__)


class GitHubApi(CiApi):
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        pages = self._recent_pages(wanted)
        seen = set()
        for run in self._with_history(wanted, pages) if wanted.exhaustive else chain.from_iterable(pages):
            if run.created < wanted.since.timestamp():
                return
            if run.number not in seen:  # new runs shift the pages
                seen.add(run.number)
                yield self._as_run(run, wanted.repo, wanted.cache, wanted.event)

    def run_of(self, job: Job, cache: Path) -> CiRun:
        repo = job.repo or ""
        run_id = job.run_id or self.client.json(self._job_path(job), lambda j: fields.identifier(j["run_id"]))
        return self._as_run(self._run(repo, run_id), repo, cache, None)

    def describe(self, job: Job) -> Job:
        def read(item: Any) -> tuple[JobRecord, RunRecord]:
            return read_job(item), run_as_job_states_it(item)

        repo = job.repo or ""
        record, run = self.client.json(self._job_path(job), read)
        # Only the run tells whether the branch is a pull request's.
        with suppress(RefusedError):
            run = self._run(repo, str(run.number))
        return as_job(record, run, repo)

    def log_path(self, job: Job) -> str:
        return f"{self._job_path(job)}/logs"

    def _job_path(self, job: Job) -> str:
        return f"/repos/{job.repo}/actions/jobs/{job.job_id}"

    def _run(self, repo: str, run_id: str) -> RunRecord:
        return self.client.json(f"/repos/{repo}/actions/runs/{run_id}", lambda item: read_run(item, repo))

    def _entry(self, cache: Path, repo: str, *key: object) -> CacheEntry:
        return CacheEntry(cache, urlsplit(self.client.endpoint.url).hostname, repo.lower(), *key)

    def _with_history(self, wanted: RunFilter, pages: Iterable[list[RunRecord]]) -> Iterator[RunRecord]:
        """The runs of `pages`, until those remembered from an earlier backfill can take over."""
        entry = self._entry(wanted.cache, wanted.repo, "runs", wanted.workflow, wanted.branch)
        since = wanted.since.timestamp()
        saved = entry.load()
        usable = saved and saved["since"] <= since
        runs: list[RunRecord] = []
        for page in pages:
            runs += page
            yield from (run for run in page if run.created >= since)
            if page and usable and page[-1].created <= saved["until"]:
                older = [run for run in map(RunRecord._make, saved["runs"]) if run[:2] < page[-1][:2]]
                runs += older
                since = saved["since"]
                yield from (run for run in older if run.created >= wanted.since.timestamp())
                break
            if page and page[-1].created < since:
                break
        if runs:
            settled = min(datetime.now(UTC) - RERUN_WINDOW, wanted.until)
            until = min(settled.timestamp(), runs[0].created)
            if since < until and (not saved or (-since, until) > (-saved["since"], saved["until"])):
                entry.save({"since": since, "until": until, "runs": runs})

    def _recent_pages(self, wanted: RunFilter) -> Iterator[list[RunRecord]]:
        """Pages of runs, newest first."""
        pages = self._searched_pages(wanted)
        first = next(pages, [])
        if wanted.branch:
            try:
                first = self._cross_checked(wanted, first)
            except IncompleteError as error:
                log.warning(f"the newest runs may be missing, as the list could not be checked: {error}")
        yield first
        yield from pages

    def _cross_checked(self, wanted: RunFilter, first: list[RunRecord]) -> list[RunRecord]:
        """The index behind `branch=` can lag. Adds the runs that only the plain list shows."""
        newest = first[0].created if first else wanted.since.timestamp()
        runs = {run.number: run for run in first}
        page: list[RunRecord] = []
        for number, (page, _) in enumerate(self._list_runs(wanted, {}), 1):
            missed = {
                run.number: run
                for run in page
                if run.branch == wanted.branch
                and run.number not in runs
                and run.created <= wanted.until.timestamp()
            }
            runs |= missed
            if any(run.created <= newest for run in page) or (number >= _CROSS_CHECK_PAGES and not missed):
                break
        # With nothing on the branch, the others tell the caller which branches there are.
        return _newest_first(runs.values() or page)

    def _searched_pages(self, wanted: RunFilter) -> Iterator[list[RunRecord]]:
        """Gets past the cap by searching again from the oldest run so far."""
        until = wanted.until
        while True:
            filters = {"branch": wanted.branch} if wanted.branch else {}
            if until != LATEST:
                filters["created"] = f"<={until:%Y-%m-%dT%H:%M:%SZ}"
            listed: list[RunRecord] = []
            passed_on = total = 0
            for page, count in self._list_runs(wanted, filters):
                listed += page
                total = max(total, count)
                # The order is not documented. Pages that are not newest first are gathered, and sorted.
                waiting = listed[passed_on:]
                if page and ((waiting == page and _is_newest_first(page)) or len(waiting) >= SEARCH_CAP):
                    passed_on = len(listed)
                    yield _newest_first(waiting)
                if capped := bool(filters) and len(listed) >= SEARCH_CAP:
                    break
            if listed[passed_on:]:
                yield _newest_first(listed[passed_on:])
            if not listed or (total <= len(listed) and not capped):
                return
            oldest = datetime.fromtimestamp(min(run.created for run in listed), UTC)
            if oldest >= until:
                if not capped:
                    return
                raise IncompleteError(f"GitHub lists no runs before {oldest:%Y-%m-%d %H:%M:%S} UTC")
            until = oldest

    def _list_runs(self, wanted: RunFilter, filters: dict[str, str]) -> Iterator[tuple[list[RunRecord], int]]:
        # No event or status filter: the job may be scheduled, and may finish long before its run.
        workflow = f"/workflows/{quote(wanted.workflow, safe='')}" if wanted.workflow else ""
        return self.client.pages(
            f"/repos/{wanted.repo}/actions{workflow}/runs",
            {**filters, "per_page": 100, "exclude_pull_requests": "true"},
            lambda data: (
                [read_run(item, wanted.repo) for item in fields.items(data["workflow_runs"])],
                _total_in(data),
            ),
            limit=MAX_LIST_PAGES,
        )

    def _as_run(self, run: RunRecord, repo: str, cache: Path, named_event: str | None) -> CiRun:
        key = run.number, run.attempt, run.created

        @functools.cache
        def jobs() -> list[RunJob]:
            records = without_copies(self._jobs_of(repo, run, self._entry(cache, repo, "jobs", *key)))
            return [
                RunJob(as_job(r, run, repo, named_event), r.attempt or 1, r.ran, r.upload_steps)
                for r in records
            ]

        def artifacts(glob: str, wanted: Sequence[Job]) -> list[Artifact]:
            uploads = self._uploads_of(repo, run, self._entry(cache, repo, "artifacts", *key))
            return tie_to_jobs(uploads, jobs(), glob, wanted)

        return CiRun(
            run_id=str(run.number),
            created=datetime.fromtimestamp(run.created, UTC),
            branch=run.branch,
            event=run.event,
            is_pull_request=run.is_pull_request,
            attempts=lambda: [Attempt(candidate.attempt, candidate.job) for candidate in jobs()],
            artifacts=artifacts,
        )

    def _uploads_of(self, repo: str, run: RunRecord, entry: CacheEntry) -> list[Upload]:
        if (rows := entry.load()) is not None and not any_expired_since(saved := [*map(Upload._make, rows)]):
            return saved
        pages = self.client.pages(
            f"/repos/{repo}/actions/runs/{run.number}/artifacts",
            {"per_page": 100},
            lambda data: [read_upload(item) for item in fields.items(data["artifacts"])],
            limit=_MAX_JOB_PAGES,
        )
        uploads = list(dict.fromkeys(chain.from_iterable(pages)))
        if run.finished:
            entry.save(uploads)
        return uploads

    def _jobs_of(self, repo: str, run: RunRecord, entry: CacheEntry) -> list[JobRecord]:
        if (rows := entry.load()) is not None:
            return [JobRecord._make(row) for row in rows]
        path = f"/repos/{repo}/actions/runs/{run.number}/jobs"
        try:
            records, total = self._list_jobs(path, 50, retry_5xx=False)
        except ServerError:
            # A big run's pages time out inside GitHub on every try; smaller pages do not.
            records, total = self._list_jobs(path, 30, retry_5xx=True)
        if run.finished and len(records) < total:
            log.warning(
                f"GitHub listed only {len(records):,} of the {total:,} jobs of run {run.number}, "
                "so one may be missing. The next fetch asks again."
            )
        elif run.finished and all(record.conclusion for record in records):
            entry.save(records)
        return records

    def _list_jobs(self, path: str, per_page: int, *, retry_5xx: bool) -> tuple[list[JobRecord], int]:
        """A run's jobs, and how many GitHub says there are."""
        records: dict[str, JobRecord] = {}
        total = 0
        for page, count in self.client.pages(
            path,
            {"filter": "all", "per_page": per_page},
            lambda data: ([read_job(item) for item in fields.items(data["jobs"])], _total_in(data)),
            limit=_MAX_JOB_PAGES,
            retry_5xx=retry_5xx,
        ):
            records |= {record.job_id: record for record in page}
            total = max(total, count)
        return list(records.values()), total


def _total_in(data: Any) -> int:
    return int(data.get("total_count", 0))


def _newest_first(runs: Iterable[RunRecord]) -> list[RunRecord]:
    return sorted(runs, key=lambda run: run[:3], reverse=True)


def _is_newest_first(runs: list[RunRecord]) -> bool:
    return all(a.created >= b.created - _CLOCK_SLACK_S for a, b in pairwise(runs))
