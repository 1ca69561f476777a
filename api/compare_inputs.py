"""Turns what a user names, a log, a job, a commit or a time range, into series."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ..analysis.gates.comparison import ComparedSide
from ..core.errors import LogscanError
from ..core.records import JOBS, JobResults, Series, same_commit
from ..store import conditions
from ..store.commit_order import commit_places
from ..store.continuation import with_stored_directions
from ..store.ingest.options import InputOptions
from ..store.points import Rows, Selection, series_of
from ..store.renames import with_new_names
from ..store.unstored_jobs import rows_of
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
    *,
    explain: bool = True,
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
        explain=explain,
    )
    return [
        one
        for one in with_stored_directions(found, like)
        if metric in (None, one.key.metric) and conditions.key_meets(one.key, where)
    ]


@dataclass(frozen=True)
class Source:
    """What a side is made of: some jobs, or the stored points that meet a condition."""

    name: str
    jobs: Sequence[JobResults] = ()
    points: pl.Expr | None = None


class Sides:
    """Reads the sides of one comparison."""

    def __init__(self, ws: Workspace, metric: str | None, where: Mapping[str, str]) -> None:
        conditions.check(where)
        self._ws = ws
        self._history = ws.history()
        self._metric = metric
        self._where = where

    def find(self, reference: str, options: InputOptions) -> Source:
        if not is_local(reference) and not self._history.job(reference):
            if ".." in reference and "/" not in reference:
                first, _, last = reference.partition("..")
                span = Selection.of(since=first, until=last).holds(pl.col("time"))
                return Source(reference, points=span & pl.col("time").is_not_null())
            if commits := self._commits(reference):
                return Source(reference, points=pl.col("commit").is_in(commits))
            if re.fullmatch(r"(?!\d+$)[0-9a-fA-F]{4,40}", reference):
                raise LogscanError(
                    f"no file, stored job or stored commit is named {reference}. See `logscan list --jobs`."
                )
        return Source(reference, load_job(self._ws, reference, options=options))

    def find_both(self, reference: str, options: InputOptions) -> list[Source]:
        """The two runs of one file, as a bisection's JSON has them, each with its name."""
        found = load_job(self._ws, reference, options=options) if is_local(reference) else []
        jobs = [one for one in found if one.measurements]
        if len(jobs) != 2:
            commits = ", ".join(
                list(dict.fromkeys(one.job.commit[:10] for one in jobs if one.job.commit))[-8:]
            )
            raise LogscanError(
                f"{reference} is not a file of exactly two runs. Name both sides: `logscan compare A B`."
                + (f" Once the file is imported, its commits can be sides: {commits}." if commits else "")
            )
        return [Source((one.job.commit or "")[:10] or str(one.job.job_id), [one]) for one in jobs]

    def read(self, before: Source, after: Source) -> tuple[ComparedSide, ComparedSide, list[Series]]:
        """The two sides, and the stored history of their models without the sides' own runs."""
        jobs = [*before.jobs, *after.jobs]
        if before.points is None and after.points is None:
            models = sorted({m.model for one in jobs for m in one.measurements if m.model})
            try:
                stored = self._history.series(models, metric=self._metric, where=self._where)
            except LogscanError:  # two logs can be compared with nothing in the store
                stored = []
        else:
            stored = self._history.series(metric=self._metric, where=self._where)
        # Both sides get the same units and positions, which two runs tell better than one.
        like = [*series_of_jobs(self._ws, jobs, self._metric, {}, stored, explain=False), *stored]
        old, new = (self._side(source, stored, like) for source in (before, after))
        self._check_names(jobs, old, new, stored)
        ours = pl.concat(one.points["job_id"] for one in (*old.series, *new.series)).unique()
        if len(ours) < old.runs + new.runs:
            log.warning("the two sides share runs, which hides part of any difference.")
        is_ours = pl.col("job_id").is_in(ours.implode())
        names = {one.key[:2] for one in old.series}
        return old, new, [replace(s, points=s.points.remove(is_ours)) for s in stored if s.key[:2] in names]

    def _check_names(
        self, jobs: Sequence[JobResults], old: ComparedSide, new: ComparedSide, stored: Sequence[Series]
    ) -> None:
        """A misspelt name in --where would otherwise select everything."""
        held = {name for one in (*old.series, *new.series) for name in one.key.params}
        held |= {name for one in jobs for name in one.job.context}
        if not stored and (unknown := conditions.unknown_names(self._where, held)):
            raise LogscanError(
                f"--where knows no field {unknown[0]!r}. These runs' params and context are: "
                f"{', '.join(sorted(held)) or 'none'}."
            )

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

    def _side(self, source: Source, stored: Sequence[Series], like: Sequence[Series]) -> ComparedSide:
        if source.points is None:
            found = series_of_jobs(self._ws, source.jobs, self._metric, self._where, like)
        else:
            narrowed = (replace(one, points=one.points.filter(source.points)) for one in stored)
            found = [one for one in narrowed if one.points.height]
        if not found:
            selected = " that meet --metric and --where" if self._metric or self._where else ""
            raise LogscanError(
                f"{source.name} has no results{selected}. See what the store holds with "
                "`logscan list --jobs`, and what a log holds with `logscan parse`."
            )
        return ComparedSide.of(source.name, found)
