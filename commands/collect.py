"""Getting results in: fetch, import and parse."""

import logging
import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

import polars as pl

from ..core.config import Config, Pattern, Query
from ..core.errors import LogscanError
from ..core.executors import threads
from ..core.flat_keys import with_flat_keys, with_maps
from ..core.metrics import Direction
from ..core.records import FLAT_ROWS, Job, Progress, no_progress
from ..parsers.patterns import check_patterns
from ..parsers.tables import TableOptions
from ..store.ingest.entries import rows_in, tables_of_file
from ..store.ingest.importing import import_paths, read_files
from ..store.ingest.options import InputFlags, InputOptions, lists_input_flags
from ..store.ingest.run_facts import rows_with_facts
from ..store.ingest.summary import Collected, summarise
from ..store.workspace import PathLike, Workspace

log = logging.getLogger(__name__)

# Enough to keep a large cluster busy, and few enough that finished logs fit in memory.
_CLUSTER_TASKS = 256
PARSED = pl.Schema(
    {name: t for name, t in FLAT_ROWS.items() if name not in ("packages", "commands")} | {"file": pl.String()}
)


def fetch(
    *references: str,
    query: str | None = None,
    from_file: PathLike | None = None,
    service: str | None = None,
    repo: str | None = None,
    workflow: str | None = None,
    branch: str | None = None,
    event: str | None = None,
    job: str | None = None,
    last: int | None = None,
    since: str | None = None,
    until: str | None = None,
    artifacts: str | None = None,
    workers: int = 16,
    scheduler: str | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
) -> Collected:
    """Finds jobs by id, URL or query, downloads their logs, and stores them with what they hold.

    `artifacts` is a glob for those of their artifacts to read as well.
    """
    from ..core.cluster import cluster_executor
    from ..scrapers.artifact_listing import find_artifacts
    from ..scrapers.listing import find_jobs
    from ..scrapers.queries import resolve_query
    from ..scrapers.references import job_from_reference
    from ..store.ingest.fetching import fetch_jobs

    ws = Workspace(store, config)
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
    # Before any request: a store that cannot be written to would waste the rate limit.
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
        handled = fetch_jobs(ws.store, parsers, jobs, uploads, executor, at_once, progress)
    return replace(summarise(ws.history(), handled), incomplete=incomplete)


def _listed_in(path: PathLike, repo: str | None, service: str | None) -> list[Job]:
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


@lists_input_flags
def import_files(
    *paths: PathLike | Iterable[PathLike],
    metric: str | None = None,
    model: str | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
    **flags: Unpack[InputFlags],
) -> Collected:
    """Stores local logs, folders, archives and tables. A file that cannot be read becomes a gap."""
    options = InputOptions.of(flags, metric=metric, model=model)
    ws = Workspace(store, config)
    handled = import_paths(ws.store, ws.refresh(progress), _flat(paths), options, progress)
    return summarise(ws.history(), handled)


@lists_input_flags
def parse(
    *paths: PathLike | Iterable[PathLike],
    pattern: str | None = None,
    metric: str | None = None,
    model: str | None = None,
    config: PathLike | None = None,
    **flags: Unpack[InputFlags],
) -> pl.DataFrame:
    """What these files hold, a row for each measurement. Nothing is stored.

    With `pattern`, the name of one in logscan.toml or a regex, only what that pattern matches.
    """
    options = InputOptions.of(flags, metric=metric, model=model)
    settings = Workspace(config=config).config
    patterns = settings.patterns if pattern is None else (_pattern_to_try(pattern, settings, options.table),)
    check_patterns(patterns)
    frames = [PARSED.to_frame()]
    for receipt, reading in read_files(_flat(paths), patterns, options, "patterns only" if pattern else None):
        rows = rows_in(tables_of_file(receipt, reading))
        if reading.parsed.table is not None:
            rows = rows_with_facts(reading.parsed.table, receipt.facts)  # with no made-up ids
        if not rows.height:
            unknown = "no results in a format that logscan knows. Try a pattern of your own with --pattern"
            log.warning("%s: %s", receipt.name, "the pattern matches no line" if pattern else unknown)
        frames.append(with_flat_keys(rows).with_columns(file=pl.lit(receipt.name)).select(PARSED.names()))
    return with_maps(pl.concat(frames))


def _flat(given: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    return [path for one in given for path in ([one] if isinstance(one, str | os.PathLike) else one)]


def _pattern_to_try(text: str, config: Config, options: TableOptions) -> Pattern:
    named = {pattern.name: pattern for pattern in config.patterns}
    if text in named:
        return named[text]
    if "(" not in text:
        raise LogscanError(
            f"--pattern {text!r} is neither a regex with a (?P<value>...) group nor a pattern in "
            f"logscan.toml, which has: {', '.join(named) or 'none'}."
        )
    direction = cast(Direction | None, options.direction)
    return Pattern(name=options.metric or "value", regex=text, unit=options.unit, direction=direction)
