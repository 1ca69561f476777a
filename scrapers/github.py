"""GitHub Actions: runs, their jobs, and where a job's log is."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from ..errors import IncompleteError
from ..records import Job, config_of
from . import fields
from .cache import Entry
from .client import ServerError
from .service import LATEST, MAX_LIST_PAGES, Attempt, Run, Search, Service

SEARCH_CAP = 1000  # a filtered list stops here
RERUN_WINDOW = timedelta(days=30)  # an older run cannot be run again
_CROSS_CHECK_PAGES = 3
_CLOCK_SLACK_S = 10  # between the order of runs' ids and of their times
_MAX_JOB_PAGES = 100

log = logging.getLogger(__name__)


class _RunRecord(NamedTuple):
    """As cached."""

    created: float
    number: int  # the run's id
    attempt: int
    finished: bool
    proposed: bool
    branch: str | None
    commit: str | None
    repo: str | None


class _JobRecord(NamedTuple):
    """As cached."""

    job_id: str
    attempt: int | None
    name: str
    conclusion: str | None
    started: str | None
    completed: str | None
    runner: str | None
    labels: str | None
    url: str | None


class GitHub(Service):
    def runs(self, search: Search) -> Iterator[Run]:
        pages = self._recent_pages(search)
        seen = set()
        for run in self._with_history(search, pages) if search.exhaustive else chain.from_iterable(pages):
            if run.created < search.since.timestamp():
                return
            if run.number not in seen:  # new runs shift the pages
                seen.add(run.number)
                yield Run(
                    run_id=str(run.number),
                    created=datetime.fromtimestamp(run.created, UTC),
                    branch=run.branch,
                    proposed=run.proposed,
                    attempts=partial(self._attempts, search, run),
                )

    def describe(self, job: Job) -> Job:
        def read(item: Any) -> Job:
            commit, branch = fields.text(item.get("head_sha")), fields.text(item.get("head_branch"))
            run = Job(repo=job.repo, run_id=fields.identifier(item["run_id"]), commit=commit, branch=branch)
            return _as_job(_read_job(item), run)

        return self.client.json(f"/repos/{job.repo}/actions/jobs/{job.job_id}", read)

    def log_path(self, job: Job) -> str:
        return f"/repos/{job.repo}/actions/jobs/{job.job_id}/logs"

    def _entry(self, search: Search, *key: object) -> Entry:
        return Entry(search.cache, urlsplit(self.client.endpoint.url).hostname, search.repo.lower(), *key)

    def _with_history(self, search: Search, pages: Iterable[list[_RunRecord]]) -> Iterator[_RunRecord]:
        """The runs of `pages`, until those remembered from an earlier backfill can take over."""
        entry = self._entry(search, "runs", search.workflow, search.branch)
        since = search.since.timestamp()
        saved = entry.load()
        usable = saved and saved["since"] <= since
        runs: list[_RunRecord] = []
        for page in pages:
            runs += page
            yield from (run for run in page if run.created >= since)
            if page and usable and page[-1].created <= saved["until"]:
                older = [run for run in map(_RunRecord._make, saved["runs"]) if run[:2] < page[-1][:2]]
                runs += older
                since = saved["since"]
                yield from (run for run in older if run.created >= search.since.timestamp())
                break
            if page and page[-1].created < since:
                break
        if runs:
            settled = min(datetime.now(UTC) - RERUN_WINDOW, search.until)
            until = min(settled.timestamp(), runs[0].created)
            if since < until and (not saved or (-since, until) > (-saved["since"], saved["until"])):
                entry.save({"since": since, "until": until, "runs": runs})

    def _recent_pages(self, search: Search) -> Iterator[list[_RunRecord]]:
        """Pages of runs, newest first."""
        pages = self._searched_pages(search)
        first = next(pages, [])
        if search.branch:
            try:
                first = self._cross_checked(search, first)
            except IncompleteError as error:
                log.warning(f"the newest runs may be missing, as the list could not be checked: {error}")
        yield first
        yield from pages

    def _cross_checked(self, search: Search, first: list[_RunRecord]) -> list[_RunRecord]:
        """The index behind `branch=` can lag. Adds the runs that only the plain list shows."""
        newest = first[0].created if first else search.since.timestamp()
        runs = {run.number: run for run in first}
        page: list[_RunRecord] = []
        for number, (page, _) in enumerate(self._list_runs(search, {}), 1):
            missed = {
                run.number: run
                for run in page
                if run.branch == search.branch
                and run.number not in runs
                and run.created <= search.until.timestamp()
            }
            runs |= missed
            if any(run.created <= newest for run in page) or (number >= _CROSS_CHECK_PAGES and not missed):
                break
        # With nothing on the branch, the others tell the caller which branches there are.
        return _newest_first(runs.values() or page)

    def _searched_pages(self, search: Search) -> Iterator[list[_RunRecord]]:
        """Gets past the cap by searching again from the oldest run so far."""
        until = search.until
        while True:
            filters = {"branch": search.branch} if search.branch else {}
            if until != LATEST:
                filters["created"] = f"<={until:%Y-%m-%dT%H:%M:%SZ}"
            listed: list[_RunRecord] = []
            passed_on = total = 0
            for page, count in self._list_runs(search, filters):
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

    def _list_runs(self, search: Search, filters: dict[str, str]) -> Iterator[tuple[list[_RunRecord], int]]:
        # No event or status filter: the job may be scheduled, and may finish long before its run.
        workflow = f"/workflows/{quote(search.workflow, safe='')}" if search.workflow else ""
        return self.client.pages(
            f"/repos/{search.repo}/actions{workflow}/runs",
            {**filters, "per_page": 100, "exclude_pull_requests": "true"},
            lambda data: (
                [_read_run(item, search.repo) for item in fields.items(data["workflow_runs"])],
                _total_in(data),
            ),
            limit=MAX_LIST_PAGES,
        )

    def _attempts(self, search: Search, run: _RunRecord) -> list[Attempt]:
        context = Job(
            # The bucket's keys and the store's need the name in its own case.
            repo=run.repo if run.repo and run.repo.lower() == search.repo.lower() else search.repo,
            run_id=str(run.number),
            run_time=datetime.fromtimestamp(run.created, UTC),
            commit=run.commit,
            branch=run.branch,
        )
        records = _without_copies(self._jobs_of(search, run))
        return [Attempt(record.attempt or 1, _as_job(record, context)) for record in records]

    def _jobs_of(self, search: Search, run: _RunRecord) -> list[_JobRecord]:
        entry = self._entry(search, "jobs", run.number, run.attempt, run.created)
        if (rows := entry.load()) is not None:
            return [_JobRecord._make(row) for row in rows]
        path = f"/repos/{search.repo}/actions/runs/{run.number}/jobs"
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

    def _list_jobs(self, path: str, per_page: int, *, retry_5xx: bool) -> tuple[list[_JobRecord], int]:
        """A run's jobs, and how many GitHub says there are."""
        records: dict[str, _JobRecord] = {}
        total = 0
        for page, count in self.client.pages(
            path,
            {"filter": "all", "per_page": per_page},
            lambda data: ([_read_job(item) for item in fields.items(data["jobs"])], _total_in(data)),
            limit=_MAX_JOB_PAGES,
            retry_5xx=retry_5xx,
        ):
            records |= {record.job_id: record for record in page}
            total = max(total, count)
        return list(records.values()), total


