"""What the store holds, as frames for users: a row for each series or job."""

import logging
from dataclasses import replace
from itertools import chain

import polars as pl

from ..core.flat_keys import with_flat_keys, with_maps
from ..core.records import JOB_KEY, JOBS, TIME
from ..core.selection import ANY_BRANCH, Selection
from ..core.series_key import SOURCE_FIELDS
from .history import History, NothingFoundError
from .workspace import Workspace

log = logging.getLogger(__name__)

SERIES = pl.Schema(
    {
        **dict.fromkeys(("model", "metric", "unit", *SOURCE_FIELDS, "labels"), pl.String()),
        "direction": pl.String(),
        "n": pl.Int64(),
        "first": TIME,
        "last": TIME,
        "latest_value": pl.Float64(),
        "latest_status": pl.String(),
        "muted": pl.String(),
    }
)
_OF_JOBS = {name: dtype for name, dtype in JOBS.items() if name not in ("packages", "commands")}
LISTED_JOBS = pl.Schema({**_OF_JOBS, "measurements": pl.UInt32(), "excluded": pl.String()})


def list_series(history: History, selection: Selection) -> pl.DataFrame:
    rows = []
    try:
        for series in chain.from_iterable(history.by_model(selection)):
            key, points = series.key, series.points
            span = points["time"].min(), points["time"].max()
            latest = points["value"][-1], points["status"][-1]
            name = *key.name, key.unit, *key.source, key.labels.json
            rows.append((*name, series.direction, points.height, *span, *latest, series.muted))
    except NothingFoundError as error:
        if selection != Selection():
            raise
        log.info("Nothing to list: %s", error)
    return with_maps(with_flat_keys(pl.DataFrame(rows, schema=SERIES, orient="row")))


def list_jobs(ws: Workspace, history: History, selection: Selection) -> pl.DataFrame:
    """Of every branch, unless the selection names one."""
    selection = replace(selection, branch=selection.branch or ANY_BRANCH)
    jobs = history.jobs().select(*_OF_JOBS).filter(selection.holds(pl.coalesce("run_time", "time")))
    if selection.model or selection.metric or selection.where or selection.branch != ANY_BRANCH:
        ids = pl.concat(
            rows["job_id"].unique() for rows in history.rows(replace(selection, since=None, until=None))
        )
        jobs = jobs.filter(pl.col("job_id").is_in(ids.implode()))
    elif not jobs.height:
        log.info("Nothing to list: %s", history.why_nothing(selection))
    counts = history.entries().group_by(JOB_KEY).agg(pl.max("measurements"))
    reasons = {decision.job: decision.reason for decision in ws.config.excluded}
    excluded = pl.Series("excluded", [reasons.get(job_id) for job_id in jobs["job_id"]], pl.String)
    counted = jobs.join(counts, on=JOB_KEY, nulls_equal=True, maintain_order="left")
    return with_maps(counted.with_columns(excluded))
