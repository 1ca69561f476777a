"""From a query to the finished jobs that it means and their artifacts, on any service."""

import logging
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from ..core.config import Query
from ..core.errors import IncompleteError, LogscanError
from ..core.progress import Progress
from ..core.records import Job
from ..core.times import parse_time
from .artifacts import Artifact
from .client import Client
from .endpoints import Endpoint
from .http_errors import RefusedError
from .service import (
    EARLIEST,
    INDIRECT_EVENTS,
    LATEST,
    PULL_REQUEST_EVENTS,
    Attempt,
    CiApi,
    CiRun,
    RunFilter,
)
from .services import SERVICES, service_named

LISTERS = 16  # GitHub allows 100 requests at once
# Without --since, the search ends after this many runs in a row:
MAX_MISSES = 150  # that lack the job
MAX_SKIPPED = 2000  # of other branches, events and pull requests
_NAMES_SHOWN = 100

_ARTIFACTS_SHOWN = 10

log = logging.getLogger(__name__)


class NoMatchError(LogscanError):
    """The query means no finished job."""

    def __init__(self, message: str, other_names: tuple[str, ...]) -> None:
        super().__init__(message)
        self.other_names = other_names  # of the jobs seen, unless one that matches has yet to finish


@dataclass(frozen=True)
class Listing:
    jobs: list[Job]  # newest first
    incomplete: str | None  # why it stopped, and when to come back
    artifacts: list[Artifact] = field(default_factory=list)


def find_jobs(query: Query, cache: Path, progress: Progress) -> Listing:
    """The jobs that succeeded or failed: a benchmark gate fails exactly when its number is bad."""
    service = service_named(query.service)
    wanted = RunFilter(
        repo=service.checked_repo(query.repo),
        workflow=query.workflow and query.workflow.rpartition("/")[2],
        branch=query.branch or None,
        event=query.event or None,
        since=parse_time(query.since) if query.since else EARLIEST,
        until=parse_time(query.until, end=True) if query.until else LATEST,
        exhaustive=query.last is None,
    )
    if wanted.since > wanted.until:
        raise LogscanError(f"--since {query.since} is after --until {query.until}. Swap them.")
    endpoint = service.endpoint()
    with ThreadPoolExecutor(LISTERS) as pool, closing(Client(endpoint)) as client:
        reader = _RunReader(query, wanted, client, progress)
        try:
            reader.read(service.api(client, cache).runs(wanted), pool)
        except RefusedError as error:
            raise LogscanError(_explain_refusal(error, endpoint, wanted)) from None
        listing = reader.conclude()
        if not query.artifacts:
            return listing
        artifacts, incomplete = _list_artifacts(reader.runs, query.artifacts, pool, progress)
    return replace(listing, artifacts=artifacts, incomplete=listing.incomplete or incomplete)