def _total_in(data: Any) -> int:
    return int(data.get("total_count", 0))


def _newest_first(runs: Iterable[_RunRecord]) -> list[_RunRecord]:
    return sorted(runs, key=lambda run: run[:3], reverse=True)


def _is_newest_first(runs: list[_RunRecord]) -> bool:
    return all(a.created >= b.created - _CLOCK_SLACK_S for a, b in pairwise(runs))


def _read_run(item: Any, asked: str) -> _RunRecord:
    repo = fields.text((item.get("repository") or {}).get("full_name"))
    # A deleted fork leaves a null here.
    head = (
        (item["head_repository"] or {}).get("full_name", "") if "head_repository" in item else repo or asked
    )
    return _RunRecord(
        created=fields.time(item["created_at"]).timestamp(),
        number=int(fields.identifier(item["id"])),
        attempt=int(item.get("run_attempt") or 1),
        finished=item.get("status") == "completed",
        proposed=(item.get("event") or "").startswith(("pull_request", "merge_group"))
        or head.lower() != (repo or asked).lower(),
        branch=fields.text(item.get("head_branch")),
        commit=fields.text(item.get("head_sha")),
        repo=repo,
    )


def _read_job(item: Any) -> _JobRecord:
    started = fields.optional_time(item.get("started_at"))
    finished = item["status"] == "completed"
    return _JobRecord(
        job_id=fields.identifier(item["id"]),
        attempt=int(item["run_attempt"]) if item.get("run_attempt") else None,
        name=fields.text(item["name"]) or "",
        conclusion=(fields.text(item.get("conclusion")) or "unknown") if finished else None,
        started=started.isoformat() if started else None,
        completed=fields.text(item.get("completed_at")),
        runner=fields.text(item.get("runner_name")),
        labels=fields.text(",".join(item.get("labels") or ())),
        url=fields.link(item.get("html_url")),
    )


def _without_copies(records: list[_JobRecord]) -> Iterator[_JobRecord]:
    """Running failed jobs again copies the others into the new attempt, with new ids and their old times."""
    originals: dict[tuple[str | None, ...], _JobRecord] = {}
    for record in sorted(records, key=lambda r: (r.attempt or 1, len(r.job_id), r.job_id)):
        original = originals.setdefault((record.name, record.started, record.completed), record)
        if record is original or (record.attempt and record.attempt == original.attempt):
            yield record


def _as_job(record: _JobRecord, run: Job) -> Job:
    return Job(
        job_id=record.job_id,
        service="github",
        repo=run.repo,
        test_config=config_of(record.name),
        url=record.url,
        name=record.name,
        run_id=run.run_id,
        run_time=run.run_time,
        time=fields.optional_time(record.started),
        commit=run.commit,
        branch=run.branch,
        conclusion=record.conclusion,
        runner=record.runner,
        runner_type=record.labels,
    )
