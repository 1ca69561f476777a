"""`report`: the stored history as one offline page."""

import logging
import shlex
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl

from ..analysis.run_order import RunOrder
from ..core.records import Progress, no_progress
from ..core.selection import JOB_FIELDS, Selection, meeting, plain_name
from ..reports.html.contents import Background, write_report
from ..reports.html.gaps import Gaps
from ..rerun.command_line import rerun_command
from ..rerun.settings import as_flags
from ..store.durable import replacing
from ..store.history import History
from ..store.stored_job import file_name
from ..store.workspace import PathLike, Workspace
from . import inventory
from .reading.report_series import charted_series
from .stats import check_threshold

log = logging.getLogger(__name__)

_NO_JOBS = pl.DataFrame(schema=inventory.LISTED_JOBS)


@dataclass(frozen=True)
class Report:
    """Where the page is, and how much it lists."""

    path: Path
    series: int
    events: int  # of regressions, and of changes where nobody said which way is better
    flaky: int
    gaps: int


def report(
    output: PathLike,
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    threshold: float | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Writes one self-contained HTML page: what needs attention, and a chart of each series. "-" is stdout.

    `threshold` is drawn on the metric that it is meant for, and the advised threshold on the others.
    Runs before `since` are analysed but not shown. Runs after `until` are not read.
    """
    check_threshold(threshold)
    selection = Selection.of(model, metric=metric, where=where, since=since, until=until, last=last)
    ws = Workspace(store, config)
    history = ws.history()
    command = partial(rerun_command, ws, job="JOB", where=where)
    charted = charted_series(ws, history, selection, threshold, command, progress)
    if not history.models():
        log.warning("the report has no series: %s", history.why_nothing())
        charted = iter(())

    files = _file_names(ws, history)
    jobs = inventory.list(jobs=True, until=until, store=store, config=config) if files.height else _NO_JOBS
    jobs = jobs.filter(history.branches.of_jobs(jobs, selection.branch))
    for name, wanted in selection.where.items():
        if plain_name(name) in JOB_FIELDS:
            jobs = jobs.filter(meeting(name, jobs[plain_name(name)], wanted))
    jobs = jobs.join(files, on="job_id", how="left", maintain_order="left")
    narrowed = bool(history.models() and (model or metric or where))
    gaps = Gaps(jobs, selection.since, narrowed=narrowed, recent=bool(last and history.models()))
    shared = as_flags({"metric": metric})
    shared += [word for name, value in (where or {}).items() for word in ("--where", f"{name}={value}")]
    span = {"since": since and str(since), "until": until and str(until)}
    scope = [*filter(None, [model]), *shared, *as_flags({"last": last, "threshold": threshold, **span})]
    order = RunOrder(history.commits, history.jobs)
    background = Background(shlex.join(scope), shlex.join(shared), history.commits, files, gaps, order)
    path = Path(output).expanduser()
    with nullcontext(sys.stdout.buffer) if str(output) == "-" else replacing(path) as file:
        tally = write_report(file, charted, background)
        file.flush()
    return Report(path, *tally)


def _file_names(ws: Workspace, history: History) -> pl.DataFrame:
    """For each job_id, the names under which its `files` were imported. A fetched log has none."""
    entries = history.entries()
    copies = entries.filter(pl.col("origin") != "fetched").select("digest", "receipt").unique()
    paths = pl.Series("files", [file_name(ws.store, *copy) for copy in copies.rows()], pl.String)
    # The page is shared, so it holds no folder of a path.
    names = paths.str.extract(r"([^/\\]*)$")
    named = entries.join(
        copies.with_columns(names), on=["digest", "receipt"], how="left", maintain_order="left"
    )
    joined = pl.col("files").drop_nulls().unique(maintain_order=True).str.join(", ")
    return named.group_by("job_id").agg(joined.replace("", None))
