"""`fetch`: finds jobs at a CI service, and stores their logs."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Argument, Flag
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import Format, PathLike, Scheduler, StoreFlags, TakeFlag, labels_to_take, workspace
from .output import emit, progress_bar

if TYPE_CHECKING:
    from ..core.records import Job
    from ..store.ingest.summary import Collected

# Enough to keep a large cluster busy, and few enough that finished logs fit in memory.
_CLUSTER_TASKS = 256


class FetchFlags(TakeFlag, StoreFlags):
    pass


def _show(call: "Call[Collected]", format: Format) -> None:
    from ..reports.collected import summary_view

    with progress_bar() as progress:
        collected = call(progress=progress)
    emit(summary_view(collected), format)
    if collected.incomplete:
        raise IncompleteError(collected.incomplete)
    if retries := [gap for gap in collected.gaps if gap.retry]:
        failed = len({gap.job_id for gap in retries})
        raise IncompleteError(
            f"{failed:,} of {collected.jobs:,} jobs could not be fetched whole this time "
            f"({retries[0].reason}). What was got is kept: run the same command again for the rest."
        )
    if not (collected.logs or collected.result_files):
        if too_large := [gap for gap in collected.gaps if gap.too_large]:
            raise LogscanError(f"{too_large[0].reason}.")
        raise IncompleteError("no log could be fetched.")


@command(show=_show)
def fetch(
    *references: Annotated[str, Argument("Job ids, log URLs or job pages.", "URL|JOB_ID")],
    query: Annotated[str | None, Flag("last-N, a preset, or a query in logscan.toml.", "Q")] = None,
    from_file: Annotated[
        PathLike | None, Flag("A list or pasted table of ids or URLs.", "FILE", names=("--from",))
    ] = None,
    service: Annotated[
        str | None, Flag("Such as gitlab, buildkite or gitea. Default: github.", "NAME")
    ] = None,
    repo: Annotated[str | None, Flag("Default: pytorch/pytorch.", "OWNER/NAME")] = None,
    workflow: Annotated[str | None, Flag("A workflow's file name.", "FILE")] = None,
    branch: Annotated[str | None, Flag("Only runs on this branch.", "NAME")] = None,
    event: Annotated[str | None, Flag("Only runs that this started.", "NAME")] = None,
    job: Annotated[str | None, Flag("Only jobs whose name holds this.", "TEXT")] = None,
    last: Annotated[int | None, Flag("Only the newest N runs.", "N", min=1)] = None,
    since: Annotated[str | None, Flag("A date, a time or an age: 14d.", "TIME")] = None,
    until: Annotated[str | None, Flag("Only runs created by then.", "TIME")] = None,
    artifacts: Annotated[str | None, Flag("Also read these artifacts.", "GLOB")] = None,
    workers: Annotated[int, Flag("Downloads at once.", "N", min=1, max=64)] = 16,
    scheduler: Scheduler = None,
    progress: Progress = no_progress,
    **flags: Unpack[FetchFlags],
) -> "Collected":
    """Find jobs, download their logs and store them.

    Example:
      logscan fetch --query last-65
      logscan fetch --repo acme/llm --workflow bench.yml --job h100 --since 30d
      logscan fetch --repo acme/llm --workflow bench.yml --artifacts 'results-*'
      logscan fetch 11101705328
    """
    from ..core.cluster import cluster_executor
    from ..core.config import Query
    from ..core.executors import threads
    from ..scrapers.listing import find_artifacts, find_jobs
    from ..scrapers.queries import resolve_query
    from ..scrapers.references import job_from_reference
    from ..store.ingest.discovery import check_taken
    from ..store.ingest.fetching import fetch_jobs
    from ..store.ingest.summary import summarise

    ws = workspace(flags)
    jobs = [job_from_reference(str(reference), repo, service) for reference in references]
    jobs += _listed_in(from_file, repo, service) if from_file is not None else []
    filters = Query(
        workflow=workflow, branch=branch, event=event, job=job, last=last, since=since, until=until
    )
    search = None
    if query is not None or filters != Query() or (repo and not jobs):
        search = resolve_query(
            query, ws.config, replace(filters, service=service, repo=repo, artifacts=artifacts)
        )
    elif not jobs:
        raise LogscanError("say what to fetch: --query last-65, job ids or URLs, or --from FILE.")
    parsers = ws.refresh(progress)
    # Fail on a read-only store now, before requests use up the rate limit.
    with ws.store.locked():
        pass
    uploads, incomplete = (
        find_artifacts(jobs, artifacts, ws.store.cache, progress) if artifacts else ([], None)
    )
    with cluster_executor(scheduler) if scheduler else threads(workers) as executor:
        if search:
            listing = find_jobs(search, ws.store.cache, progress)
            jobs, uploads = jobs + listing.jobs, uploads + listing.artifacts
            incomplete = listing.incomplete or incomplete
        at_once = _CLUSTER_TASKS if scheduler else 2 * workers
        tally = fetch_jobs(ws.store, parsers, jobs, uploads, executor, at_once, progress)
    check_taken(ws, labels_to_take(flags))
    return replace(summarise(ws.history(), tally), incomplete=incomplete)


def _listed_in(path: PathLike, repo: str | None, service: str | None) -> "list[Job]":
    import webencodings

    from ..scrapers.references import jobs_in_text

    try:
        raw = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    except OSError as error:
        raise LogscanError(f"cannot read {path}: {error.strerror}") from None
    try:
        return jobs_in_text(webencodings.decode(raw, "utf-8")[0], repo, service)
    except LogscanError as error:
        raise LogscanError(f"{path}: {error}") from None
