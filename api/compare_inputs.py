"""Turns what a user names, a log, a job, a commit or a time range, into series."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from ..analysis.gates.comparison import Side
from ..errors import LogscanError
from ..records import JOBS, JobResults, Series, same_commit
from ..store import conditions
from ..store.commit_order import commit_places
from ..store.entries import rows_of
from ..store.points import Rows, Selection, series_of
from ..store.renames import with_new_names
from ..times import parse_time
from .jobs import load_job
from .workspace import Workspace

log = logging.getLogger(__name__)


def is_local(reference: str) -> bool:
    return reference == "-" or os.path.exists(reference)


def series_of_jobs(
    ws: Workspace,
    jobs: Sequence[JobResults],
    metric: str | None,
    where: Mapping[str, str],
    like: Sequence[Series] = (),
) -> list[Series]:
    """Results that name no model get the model "". `where` passes a series that does not state its field.

    A series that `like` has too gets its unit, and is split by position if that one is.
    """
    parts = [
        rows_of([one]).with_columns(job=pl.lit(n, pl.UInt32))
        for n, one in enumerate(jobs)
        if one.measurements
    ]
    if not parts:
        return []
    rows = with_new_names(pl.concat(parts), ws.config.renamed).with_columns(pl.col("model").fill_null(""))
    context = pl.DataFrame([one.job.to_row() for one in jobs], JOBS, orient="row").with_row_index("job")
    for decision in ws.config.excluded:
        if decision.job in context["job_id"]:
            log.warning(
                "job %s is excluded (%s), and is used only because you named it.",
                decision.job,
                decision.reason,
            )
    found = series_of(
        Rows(rows, context.with_columns(stored_at="job"), commit_places(context, None)),
        replace(ws.config, excluded=()),
        Selection(),
        [one.key for one in like],
    )
    return [
        one
        for one in found
        if metric in (None, one.key.metric) and conditions.key_meets(one.key, where, unstated=True)
    ]


class Sides:
    """Reads the sides of one comparison."""

    def __init__(self, ws: Workspace, metric: str | None, where: Mapping[str, str]) -> None:
        conditions.check(where)
        self._ws = ws
        self._history = ws.history()
        self._metric = metric
        self._where = where

    def read(self, reference: str) -> Side:
        if is_local(reference) or self._history.job(reference):
            found = self._of_jobs(load_job(self._ws, reference))
        elif ".." in reference and "/" not in reference:
            found = self._stored_where(_within(reference))
        elif commits := self._commits(reference):
            found = self._stored_where(pl.col("commit").is_in(commits))
        elif re.fullmatch(r"(?!\d+$)[0-9a-fA-F]{4,40}", reference):
            raise LogscanError(
                f"no file, stored job or stored commit is named {reference}. See `logscan list --jobs`."
            )
        else:
            found = self._of_jobs(load_job(self._ws, reference))
        return self._side(reference, found)

    def read_both(self, reference: str) -> list[Side]:
        """The two runs of one file, as a bisection's JSON has them, each with its name."""
        jobs = (
            [one for one in load_job(self._ws, reference) if one.measurements] if is_local(reference) else []
        )
        if len(jobs) != 2:
            commits = ", ".join(dict.fromkeys(one.job.commit[:10] for one in jobs if one.job.commit))
            raise LogscanError(
                f"{reference} is not a file of exactly two runs. Name both sides: `logscan compare A B`."
                + (f" Once the file is imported, its commits can be sides: {commits}." if commits else "")
            )
        names = [(one.job.commit or "")[:10] or str(one.job.job_id) for one in jobs]
        return [self._side(name, self._of_jobs([one])) for name, one in zip(names, jobs, strict=True)]

    def others(self, *sides: Side) -> list[Series]:
        """The stored history of the sides' models, without the sides' own runs."""
        series = [one for side in sides for one in side.series]
        models = {one.key.model for one in series}
        ours = pl.concat(one.points["job_id"] for one in series).unique()
        if len(ours) < sum(side.runs for side in sides):
            log.warning("the two sides share runs, which hides part of any difference.")
        try:
            stored = [one for one in self._stored if one.key.model in models]
        except LogscanError:  # two logs can be compared with nothing in the store
            return []
        return [
            replace(one, points=one.points.remove(pl.col("job_id").is_in(ours.implode()))) for one in stored
        ]

    @cached_property
    def _stored(self) -> list[Series]:
        return self._history.series(metric=self._metric, where=self._where)

    def _stored_where(self, wanted: pl.Expr) -> list[Series]:
        narrowed = (replace(one, points=one.points.filter(wanted)) for one in self._stored)
        return [one for one in narrowed if one.points.height]

    def _of_jobs(self, jobs: Sequence[JobResults]) -> list[Series]:
        return series_of_jobs(self._ws, jobs, self._metric, self._where)

    def _commits(self, prefix: str) -> list[str]:
        """The stored spellings of the one commit that begins so."""
        if len(prefix) < 4:
            return []
        stored = self._history.jobs()["commit"].drop_nulls().unique()
        found = sorted((commit for commit in stored if commit and same_commit(commit, prefix)), key=len)
        if not all(same_commit(commit, found[-1]) for commit in found):
            some = ", ".join(sorted(commit[:12] for commit in found)[:5])
            raise LogscanError(f"{prefix} begins several commits: {some}. Give more of it.")
        return found

    def _side(self, reference: str, found: list[Series]) -> Side:
        if not found:
            narrowed = " that meet --metric and --where" if self._metric or self._where else ""
            raise LogscanError(
                f"{reference} has no results{narrowed}. See what the store holds with `logscan list --jobs`, "
                "and what a log holds with `logscan parse`."
            )
        return Side.of(reference, found)


def _within(span: str) -> pl.Expr:
    """Reads FROM..TO. Both ends count, and either may be left out."""
    first, _, last = span.partition("..")
    start = parse_time(first) if first else None
    end = parse_time(last, end=True) if last else None
    if start and end and start > end:
        raise LogscanError(f"the range {span} ends before it starts. Write FROM..TO, the earlier time first.")
    time = pl.col("time")
    return (time >= start if start else time.is_not_null()) & (time <= end if end else time.is_not_null())
