"""Applies flags such as --commit, and a layout, to what a local file leaves unstated."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from ...core.flat_keys import with_params
from ...core.labels import Labels
from ...core.records import JOB_COLUMN_IN_ROWS, NAMED_FIELDS, TIME, Job, same_commit, with_context
from ..archive import Receipt, RunFacts
from ..segments import Tables

log = logging.getLogger(__name__)


def job_with_facts(job: Job, facts: RunFacts) -> Job:
    told = Job(commit=facts.commit, branch=facts.branch, time=facts.time)
    return with_context(job.filled_from(told), facts.context)


def rows_with_facts(rows: pl.DataFrame, facts: RunFacts) -> pl.DataFrame:
    """The same for a table's ROWS."""
    if not any(facts):
        return rows
    told = with_context(Job(), facts.context)
    texts = rows["context"].drop_nulls().unique()
    merged = pl.Series(
        [(Labels(told.context) | Labels.from_json(text)).json for text in texts], dtype=pl.String
    )
    return rows_with_params(rows, facts.params).with_columns(
        *(
            pl.col(JOB_COLUMN_IN_ROWS[name]).fill_null(pl.lit(getattr(told, name), pl.String))
            for name in NAMED_FIELDS
        ),
        pl.col("context").replace(texts, merged).fill_null(pl.lit(Labels(told.context).json, pl.String)),
        pl.col("commit").fill_null(pl.lit(facts.commit, pl.String)),
        pl.col("branch").fill_null(pl.lit(facts.branch, pl.String)),
        time=pl.when(pl.col("job_time").is_null())
        .then(pl.coalesce("time", pl.lit(facts.time, TIME)))
        .otherwise("time"),
    )


def rows_with_params(rows: pl.DataFrame, params: Labels) -> pl.DataFrame:
    if not params:
        return rows
    stated = rows["labels"].drop_nulls().unique()
    merged = pl.Series([with_params(Labels.from_json(text), params).json for text in stated], dtype=pl.String)
    return rows.with_columns(pl.col("labels").replace(stated, merged).fill_null(params.json))


def warn_of_unused(receipts: Sequence[Receipt], tables: Tables) -> None:
    """Names each flag that a file overrules in all its rows. The facts have been applied to `tables`."""
    labels = tables.measurements.select("entry", "labels").unique()
    files = (
        labels.join(tables.jobs, on="entry")
        .group_by("receipt")
        .agg(pl.col("commit", "branch", "time", "labels").drop_nulls().unique())
    )
    by_id, names = {receipt.id: receipt for receipt in receipts}, defaultdict(list)
    for receipt, commits, branches, times, texts in files.iter_rows():
        facts = by_id[receipt].facts
        unused = {
            "--commit": facts.commit and not any(same_commit(facts.commit, commit) for commit in commits),
            "--branch": facts.branch and facts.branch not in branches,
            "--time": facts.time and facts.time not in times,
        }
        for key, value in facts.params.items():
            unused[f"--param {key}"] = all(value not in Labels.from_json(text).values() for text in texts)
        for flag in filter(unused.get, unused):
            names[flag].append(by_id[receipt].name)
    for flag, of_flag in names.items():
        others = f" and {len(of_flag) - 1:,} more" * (len(of_flag) > 1)
        log.warning("%s%s: %s is not used, because the file states its own.", min(of_flag), others, flag)
