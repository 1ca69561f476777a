"""What the store holds: list and show."""

import logging
from collections.abc import Mapping
from datetime import datetime

import polars as pl

from ..core.params import with_maps
from ..core.records import JOB_KEY, JOBS, MEASUREMENTS, TIME, SeriesKey
from ..store.history import History, NothingFoundError
from ..store.points import Selection
from ..store.stored_job import StoredJob, stored_job
from .workspace import PathLike, Workspace

log = logging.getLogger(__name__)

SERIES = pl.Schema(
    {
        **{name: {**JOBS, **MEASUREMENTS}[name] for name in SeriesKey._fields},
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


def list(
    model: str | None = None,
    *,
    jobs: bool = False,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> pl.DataFrame:
    """A row for each series in the store or, with `jobs`, for each job."""
    ws = Workspace(store, config)
    history = ws.history()
    if jobs:
        return _jobs(ws, history, model, metric, where, since, until)
    rows = []
    try:
        for of_model in history.by_model(model, metric=metric, where=where, since=since, until=until):
            for series in of_model:
                points = series.points
                span = points["time"].min(), points["time"].max()
                latest = points["value"][-1], points["status"][-1]
                rows.append(
                    (*series.key.to_row(), series.direction, points.height, *span, *latest, series.muted)
                )
    except NothingFoundError as error:
        if model or metric or where or since or until:
            raise
        log.info("Nothing to list: %s", error)
    return with_maps(pl.DataFrame(rows, schema=SERIES, orient="row"))


def _jobs(
    ws: Workspace,
    history: History,
    model: str | None,
    metric: str | None,
    where: Mapping[str, str] | None,
    since: str | datetime | None,
    until: str | datetime | None,
) -> pl.DataFrame:
    jobs = history.jobs().select(*_OF_JOBS)
    jobs = jobs.filter(Selection.of(since=since, until=until).holds(pl.coalesce("run_time", "time")))
    if model or metric or where:
        ids = pl.concat(rows["job_id"].unique() for rows in history.rows(model, metric=metric, where=where))
        jobs = jobs.filter(pl.col("job_id").is_in(ids.implode()))
    elif not jobs.height:
        log.info("Nothing to list: %s", history.why_nothing(since=since, until=until))
    counts = history.entries().group_by(JOB_KEY).agg(pl.max("measurements"))
    reasons = {decision.job: decision.reason for decision in ws.config.excluded}
    excluded = pl.Series("excluded", [reasons.get(job_id) for job_id in jobs["job_id"]], pl.String)
    counted = jobs.join(counts, on=JOB_KEY, nulls_equal=True, maintain_order="left")
    return with_maps(counted.with_columns(excluded))


def show(job_id: str, *, store: PathLike | None = None, config: PathLike | None = None) -> StoredJob:
    """One job, with its context and the lines that its measurements came from."""
    ws = Workspace(store, config)
    return stored_job(ws.store, ws.history(), ws.config, str(job_id))