@dataclass
class _RunReader:
    """Reads runs, newest first, until the query has enough."""

    query: Query
    wanted: RunFilter
    client: Client
    progress: Progress
    runs: list[tuple[CiRun, list[Job]]] = field(default_factory=list)  # each with its matching jobs
    counted: int = 0  # towards `last`
    listed: int = 0
    misses: int = 0
    gave_up: bool = False
    problems: list[str] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)  # by the reason, in words

    @property
    def jobs(self) -> list[Job]:
        return [job for _, jobs in self.runs for job in jobs]

    def read(self, runs: Iterator[CiRun], pool: ThreadPoolExecutor) -> None:
        runs = self._eligible(runs)
        pending: deque[tuple[CiRun, Future[list[Attempt]]]] = deque()
        while self.counted != self.query.last:
            while len(pending) < self._lookahead() and (run := next(runs, None)):
                pending.append((run, pool.submit(run.attempts)))
            if not pending:
                return
            self._take(*pending.popleft())
            self.progress("Listing runs", self.counted, self.query.last)
            if self.misses == MAX_MISSES and not self.query.since:
                self.gave_up = True
                return

    def _lookahead(self) -> int:
        """How many runs to ask about at once: no more than are needed, unless the job is proving rare."""
        limits = [2 * LISTERS]
        if self.query.last is not None:
            limits.append(self.query.last - self.counted + self.misses)
        if self.client.quota is not None:
            # A run can take several pages, and one that is half read when the quota ends is lost.
            limits.append(max(self.client.quota // 4, 1))
        return min(limits)

    def _eligible(self, runs: Iterator[CiRun]) -> Iterator[CiRun]:
        skipped = 0
        try:
            for run in runs:
                if not self.wanted.since <= run.created <= self.wanted.until:
                    continue
                if reason := _why_left_out(run, self.wanted):
                    self.left_out[reason] += 1
                else:
                    skipped = 0
                    yield run
                    continue
                skipped += 1
                if skipped == MAX_SKIPPED and not self.query.since:
                    self.gave_up = True
                    return
        except IncompleteError as error:
            self.problems.append(str(error))

    def _take(self, run: CiRun, answer: Future[list[Attempt]]) -> None:
        try:
            attempts = answer.result()
        except (IncompleteError, RefusedError) as error:
            if isinstance(error, RefusedError) and error.status in (404, 410):
                log.warning(f"run {run.run_id} is left out, since its jobs are gone: {error}")
                self.misses += 1
            else:
                # The run counts towards --last, so that an older run does not quietly stand in for it.
                self.problems.append(str(error))
                self.counted += 1
            return
        self.listed += 1
        by_job: dict[tuple[str, int], list[Attempt]] = defaultdict(list)
        namesakes: Counter[tuple[str, int]] = Counter()
        for attempt in sorted(attempts, key=lambda attempt: attempt.number, reverse=True):
            name = attempt.job.name or ""
            self.names[name] += 1
            if (self.query.job or "") not in name:
                continue
            if attempt.job.conclusion in ("success", "failure"):
                # Jobs of one name in one attempt are shards, even where the service does not number them.
                namesakes[name, attempt.number] += 1
                shard = -namesakes[name, attempt.number] if attempt.shard is None else attempt.shard
                by_job[name, shard].append(attempt)
            else:
                self.left_out[f"matching jobs that are {attempt.job.conclusion or 'unfinished'}"] += 1
        self.misses = 0 if by_job else self.misses + 1
        self._count(run, list(by_job.values()))

    def _count(self, run: CiRun, jobs: list[list[Attempt]]) -> None:
        """A run counts once however many shards it has, and once more each time they all ran again."""
        numbers = [sorted({attempt.number for attempt in job}, reverse=True) for job in jobs]
        rounds = min(map(len, numbers), default=0)
        if self.query.last is not None and rounds > (room := self.query.last - self.counted):
            rounds, numbers = room, [each[:room] for each in numbers]
        self.counted += rounds
        pairs = zip(jobs, numbers, strict=True)
        if taken := [attempt.job for job, kept in pairs for attempt in job if attempt.number in kept]:
            self.runs.append((run, taken))

    def conclude(self) -> Listing:
        incomplete = f"the list of jobs is incomplete: {self.problems[-1]}" if self.problems else None
        if incomplete and "command again" not in incomplete:  # a rate limit says when
            incomplete = f"{incomplete.rstrip('.')}. Run the same command again for the rest."
        if not self.jobs:
            if incomplete is None:
                is_named = any((self.query.job or "") in name for name in self.names)
                raise NoMatchError(self._no_match(), () if is_named else tuple(self.names))
            return Listing([], f"{incomplete}\n{self._no_match()}" if self.names else incomplete)
        log.info(f"The newest run with a matching job is from {self.jobs[0].run_time:%Y-%m-%d %H:%M} UTC.")
        if self.query.last and self.counted < self.query.last and not incomplete:
            further = " Add --since DATE to search further back." if self.gave_up else ""
            log.warning(
                f"only {self.counted:,} of the {self.query.last:,} runs asked for were found.{further}"
            )
        for reason, count in self.left_out.items():
            if "--event" in reason:
                log.info(f"Left out {count:,} {reason}.")
        if len(branches := {job.branch for job in self.jobs}) > 1 and not self.wanted.branch:
            log.warning(f"these jobs ran on {len(branches)} branches. Add --branch to keep to one.")
        return Listing(self.jobs, incomplete)

    def _no_match(self) -> str:
        query = self.query
        limits = {
            "workflow": query.workflow,
            "branch": query.branch,
            "event": query.event,
            "since": query.since,
            "until": query.until,
        }
        scope = "".join(f", {name} {value}" for name, value in limits.items() if value)
        missing = f"no finished job's name holds {query.job!r}" if query.job else "no job has finished"
        lines = [f"{missing} in the {self.listed:,} runs found for {self.wanted.repo}{scope}."]
        if self.left_out:
            reasons = (f"{reason} ({n:,})" for reason, n in self.left_out.most_common(8))
            lines.append(f"Left out: {'; '.join(reasons)}.")
        if self.gave_up:
            lines.append("The search stopped there. Add --since DATE to search further back.")
        if not self.names:
            return "\n".join([*lines, "Check --repo, --workflow, --branch and the dates."])
        nearest = sorted(self.names, key=lambda name: (-_overlap(name, query.job or ""), name))
        lines += ["Give --job a part of one of the names seen:", *(f"  {n}" for n in nearest[:_NAMES_SHOWN])]
        if len(nearest) > _NAMES_SHOWN:
            lines.append(f"  and {len(nearest) - _NAMES_SHOWN:,} more")
        return "\n".join(lines)


def _why_left_out(run: CiRun, wanted: RunFilter) -> str | None:
    asks_for_pull_requests = (wanted.event or "").startswith((*PULL_REQUEST_EVENTS, "merge_request"))
    if wanted.event not in (None, run.event):
        return f"runs of the event {run.event}"
    if run.is_pull_request and not asks_for_pull_requests:
        return "runs of pull requests or forks"
    if run.event in INDIRECT_EVENTS and wanted.event is None:
        return f"runs that may measure a pull request, which --event {run.event} would take"
    if run.branch and wanted.branch not in (None, run.branch):
        return f"runs on the branch {run.branch}"
    return None


def _overlap(name: str, wanted: str) -> int:
    return SequenceMatcher(None, name[:300].lower(), wanted.lower()).find_longest_match().size


def _explain_refusal(error: RefusedError, endpoint: Endpoint, wanted: RunFilter) -> str:
    what = f"workflow {wanted.workflow} of {wanted.repo}" if wanted.workflow else wanted.repo
    if error.status in (401, 403):
        advice = f"To get access, {endpoint.token_advice}."
    else:
        flags = "--repo and --workflow (a file's name)" if wanted.workflow else "--repo"
        advice = f"Check {flags}. If it is private, {endpoint.token_advice}."
    return f"cannot list the runs of {what}: {error}. {advice}"


def find_artifacts(
    jobs: Sequence[Job], glob: str, cache: Path, progress: Progress
) -> tuple[list[Artifact], str | None]:
    """For jobs known only by their addresses. Also returns why the list is incomplete, if it is."""
    apis: dict[str, CiApi] = {}
    runs: dict[tuple[object, ...], CiRun] = {}
    described: dict[tuple[object, ...], list[Job]] = defaultdict(list)
    problem = None
    with ThreadPoolExecutor(4) as pool, ExitStack() as clients:
        for job in jobs:
            if job.service is None:
                log.warning(f"{job.url} is of no known service, so it has no artifacts.")
                continue
            if job.service not in apis:
                client = clients.enter_context(closing(Client(SERVICES[job.service].endpoint())))
                apis[job.service] = SERVICES[job.service].api(client, cache)
            try:
                run = apis[job.service].run_of(job)
                key: tuple[object, ...] = job.service, job.repo, run.run_id
                # Jobs share their run's listing, unless the service gave a run of only one job.
                if key in runs and not runs[key].attempts_of(job):
                    key = *key, job.job_id
                described[key] += runs.setdefault(key, run).attempts_of(job)
            except (IncompleteError, RefusedError) as error:
                problem = f"the artifacts of job {job.job_id} could not be listed: {error}"
        found, incomplete = _list_artifacts(
            [(runs[key], described[key]) for key in runs], glob, pool, progress
        )
    return found, problem or incomplete


def _list_artifacts(
    runs: Sequence[tuple[CiRun, Sequence[Job]]], glob: str, pool: Executor, progress: Progress
) -> tuple[list[Artifact], str | None]:
    """The artifacts of these jobs of these runs, and why the list is incomplete, if it is."""
    found: list[Artifact] = []
    of_other_jobs: list[Artifact] = []
    runs_without: list[tuple[CiRun, Sequence[Job]]] = []
    problem = None
    answers = [pool.submit(run.artifacts, glob, jobs) for run, jobs in runs]
    for done, ((run, jobs), answer) in enumerate(zip(runs, answers, strict=True), 1):
        progress("Listing artifacts", done, len(runs))
        try:
            artifacts = answer.result()
        except (IncompleteError, RefusedError) as error:
            problem = f"the artifacts of run {run.run_id} could not be listed: {error}"
            if isinstance(error, RefusedError) and jobs:
                problem += f". To get access, {SERVICES[jobs[0].service or ''].token_advice}"
            continue
        ids = {job.job_id for job in jobs}
        if wanted := [artifact for artifact in artifacts if artifact.job.job_id in ids or not artifact.tied]:
            found += wanted
        else:
            runs_without.append((run, jobs))
            of_other_jobs += artifacts
    if runs_without:
        other = next(iter(of_other_jobs), None)
        log.warning(
            f"in {len(runs_without):,} of {len(runs):,} runs, such as {runs_without[0][0].run_id}, "
            f"the jobs have no artifact that matches {glob!r}."
            + (
                f" {other.name} is from the job {other.job.name!r}, which was not asked for."
                if other
                else _names_in(*runs_without[0])
            )
        )
    if untied := [artifact for artifact in found if not artifact.tied]:
        log.warning(
            f"could not tell which job uploaded {len(untied):,} of {len(found):,} artifacts, such as "
            f"{untied[0].name} of run {untied[0].job.run_id}. Each is stored as a job of its own. "
            "Put the matrix's values or the job's id in the artifact's name."
        )
    return found, problem and f"{problem.rstrip('.')}. Run the same command again for the rest."


def _names_in(run: CiRun, jobs: Sequence[Job]) -> str:
    try:
        names = list(dict.fromkeys(artifact.name for artifact in run.artifacts("*", jobs)))
    except (IncompleteError, RefusedError):
        return ""
    if not names:
        return " That run has none at all: they may have expired."
    return f" That run has: {', '.join(names[:_ARTIFACTS_SHOWN])}{', …' * (len(names) > _ARTIFACTS_SHOWN)}."
