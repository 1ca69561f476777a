"""GitHub and GitHub Enterprise Server: runs, jobs and artifacts; comments, issues and commits."""

import functools
import logging
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, pairwise
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote, urlsplit

from ...core.errors import IncompleteError
from ...core.records import Job
from .. import fields
from ..artifacts import (
    Artifact,
    Period,
    RunJob,
    Upload,
    any_expired_since,
    read_period,
    read_upload,
    read_upload_steps,
    tie_to_jobs,
)
from ..cache import CacheEntry
from ..endpoints import first_token, is_token
from ..forge import MAX_POST_PAGES, Forge, ForgeCommit, Post, WriteRequest
from ..http_errors import RefusedError, ServerError
from ..service import (
    END,
    HOST,
    INDIRECT_EVENTS,
    JOB_ID,
    LATEST,
    MAX_LIST_PAGES,
    PULL_REQUEST_EVENTS,
    REPO,
    Attempt,
    CiApi,
    CiRun,
    RunFilter,
    Service,
    branch_of_job,
)
from ..shards import PYTORCH_REPO
from .pytorch import ARTIFACT_BUCKET, LOG_BUCKET

ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
SEARCH_CAP = 1000  # a filtered list stops here
RERUN_WINDOW = timedelta(days=30)  # an older run cannot be run again
_CROSS_CHECK_PAGES = 3
_CLOCK_SLACK_S = 10  # between the order of runs' ids and of their times
_MAX_JOB_PAGES = 100

log = logging.getLogger(__name__)


class RunRecord(NamedTuple):
    """The fields of a run that are used and cached. Runs sort by the first three."""

    created: float
    number: int  # the run's id
    attempt: int = 1
    finished: bool = False
    is_pull_request: bool = False
    event: str | None = None
    branch: str | None = None
    commit: str | None = None
    commit_time: float | None = None
    repo: str | None = None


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


class GitHubApi(CiApi):
    def runs(self, wanted: RunFilter) -> Iterator[CiRun]:
        pages, seen = self._recent_pages(wanted), set()
        for run in self._with_cached_runs(wanted, pages) if wanted.exhaustive else chain.from_iterable(pages):
            if run.created < wanted.since.timestamp():
                return
            if run.number not in seen:  # new runs shift the pages
                seen.add(run.number)
                yield self._as_run(run, wanted.repo, wanted.event)

    def run_of(self, job: Job) -> CiRun:
        repo = job.repo or ""
        run_id = job.run_id or self.client.json(self._job_path(job), lambda j: fields.identifier(j["run_id"]))
        return self._as_run(self._run(repo, run_id), repo, None)

    def describe(self, job: Job) -> Job:
        def read(item: Any) -> tuple[JobRecord, RunRecord]:
            branch, commit = fields.text(item.get("head_branch")), fields.text(item.get("head_sha"))
            run = RunRecord(0, int(fields.identifier(item["run_id"])), branch=branch, commit=commit)
            return _read_job(item), run

        repo = job.repo or ""
        record, run = self.client.json(self._job_path(job), read)
        # Only the run tells whether the branch is a pull request's.
        with suppress(RefusedError):
            run = self._run(repo, str(run.number))
        return _as_job(record, run, repo)

    def log_path(self, job: Job) -> str:
        return f"{self._job_path(job)}/logs"

    def _job_path(self, job: Job) -> str:
        return f"/repos/{job.repo}/actions/jobs/{job.job_id}"

    def _run(self, repo: str, run_id: str) -> RunRecord:
        return self.client.json(f"/repos/{repo}/actions/runs/{run_id}", lambda item: _read_run(item, repo))

    def _entry(self, repo: str, *key: object) -> CacheEntry:
        return CacheEntry(self.cache, urlsplit(self.client.endpoint.url).hostname, repo.lower(), *key)

    def _with_cached_runs(self, wanted: RunFilter, pages: Iterable[list[RunRecord]]) -> Iterator[RunRecord]:
        """The runs of `pages` as far back as the cache begins, and then the cached ones."""
        entry = self._entry(wanted.repo, "runs", wanted.workflow, wanted.branch)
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
        # If the branch has no runs, the other runs let the error name the branches that do.
        return _newest_first(runs.values() or page)

    def _searched_pages(self, wanted: RunFilter) -> Iterator[list[RunRecord]]:
        """Gets past the cap by searching again from the oldest run so far."""
        until = wanted.until
        while True:
            filters = {"branch": wanted.branch} if wanted.branch else {}
            if until != LATEST:
                filters["created"] = f"<={until:%Y-%m-%dT%H:%M:%SZ}"
            listed: list[RunRecord] = []
            yielded = total = 0
            for page, count in self._list_runs(wanted, filters):
                listed += page
                total = max(total, count)
                # The order is not documented. Pages that are not newest first are gathered, and sorted.
                waiting = listed[yielded:]
                if page and ((waiting == page and _is_newest_first(page)) or len(waiting) >= SEARCH_CAP):
                    yielded = len(listed)
                    yield _newest_first(waiting)
                if capped := bool(filters) and len(listed) >= SEARCH_CAP:
                    break
            if listed[yielded:]:
                yield _newest_first(listed[yielded:])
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
                [_read_run(item, wanted.repo) for item in fields.items(data["workflow_runs"])],
                _total_in(data),
            ),
            limit=MAX_LIST_PAGES,
        )

    def _as_run(self, run: RunRecord, repo: str, named_event: str | None) -> CiRun:
        @functools.cache
        def jobs() -> list[RunJob]:
            records = _without_copies(self._jobs_of(repo, run))
            return [
                RunJob(_as_job(r, run, repo, named_event), r.attempt or 1, r.ran, r.upload_steps)
                for r in records
            ]

        def artifacts(glob: str, wanted: Sequence[Job]) -> list[Artifact]:
            uploads = self._uploads_of(repo, run)
            found = tie_to_jobs(uploads, jobs(), glob, wanted)
            ids = {job.job_id for job in wanted}
            for one in jobs():
                if one.job.job_id in ids and one.job.repo == PYTORCH_REPO:
                    found += ARTIFACT_BUCKET.artifacts_of(one, glob, uploads)
            return found

        return CiRun(
            run_id=str(run.number),
            created=datetime.fromtimestamp(run.created, UTC),
            branch=run.branch,
            event=run.event,
            is_pull_request=run.is_pull_request,
            attempts=lambda: [Attempt(candidate.attempt, candidate.job) for candidate in jobs()],
            artifacts=artifacts,
        )

    def _uploads_of(self, repo: str, run: RunRecord) -> list[Upload]:
        entry = self._entry(repo, "artifacts", run.number, run.attempt, run.created)
        if (rows := entry.load()) is not None and not any_expired_since(saved := [*map(Upload._make, rows)]):
            return saved
        path = f"/repos/{repo}/actions/runs/{run.number}/artifacts"
        read = fields.each(read_upload, "artifacts")
        pages = self.client.pages(path, {"per_page": 100}, read, limit=_MAX_JOB_PAGES)
        uploads = list(dict.fromkeys(chain.from_iterable(pages)))
        if run.finished:
            entry.save(uploads)
        return uploads

    def _jobs_of(self, repo: str, run: RunRecord) -> list[JobRecord]:
        entry = self._entry(repo, "jobs", run.number, run.attempt, run.created)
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
            lambda data: ([_read_job(item) for item in fields.items(data["jobs"])], _total_in(data)),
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


