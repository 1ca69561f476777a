"""The store as commands read it: jobs, rows and series, each job counted once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path

import polars as pl

from ..core.config import Config, has_wildcard, matches
from ..core.errors import LogscanError
from ..core.records import (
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
from .commit_order import commit_places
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
from .nothing_found import no_such, why_unselected
from .points import Rows, Selection, series_of
from .renames import with_new_names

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
        return [model for model in self._rows_by_model if model is not None]

    def models_named(self, model: str | Sequence[str]) -> list[str]:
        """The model of this name, else those that it matches with * and ?. Several names are exact."""
        if not isinstance(model, str):
            wanted = {self._config.renamed.model.get(name, name) for name in model}
            return [name for name in self.models() if name in wanted]
        model = self._config.renamed.model.get(model, model)
        if not has_wildcard(model) or model in self._rows_by_model:
            return [model]
        return [name for name in self.models() if matches(name, model)]

    def series(
        self,
        model: str | Sequence[str] | None = None,
        *,
        metric: str | None = None,
        last: int | None = None,
        where: Conditions | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        detail: bool = False,
    ) -> list[Series]:
        models = self.by_model(
            model, metric=metric, last=last, where=where, since=since, until=until, detail=detail
        )
        return [series for found in models for series in found]

    def by_model(
        self,
        model: str | Sequence[str] | None = None,
        *,
        metric: str | None = None,
        last: int | None = None,
        where: Conditions | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        detail: bool = False,
    ) -> Iterator[list[Series]]:
        """Each model's series in turn. Raises, saying what the store does hold, if there are none."""
        selection = Selection.of(where, last, since, until)
        empty = True
        for batch in self._batches(model, metric):
            rows, jobs = self._with_entries(batch & _MODEL.is_not_null(), text=detail)
            if not rows.height:
                continue
            kept = without_duplicates(rows)
            duplicates = rows.join(kept, on="row", how="anti") if kept.height < rows.height else None
            found = series_of(Rows(kept, jobs, self.commits, duplicates), self._config, selection)
            del rows, kept
            for _, of_model in groupby(found, key=lambda series: series.key.model):
                empty = False
                yield list(of_model)
        if empty:
            raise NothingFoundError(self.why_nothing(model, metric, where, since, until))

    def rows(
        self,
        model: str | None = None,
        *,
        metric: str | None = None,
        where: Conditions | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        job_ids: Iterable[str] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """ROWS, in batches. Excluded jobs are among them: leaving a job out of statistics loses nothing."""
        selection = Selection.of(where, None, since, until)
        if job_ids is None:
            batches = self._batches(model, metric)
        else:
            models = None if model is None else self.models_named(model)
            batches = [self._of_jobs(list(job_ids)) & self._named(models, metric)]
        when = pl.coalesce("run_time", "time", "job_time")
        number = pl.col("job_id").cast(pl.UInt64, strict=False)  # for runs that began in the same second
        empty = True
        for batch in batches:
            rows, jobs = self._rows(batch, text=True)
            context = jobs.rename(JOB_COLUMN_IN_ROWS).drop("service", "repo", "test_config")
            rows = rows.join(context, on="job").filter(selection.holds(when))
            rows = rows.filter(conditions.rows_meet(rows, selection.where))
            if rows.height:
                empty = False
                order = "model", when, number, "stored_at", "line", "row"
                yield rows.sort(order, nulls_last=True).select(ROWS.names())
        if empty and job_ids is None:
            raise NothingFoundError(self.why_nothing(model, metric, where, since, until))

    @cached_property
    def commits(self) -> pl.DataFrame:
        """Each stored commit's place in their order. A clone is looked for at logscan.toml, else here."""
        jobs = self._snapshot.read("jobs", columns=["commit", "commit_time", "run_time", "time"])
        return commit_places(jobs, self._config.path.parent if self._config.path else Path.cwd())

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
        resolved = self._resolve(index).entries.select("entry", "rank", "service", "repo", "result_file")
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
        return resolve(with_new_names(entries, self._config.renamed))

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
        rows = with_new_names(rows, self._config.renamed)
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

    @cached_property
    def _rows_by_model(self) -> dict[str | None, int]:
        """In the order of today's names."""
        counts: Counter[str | None] = Counter()
        for model, rows in self._snapshot.rows_by_model().items():
            counts[model and self._config.renamed.model.get(model, model)] += rows
        return dict(sorted(counts.items(), key=lambda item: item[0] or ""))

    def _batches(self, model: str | Sequence[str] | None, metric: str | None) -> list[pl.Expr]:
        names = self.models() if model is None else self.models_named(model)
        groups = [names] if len(names) == 1 else []
        size = _BATCH_ROWS
        for name in names if len(names) > 1 else ():
            if size + self._rows_by_model[name] > _BATCH_ROWS:
                groups.append([])
                size = 0
            groups[-1].append(name)
            size += self._rows_by_model[name]
        nameless = model is None and None in self._rows_by_model
        batches = [_MODEL.is_null() & self._named(None, metric)] if nameless else []
        return batches + [self._named(group, metric) for group in groups]

    def _named(self, models: list[str] | None, metric: str | None) -> pl.Expr:
        """The stored rows of these models and this metric, under today's names or old ones."""
        renamed, rows = self._config.renamed, pl.lit(True)
        metrics = None if metric is None else [renamed.metric.get(metric, metric)]
        for column, wanted, renames in (
            ("model", models, renamed.model),
            ("metric", metrics, renamed.metric),
        ):
            if wanted is not None:
                names = sorted({*wanted, *(old for old, new in renames.items() if new in wanted)})
                rows &= pl.col(column).is_in(pl.Series(names, dtype=pl.String).implode())
                if names:  # a range lets Parquet skip groups of rows
                    rows &= pl.col(column).is_between(pl.lit(names[0]), pl.lit(names[-1]))
        return rows

    def why_nothing(
        self,
        model: str | Sequence[str] | None = None,
        metric: str | None = None,
        where: Conditions | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> str:
        if not self._index.height:
            return (
                f"the store {self._root} is empty. Fill it with `logscan import PATH`, `logscan fetch --repo "
                "OWNER/NAME --workflow FILE` or, for PyTorch's smoke test, `logscan fetch --query last-65`. "
                "Or try `logscan demo`."
            )
        if not self.models():
            return (
                "no job in the store has a result with a model's name. See `logscan list`, then add a "
                "pattern for your format to logscan.toml, or import with --model."
            )
        models = None if model is None else self.models_named(model)
        model = model if model is None or isinstance(model, str) else ", ".join(model[:3])
        if model is not None and not set(models or ()) & set(self.models()):
            return no_such("the store", "model", model, self.models())
        held = self._snapshot.read("measurements", self._named(models, None), ["metric", "params"]).unique()
        metrics = with_new_names(held, self._config.renamed)["metric"].unique().sort().to_list()
        if metric is not None and metric not in metrics:
            return no_such(model or "the store", "metric", metric, metrics)
        jobs = self._snapshot.read("jobs", columns=["context", "run_time", "time"])
        reason = why_unselected(held["params"], jobs, where or {}, since, until)
        return reason or f"every job with such results is excluded in {self._config.path}."


def _among(column: str, frame: pl.DataFrame) -> pl.Expr:
    return pl.col(column).is_in(frame[column].implode())
