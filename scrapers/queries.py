"""From a query to the finished jobs that it means, on any service."""

import logging
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from ..config import Config, Query
from ..errors import IncompleteError, LogscanError
from ..records import Job, Progress
from ..times import parse_time
from .client import Client, RefusedError
from .endpoints import Endpoint, endpoint_of
from .service import EARLIEST, LATEST, Attempt, Run, Search
from .sources import SERVICES, checked_source

# PyTorch's Inductor smoke test. Its runner, its name's prefix and its model have all changed before.
PRESET = Query(
    service="github",
    repo="pytorch/pytorch",
    workflow="inductor-periodic.yml",
    branch="main",
    job="(inductor_torchbench_smoketest_perf,",
    last=65,
)
LISTERS = 16  # GitHub allows 100 requests at once
# Without --since, the search ends after this many runs in a row without the job, or of other code.
MAX_MISSES = 150
MAX_SKIPPED = 2000
_NAMES_SHOWN = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    jobs: list[Job]  # newest first
    incomplete: str | None  # why it stopped, and when to come back


def resolve_query(name: str | None, config: Config, overrides: Query) -> Query:
    """A named query or "last-N", refined by flags. The preset applies to its own repository only."""
    if name is None:
        query = Query()
    elif name in config.queries:
        query = config.queries[name]
    elif last := re.fullmatch(r"last-([0-9]{1,9})", name):
        query = Query(last=int(last[1]))
    else:
        named = ", ".join(config.queries) or "none"
        raise LogscanError(
            f"unknown query {name!r}. Use last-N, or a query in logscan.toml (it has {named})."
        )
    stands_alone = name in config.queries and query.repo is not None
    query = _refined(query, overrides)
    service, repo = checked_source(query.service, query.repo)
    if (service, repo) == (PRESET.service, PRESET.repo) and not stands_alone:
        query = _refined(replace(PRESET, last=None), query)
    if query.workflow and service != "github":
        raise LogscanError(f"--workflow names a GitHub workflow; {service} has none. Use --job.")
    if query.last is not None and query.last < 1:
        raise LogscanError("a query needs at least one run. Try last-65.")
    return replace(
        query, service=service, repo=repo, last=query.last or (None if query.since else PRESET.last)
    )


def _refined(query: Query, overrides: Query) -> Query:
    return replace(query, **{name: value for name, value in asdict(overrides).items() if value is not None})


def find_jobs(query: Query, cache: Path, progress: Progress) -> Listing:
    """The jobs that succeeded or failed: a benchmark gate fails exactly when its number is bad."""
    service, repo = checked_source(query.service, query.repo)
    search = Search(
        repo=repo,
        workflow=query.workflow and query.workflow.rpartition("/")[2],
        branch=query.branch or None,
        since=parse_time(query.since) if query.since else EARLIEST,
        until=parse_time(query.until, end=True) if query.until else LATEST,
        exhaustive=query.last is None,
        cache=cache,
    )
    if search.since > search.until:
        raise LogscanError(f"--since {query.since} is after --until {query.until}. Swap them.")
    endpoint = endpoint_of(service)
    with ThreadPoolExecutor(LISTERS) as pool, closing(Client(endpoint)) as client:
        scan = _Scan(query, search, client, progress)
        try:
            scan.read(SERVICES[service](client).runs(search), pool)
        except RefusedError as error:
            raise LogscanError(_explain_refusal(error, endpoint, search)) from None
    return scan.conclude()