def _read_run(item: Any, asked: str) -> RunRecord:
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


def _read_job(item: Any) -> JobRecord:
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


def _without_copies(records: list[JobRecord]) -> Iterator[JobRecord]:
    """Running failed jobs again copies the others into the new attempt, with new ids and their old times."""
    originals: dict[tuple[str | None, ...], JobRecord] = {}
    for record in sorted(records, key=lambda r: (r.attempt or 1, len(r.job_id), r.job_id)):
        original = originals.setdefault((record.name, record.started, record.completed), record)
        if record is original or (record.attempt and record.attempt == original.attempt):
            yield record


def _as_job(record: JobRecord, run: RunRecord, asked: str, named_event: str | None = None) -> Job:
    """A run of an indirect event counts as a pull request's, unless the query named that event."""
    maybe_pull_request = run.event in INDIRECT_EVENTS and run.event != named_event
    return Job(
        job_id=record.job_id,
        service="github",
        # The bucket's keys and the store's need the name in its own case.
        repo=run.repo if run.repo and run.repo.lower() == asked.lower() else asked,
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


class GitHubForge(Forge):
    write_advice = "set GH_TOKEN to a token with `issues: write` and `pull-requests: write`"
    pull_request_page = "pull"

    def token_owner(self) -> str:
        try:
            return self.client.json("/user", lambda user: str(user["login"]))
        except RefusedError as error:
            if error.status == 401:
                raise
            return self._workflow_account(error)

    def _workflow_account(self, refusal: RefusedError) -> str:
        """A workflow's token may not ask who it is."""
        return "github-actions[bot]"

    def comments(self, pull_request: int) -> list[Post]:
        return list(self._posts(f"/repos/{self.repo}/issues/{pull_request}/comments", {}, read_post))

    def comment_request(self, pull_request: int, existing: Post | None, body: str) -> WriteRequest:
        issues, message = f"/repos/{self.repo}/issues", {"body": body}
        if existing:
            return WriteRequest("PATCH", f"{issues}/comments/{existing.number}", message, read_post)
        return WriteRequest("POST", f"{issues}/{pull_request}/comments", message, read_post)

    def own_issues(self) -> list[Post]:
        # Oldest first, so that a new issue does not shift the pages.
        params = {"creator": self.author, "state": "all", "sort": "created", "direction": "asc"}
        return list(filter(self.is_ours, self._posts(f"/repos/{self.repo}/issues", params, read_post)))

    def issue(self, number: int) -> Post:
        return self.client.json(f"/repos/{self.repo}/issues/{number}", read_post)

    def issue_request(self, number: int | None, title: str, body: str, *, close: bool) -> WriteRequest:
        message = {"title": title, "body": body} | ({"state": "closed"} if close else {})
        if number is None:
            return WriteRequest("POST", f"/repos/{self.repo}/issues", message, read_post)
        return WriteRequest("PATCH", f"/repos/{self.repo}/issues/{number}", message, read_post)

    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        found: list[ForgeCommit] = []
        path, total = f"/repos/{self.repo}/compare/{base}...{head}", 0
        for page, count in self.client.pages(path, {"per_page": 100}, read_comparison, limit=MAX_POST_PAGES):
            found += page
            total = count
            if len(found) >= limit:
                break
        return found, total

    def merged_by(self, commit: str) -> int | None:
        def read(pulls: Any) -> int | None:
            return next((int(pull["number"]) for pull in fields.items(pulls) if pull.get("merged_at")), None)

        return self.client.json(f"/repos/{self.repo}/commits/{commit}/pulls", read)

    def quiet_link(self, pull_request: int) -> str | None:
        is_public = self.url.lower().startswith("https://github.com/")
        return f"https://redirect.github.com/{self.repo}/pull/{pull_request}" if is_public else None


def read_post(item: Any) -> Post:
    return Post(
        number=int(item.get("number") or item["id"]),
        author=fields.text((item.get("user") or {}).get("login")) or "",
        # A list of issues holds pull requests too. With no body, they have no marker.
        body="" if item.get("pull_request") else fields.text(item.get("body")) or "",
        url=fields.link(item.get("html_url")),
        title=fields.text(item.get("title")) or "",
        is_open=item.get("state") != "closed",
    )


def read_comparison(data: Any) -> tuple[list[ForgeCommit], int]:
    commits = [
        ForgeCommit(
            sha=fields.identifier(item["sha"]),
            message=fields.text(item["commit"].get("message")) or "",
            author=fields.text((item["commit"].get("author") or {}).get("name")),
            url=fields.link(item.get("html_url")),
        )
        for item in fields.items(data["commits"] or [])
    ]
    return commits, int(data.get("total_commits", len(commits)))


class GitHub(Service):
    name, title = "github", "GitHub"
    api, forge = GitHubApi, GitHubForge
    public_host = "github.com"
    url_variable = "GITHUB_API_URL"
    default_url = "https://api.github.com"
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    token_variables = ("GH_TOKEN", "GITHUB_TOKEN")
    token_advice = "set GH_TOKEN to a valid token, or run `gh auth login`"
    server_seconds_per_minute = 90
    has_workflows = True
    artifacts_need_token = True

    def token(self) -> str | None:
        """An Enterprise server's own variables come first, as in `gh`, and go to no other server."""
        host = urlsplit(self.web_url()).netloc.lower()
        enterprise = host != self.public_host and not host.endswith(".ghe.com")
        variables = (*(ENTERPRISE_TOKENS if enterprise else ()), *self.token_variables)
        return first_token(*variables) or _token_from_gh(host)

    def web_url(self) -> str:
        return super().web_url().removesuffix("/api/v3")

    def checked_repo(self, repo: str | None) -> str:
        return PYTORCH_REPO if repo is None or repo.lower() == PYTORCH_REPO else super().checked_repo(repo)

    def job_url_patterns(self) -> list[str]:
        return [
            LOG_BUCKET.log_url_pattern(),
            rf"{HOST}/{REPO}/actions/runs/[0-9]+/(?:attempts/[0-9]+/)?job/{JOB_ID}{END}",
            rf"^https?://github\.com/{REPO}/runs/{JOB_ID}{END}",
            rf"{HOST}(?:/api/v3)?/repos/{REPO}/actions/jobs/{JOB_ID}(?:/logs)?{END}",
            # A check run's id is its job's id.
            rf"{HOST}/{REPO}/(?:pull|commit)/\w+/checks/?\?(?:[^#\s]*&)?check_run_id={JOB_ID}(?:[&#].*)?$",
            rf"{HOST}/{REPO}/commit/[0-9a-f]+/checks/{JOB_ID}(?:/logs(?:/[0-9]+)?)?{END}",
        ]

    def job_url(self, repo: str, job_id: str) -> str:
        if repo == PYTORCH_REPO:
            return LOG_BUCKET.default_url + LOG_BUCKET.log_path(repo, job_id)
        return f"{self.web_url()}/{repo}/runs/{job_id}"


def _token_from_gh(host: str) -> str | None:
    command = ["gh", "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    token = done.stdout.decode(errors="replace").strip()
    return token if is_token(token) else None
