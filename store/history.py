"""The store as commands read it: jobs, rows and series, each job counted once."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import groupby

import polars as pl

from ..config import Config
from ..errors import LogscanError
from ..records import (
    JOB_COLUMN_IN_ROWS,
    JOB_KEY,
    JOBS,
    MEASUREMENTS,
    ROWS,
    Job,
    JobResults,
    Measurement,
    Series,
)
from . import conditions
from .conditions import Conditions
from .duplicates import (
    MADE_UP,
    SECOND,
    Resolved,
    real_ids,
    resolve,
    superseded,
    twin_jobs,
    without_duplicates,
)
from .folder import Store
from .points import series_of

# Whole-store commands read this many rows at a time, which bounds their memory.
_BATCH_ROWS = 600_000
_MODEL = pl.col("model")


class NothingFoundError(LogscanError):
    """No stored result is of the kind asked for."""


class History:
    def __init__(self, store: Store, config: Config) -> None:
        self._root = store.root
        self._snapshot = store.snapshot()
        self._config = config

    def models(self) -> list[str]:
        return self._snapshot.models()

    def series(
        self,
        model: str | None = None,
        *,
        metric: str | None = None,
        last: int | None = None,
        where: Conditions | None = None,
        detail: bool = False,
    ) -> list[Series]:
        models = self.by_model(model, metric=metric, last=last, where=where, detail=detail)
        return [series for found in models for series in found]

    def by_model(
        self,
        model: str | None = None,
        *,
        metric: str | None = None,
        last: int | None = None,
        where: Conditions | None = None,
        detail: bool = False,
    ) -> Iterator[list[Series]]:
        """Each model's series in turn. Raises, saying what the store does hold, if there are none."""
        conditions.check(where or {})
        if last is not None and last < 1:
            raise LogscanError(f"--last must be at least 1, not {last}.")
        empty = True
        for batch in self._batches(model, metric):
            rows, jobs = self._rows(batch & _MODEL.is_not_null(), text=detail)
            found = series_of(rows, jobs, self._config, where or {}, last) if rows.height else []
            del rows
            for _, of_model in groupby(found, key=lambda series: series.key.model):
                empty = False
                yield list(of_model)
        if empty:
            raise NothingFoundError(self.why_nothing(model, metric, where))

    def rows(
        self,
        model: str | None = None,
        *,
        metric: str | None = None,
        where: Conditions | None = None,
        job_ids: Iterable[str] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """ROWS, in batches. Excluded jobs are among them: leaving a job out of statistics loses nothing."""
        conditions.check(where or {})
        if job_ids is None:
            batches = self._batches(model, metric)
        else:
            batches = [self._narrowed(self._of_jobs(list(job_ids)), model, metric)]
        empty = True
        for batch in batches:
            rows, jobs = self._rows(batch, text=True)
            context = jobs.rename(JOB_COLUMN_IN_ROWS).drop("service", "repo", "test_config")
            rows = rows.join(context, on="job").filter(conditions.row_meets(where or {}))
            if rows.height:
                empty = False
                order = ["model", pl.coalesce("run_time", "time", "job_time"), "stored_at", "line", "row"]
                yield rows.sort(order, nulls_last=True).select(ROWS.names())
        if empty and job_ids is None:
            raise NothingFoundError(self.why_nothing(model, metric, where))

    def jobs(self) -> pl.DataFrame:
        """Every job, oldest first."""
        jobs = self._resolve(self._index).jobs.remove(pl.col("job_id").is_in(list(self.twins())))
        order = pl.coalesce("run_time", "time"), "time", "stored_at", "job_id"
        return jobs.sort(order, nulls_last=True).select(JOBS.names())

    def job(self, job_id: str) -> Job | None:
        found = self._one(job_id)
        return Job.from_row(found.row(0, named=True)) if found.height else None

    def results(self, job_id: str) -> JobResults | None:
        found = self._one(job_id)
        if not found.height:
            return None
        rows, jobs = self._rows(self._of_jobs([found["job_id"][0]]), text=True)
        ours = jobs.join(found, on=JOB_KEY, how="semi", nulls_equal=True)
        rows = rows.join(ours, on="job", how="semi").sort("rank", "line", "row").select(MEASUREMENTS.names())
        return JobResults(
            Job.from_row(found.row(0, named=True)), list(map(Measurement.from_row, rows.to_dicts()))
        )

    def id_of_content(self, digest: str) -> str | None:
        """The id under which a log is held, if it is held under exactly one."""
        ids = self._index.filter(pl.col("digest") == digest)["job_id"].sort()
        return ids[0] if len(ids) and ids.str.starts_with(ids[0]).all() else None

    def entries(self, job_ids: Sequence[str] | None = None) -> pl.DataFrame:
        """How jobs arrived: a row for each file that tells of a job, the copy in force first."""
        index = self._index if job_ids is None else self._index.filter(self._of_jobs(job_ids))
        columns = ["entry", "origin", "digest", "receipt", "stored_at", "measurements", "run_time", "time"]
        entries = self._snapshot.read("jobs", _among("entry", index), columns)
        resolved = self._resolve(index).entries.select("entry", "rank", "service", "repo")
        named = entries.join(index.select("entry", "job_id", "stored_id"), on="entry")
        return named.join(resolved, on="entry").sort("rank")

    def twins(self, job_ids: Sequence[str] | None = None) -> dict[str, str]:
        """Maps each job that has no id and only repeats the rows of another to that other."""
        unnamed = self._index.filter(MADE_UP, job_ids is None or self._of_jobs(job_ids))
        if not unnamed.height or self._index["digest"].n_unique() == 1:
            return {}
        theirs = self._snapshot.read("measurements", _among("entry", unnamed), ["model", "time"])
        seconds = theirs.select(SECOND.unique())["time"].implode()
        alike = _among("model", theirs.unique("model")) & SECOND.is_in(seconds)
        rows, jobs = self._with_entries(_among("entry", unnamed) | alike, text=False)
        names = dict(jobs.select("job", "job_id").iter_rows())
        asked = set(unnamed["job_id"])
        return {names[job]: names[twin] for job, twin, _ in twin_jobs(rows).rows() if names[job] in asked}

    def contradicted(self, job_ids: Sequence[str]) -> pl.DataFrame:
        """Rows of these jobs that a better entry overrules with another result: entry, model and metric."""
        rows, _ = self._with_entries(self._of_jobs(job_ids), text=False)
        # A pasted number may be a rounding of the logged one.
        agrees = pl.col("value").is_close(pl.col("value_right"), rel_tol=1e-3)
        agrees = agrees.fill_null(pl.col("status").eq_missing(pl.col("status_right")))
        disputed = superseded(rows).group_by("row").agg(agrees=agrees.any()).remove("agrees")
        return rows.join(disputed, on="row", how="semi").select("entry", "model", "metric")

    @cached_property
    def _index(self) -> pl.DataFrame:
        index = self._snapshot.read("jobs", columns=["entry", "job_id", "digest", "origin"])
        return real_ids(index.with_columns(stored_id="job_id"))

    def _of_jobs(self, job_ids: Sequence[str]) -> pl.Expr:
        wanted = pl.Series(job_ids, dtype=pl.String).implode()
        named = self._index.filter(pl.col("job_id").is_in(wanted) | pl.col("stored_id").is_in(wanted))
        return _among("entry", self._index.filter(_among("job_id", named)))

    def _resolve(self, index: pl.DataFrame) -> Resolved:
        everything = index.height == self._index.height
        entries = self._snapshot.read("jobs", everything or _among("entry", index))
        renamed = index.filter(pl.col("job_id") != pl.col("stored_id"))
        if renamed.height:
            entries = entries.with_columns(
                pl.col("job_id").replace(dict(renamed["stored_id", "job_id"].rows()))
            )
        return resolve(entries)

    def _one(self, reference: str) -> pl.DataFrame:
        """The job with this id. Where repositories share an id, `REPO#ID` chooses."""
        repo, _, job_id = reference.rpartition("#")
        jobs = self._resolve(self._index.filter(self._of_jobs([reference, job_id]))).jobs
        if repo and reference not in jobs["job_id"]:
            jobs = jobs.filter(pl.col("repo").fill_null("-").str.to_lowercase() == repo.lower())
        if jobs.height > 1:
            choices = " or ".join(f"{name or '-'}#{job_id}" for name in jobs["repo"])
            raise LogscanError(f"several repositories have a job {job_id}. Write {choices}.")
        return jobs

    def _with_entries(self, where: pl.Expr, *, text: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        columns = [name for name in ("entry", *MEASUREMENTS) if text or name != "text"]
        rows = self._snapshot.read("measurements", where, columns).with_row_index("row")
        if not text:
            rows = rows.with_columns(text=pl.lit(None, pl.String))
        # The other entries of these jobs may know more about them.
        ours = self._index.filter(_among("entry", rows))
        if ours.height < self._index.height:
            ours = self._index.filter(_among("job_id", ours))
        entries, jobs = self._resolve(ours)
        return rows.join(entries, on="entry", maintain_order="left"), jobs

    def _rows(self, where: pl.Expr, *, text: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        rows, jobs = self._with_entries(where, text=text)
        return without_duplicates(rows), jobs

    def _batches(self, model: str | None, metric: str | None) -> list[pl.Expr]:
        if model is not None:
            return [self._narrowed(pl.lit(True), model, metric)]
        counts = self._snapshot.rows_by_model()
        batches = [_MODEL.is_null()] if counts.pop(None, 0) else []
        groups: list[list[str | None]] = []
        size = _BATCH_ROWS
        for name, rows in counts.items():
            if size + rows > _BATCH_ROWS:
                groups.append([])
                size = 0
            groups[-1].append(name)
            size += rows
        batches += [_MODEL.is_between(pl.lit(names[0]), pl.lit(names[-1])) for names in groups]
        return [self._narrowed(batch, None, metric) for batch in batches]

    @staticmethod
    def _narrowed(rows: pl.Expr, model: str | None, metric: str | None) -> pl.Expr:
        for column, wanted in (("model", model), ("metric", metric)):
            if wanted is not None:
                rows &= pl.col(column) == wanted
        return rows

    def why_nothing(
        self, model: str | None = None, metric: str | None = None, where: Conditions | None = None
    ) -> str:
        models = self.models()
        if not self._index.height:
            return (
                f"the store {self._root} is empty. Fill it with `logscan fetch --query last-65` or "
                "`logscan import PATH`, or try `logscan demo`."
            )
        if not models:
            return (
                "no job in the store has a result with a model's name. See `logscan list`, then add a "
                "pattern for your format to logscan.toml, or import with --model."
            )
        if model is not None and model not in models:
            return f"the store has no model {model!r}.{_nearest(model, models)} It holds: {_some(models)}."
        held = self._snapshot.read("measurements", self._narrowed(pl.lit(True), model, None), ["metric"])
        metrics = held["metric"].unique().sort().to_list()
        if metric is not None and metric not in metrics:
            owner = model or "the store"
            return f"{owner} has no metric {metric!r}.{_nearest(metric, metrics)} It has: {_some(metrics)}."
        if where:
            return (
                f"no result meets --where {' and '.join(map('='.join, where.items()))}. See `logscan list`."
            )
        return f"every job with such results is excluded in {self._config.path}."


def _among(column: str, frame: pl.DataFrame) -> pl.Expr:
    return pl.col(column).is_in(frame[column].implode())


def _nearest(wanted: str, names: list[str]) -> str:
    by_lower = {name.lower(): name for name in names}
    holding = [name for name in by_lower if wanted.lower() in name]
    close = dict.fromkeys([*holding[:3], *get_close_matches(wanted.lower(), by_lower, n=3, cutoff=0.4)])
    return f" Nearest: {', '.join(by_lower[name] for name in list(close)[:3])}." if close else ""


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more (`logscan list`)" if names[most:] else ""
    )
