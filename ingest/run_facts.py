"""Applies --commit, --branch, --time and --param to what a local file leaves unstated."""

import logging
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from ..params import Params
from ..records import TIME, Job, same_commit
from ..store.archive import RunFacts

log = logging.getLogger(__name__)


def job_with_facts(job: Job, facts: RunFacts) -> Job:
    return job.filled_from(Job(commit=facts.commit, branch=facts.branch, time=facts.time))


def rows_with_facts(rows: pl.DataFrame, facts: RunFacts) -> pl.DataFrame:
    """The same for a table's ROWS."""
    if not any(facts):
        return rows
    return with_params(rows, facts.params).with_columns(
        pl.col("commit").fill_null(pl.lit(facts.commit, pl.String)),
        pl.col("branch").fill_null(pl.lit(facts.branch, pl.String)),
        time=pl.when(pl.col("job_time").is_null())
        .then(pl.coalesce("time", pl.lit(facts.time, TIME)))
        .otherwise("time"),
    )


def with_params(rows: pl.DataFrame, params: Params) -> pl.DataFrame:
    if not params:
        return rows
    stated = rows["params"].drop_nulls().unique()
    merged = pl.Series([(params | Params.from_json(text)).json for text in stated], dtype=pl.String)
    return rows.with_columns(pl.col("params").replace(stated, merged).fill_null(params.json))


def warn_of_unused(name: str, facts: RunFacts, jobs: pl.DataFrame, rows: pl.DataFrame) -> None:
    """Names each flag that the file overrules everywhere. The facts have been applied to both frames."""
    commits: Iterable[str] = jobs["commit"].drop_nulls().unique()
    times: Iterable[datetime] = jobs["time"]
    params = [Params.from_json(text) for text in rows["params"].unique()]
    unused = {
        "--commit": facts.commit and not any(same_commit(facts.commit, commit) for commit in commits),
        "--branch": facts.branch and facts.branch not in jobs["branch"],
        "--time": facts.time and facts.time not in list(times),
    } | {f"--param {key}": all(p.get(key) != value for p in params) for key, value in facts.params.items()}
    for flag in (flag for flag, is_unused in unused.items() if is_unused and rows.height):
        log.warning("%s: %s is not used, because the file states its own.", name, flag)
