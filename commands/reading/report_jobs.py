"""Reads the jobs that a report lists, to show where results are missing."""

import polars as pl

from ...core.selection import JOB_FIELDS, Selection, meeting, plain_name
from ...store.history import History
from ...store.listing import LISTED_JOBS, list_jobs
from ...store.stored_job import file_name
from ...store.workspace import Workspace


def jobs_in_report(
    ws: Workspace, history: History, selection: Selection, files: pl.DataFrame
) -> pl.DataFrame:
    """Includes jobs with no selected result. `files` is from `file_names`."""
    jobs = (
        list_jobs(ws, history, Selection(until=selection.until)) if files.height else LISTED_JOBS.to_frame()
    )
    jobs = jobs.filter(history.branches.of_jobs(jobs, selection.branch))
    for name, wanted in selection.where.items():
        if plain_name(name) in JOB_FIELDS:
            jobs = jobs.filter(meeting(name, jobs[plain_name(name)], wanted))
    return jobs.join(files, on="job_id", how="left", maintain_order="left")


def file_names(ws: Workspace, history: History) -> pl.DataFrame:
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