@dataclass
class _Scan:
    """Reads runs, newest first, until the query has enough."""

    query: Query
    search: Search
    client: Client
    progress: Progress
    jobs: list[Job] = field(default_factory=list)
    counted: int = 0  # towards `last`
    listed: int = 0
    misses: int = 0
    gave_up: bool = False
    problems: list[str] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)  # by the reason, in words

    def read(self, runs: Iterator[Run], pool: ThreadPoolExecutor) -> None:
        runs = self._eligible(runs)
        pending: deque[tuple[Run, Future[list[Attempt]]]] = deque()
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

    def _eligible(self, runs: Iterator[Run]) -> Iterator[Run]:
        skipped = 0
        try:
            for run in runs:
                if not self.search.since <= run.created <= self.search.until:
                    continue
                if run.proposed:
                    self.passed_over["runs of pull requests or forks"] += 1
                elif self.search.branch not in (None, run.branch) and run.branch:
                    self.passed_over[f"runs on the branch {run.branch}"] += 1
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

    def _take(self, run: Run, answer: Future[list[Attempt]]) -> None:
        try:
            attempts = answer.result()
        except (IncompleteError, RefusedError) as error:
            if isinstance(error, RefusedError) and error.status in (404, 410):
                log.warning(f"run {run.run_id} is left out, since its jobs are gone: {error}")
                self.misses += 1
            else:
                # The run keeps its place, so that an older one does not quietly take it.
                self.problems.append(str(error))
                self.counted += 1
            return
        self.listed += 1
        by_name: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in sorted(attempts, key=lambda attempt: attempt.number, reverse=True):
            name = attempt.job.name or ""
            self.names[name] += 1
            if (self.query.job or "") not in name:
                continue
            if attempt.job.conclusion in ("success", "failure"):
                by_name[name].append(attempt)
            else:
                self.passed_over[f"matching jobs that are {attempt.job.conclusion or 'unfinished'}"] += 1
        self.misses = 0 if by_name else self.misses + 1
        self._count(list(by_name.values()))

    def _count(self, jobs: list[list[Attempt]]) -> None:
        """A run counts once however many shards it has, and once more each time they all ran again."""
        numbers = [sorted({attempt.number for attempt in job}, reverse=True) for job in jobs]
        rounds = min(map(len, numbers), default=0)
        if self.query.last is not None and rounds > (room := self.query.last - self.counted):
            rounds, numbers = room, [each[:room] for each in numbers]
        self.counted += rounds
        self.jobs += (a.job for job, kept in zip(jobs, numbers, strict=True) for a in job if a.number in kept)

    def conclude(self) -> Listing:
        incomplete = f"the list of jobs is incomplete: {self.problems[-1]}" if self.problems else None
        if incomplete and "command again" not in incomplete:  # a rate limit says when
            incomplete = f"{incomplete.rstrip('.')}. Run the same command again for the rest."
        if not self.jobs:
            if incomplete is None:
                raise LogscanError(self._no_match())
            return Listing([], f"{incomplete}\n{self._no_match()}" if self.names else incomplete)
        log.info(f"The newest run with a matching job is from {self.jobs[0].run_time:%Y-%m-%d %H:%M} UTC.")
        if self.query.last and self.counted < self.query.last and not incomplete:
            further = " Add --since DATE to search further back." if self.gave_up else ""
            log.warning(
                f"only {self.counted:,} of the {self.query.last:,} runs asked for were found.{further}"
            )
        if len(branches := {job.branch for job in self.jobs}) > 1 and not self.search.branch:
            log.warning(f"these jobs ran on {len(branches)} branches. Add --branch to keep to one.")
        return Listing(self.jobs, incomplete)

    def _no_match(self) -> str:
        query = self.query
        limits = {
            "workflow": query.workflow,
            "branch": query.branch,
            "since": query.since,
            "until": query.until,
        }
        scope = "".join(f", {name} {value}" for name, value in limits.items() if value)
        wanted = f"no finished job's name holds {query.job!r}" if query.job else "no job has finished"
        lines = [f"{wanted} in the {self.listed:,} runs found for {self.search.repo}{scope}."]
        if self.passed_over:
            reasons = (f"{reason} ({n:,})" for reason, n in self.passed_over.most_common(8))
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


def _overlap(name: str, wanted: str) -> int:
    return SequenceMatcher(None, name[:300].lower(), wanted.lower()).find_longest_match().size


def _explain_refusal(error: RefusedError, endpoint: Endpoint, search: Search) -> str:
    what = f"workflow {search.workflow} of {search.repo}" if search.workflow else search.repo
    if error.status in (401, 403):
        advice = f"To get access, {endpoint.token_advice}."
    else:
        flags = "--repo and --workflow (a file's name)" if search.workflow else "--repo"
        advice = f"Check {flags}. If it is private, {endpoint.token_advice}."
    return f"cannot list the runs of {what}: {error}. {advice}"
