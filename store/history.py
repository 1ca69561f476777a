"""The store as commands read it: jobs, rows and series, each job counted once."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import polars as pl

from ..core.config import Config, has_wildcard, matches
from ..core.errors import LogscanError
from ..core.executors import read_ahead
from ..core.frames import compact, positions_in
from ..core.records import JOB_KEY, JOBS, MEASUREMENTS, ROWS, Job, JobResults, Measurements, Series
from ..core.selection import ANY_BRANCH, Selection, meeting, plain_name, stated_in
from ..scrapers.shards import PYTORCH_REPO, config_of
from .commit_order import changes_only_docs, commit_places
from .duplicates import SECOND, Duplicates, without_duplicates
from .folder import Store
from .jobs import MADE_UP, Resolved, beside_jobs, real_ids, resolve
from .main_branch import Checkout, MainBranches
from .named_runs import NamedRuns
from .nothing_found import no_such, why_unselected
from .renames import with_new_names
from .series import STORED, Rows, identified, series_of
from .summaries import WantedSummaries, as_rows, named_summaries

log = logging.getLogger(__name__)

# Whole-store commands read this many rows at a time, which bounds their memory.
_BATCH_ROWS = 600_000
_MODEL = pl.col("model")
_MAIN_BRANCH = Selection()
_EVERYTHING = Selection(branch=ANY_BRANCH)


class NothingFoundError(LogscanError):
    """No stored result is of the kind asked for."""


class History:
    def __init__(self, store: Store, config: Config, checkout: Checkout | None = None) -> None:
        self._checkout = checkout or Checkout(Path.cwd())
        self._root = store.root
        self._snapshot = store.snapshot()
        self._config = config

    def models(self) -> list[str]:
        return [model for model in self._rows_by_model if model is not None]

    def has_metric(self, names: Sequence[str]) -> bool:
        return bool(self._snapshot.read("measurements", self._named("metric", names), ["metric"]).height)

    def models_named(self, model: str | Sequence[str]) -> list[str]:
        """The model of this name, else those that it matches with * and ?. Several names are exact."""
        if not isinstance(model, str):
            wanted = {self._config.renamed.model.get(name, name) for name in model}
            return [name for name in self.models() if name in wanted]
        model = self._config.renamed.model.get(model, model)
        if not has_wildcard(model) or model in self._rows_by_model:
            return [model]
        return [name for name in self.models() if matches(name, model)]

    def series(self, selection: Selection = _MAIN_BRANCH, *, detail: bool = False) -> list[Series]:
        return [series for found in self.by_model(selection, detail=detail) for series in found]

    def by_model(
        self, selection: Selection = _MAIN_BRANCH, *, detail: bool = False
    ) -> Iterator[list[Series]]:
        """Each model's series in turn. Raises, saying what the store does hold, if there are none."""
        empty = True
        for sides in read_ahead(self._sides(selection, NamedRuns([], self._config), detail)):
            for _, of_model in groupby(sides[STORED], key=lambda series: series.key.model):
                empty = False
                yield list(of_model)
        if empty:
            raise NothingFoundError(self.why_nothing(selection))

    def beside(self, selection: Selection, *groups: Sequence[JobResults]) -> list[list[Series]]:
        """The stored series, and then those of each group of runs, all named alike and in the same units.

        The runs' results that name no model get the model "".
        """
        batches = list(self._sides(selection, NamedRuns(groups, self._config), detail=False))
        return [[one for sides in batches for one in sides[side]] for side in range(len(groups) + 1)]

    def _sides(
        self, selection: Selection, named: NamedRuns, detail: bool
    ) -> Iterator[dict[int, list[Series]]]:
        selection = self._as_stored(selection)
        if selection.branch is None and self._other_branches:
            log.info(
                "Left out: %s. --where branch=NAME chooses one, and branch='*' all.", self._other_branches
            )
            self._other_branches = ""
        commits = commit_places(named.jobs, None).join(self.commits, on="commit", how="anti")
        commits = pl.concat([self.commits, commits])
        summaries = WantedSummaries(
            selection, self._config, commits, lambda: named.has_statuses or self._snapshot.has_any("status")
        )
        batches = self._batches(summaries.members, named.models, summaries.metrics)
        # An empty column is as slow to read as a full one, so finding them pays over many batches.
        unread = [name for name in MEASUREMENTS if len(batches) > 2 and not self._snapshot.has_any(name)]
        unread += [] if detail else ["text"]
        for batch in batches:
            rows, jobs = self._with_entries(batch & _MODEL.is_not_null(), *unread)
            rows, jobs = named.added_to(rows, jobs.with_columns(side=STORED), batch)
            if rows.height:
                found = Rows(without_duplicates(rows), jobs, commits, self.branches)
                del rows
                yield summaries.beside(series_of(found, self._config, summaries.members))
        yield summaries.of_suites()

    def names_summary(self, selection: Selection) -> bool:
        return bool(named_summaries(selection, self._config))

    def rows(self, selection: Selection = _EVERYTHING) -> Iterator[pl.DataFrame]:
        """ROWS, in batches. Excluded jobs are among them: leaving a job out of statistics loses nothing."""
        if self.names_summary(selection):
            yield from map(as_rows, self.series(selection))
            return
        selection = self._as_stored(selection)
        when = pl.coalesce("run_time", "time", "job_time")
        number = pl.col("job_id").cast(pl.UInt64, strict=False)  # for runs that began in the same second
        empty = True
        for batch in self._batches(selection):
            rows, jobs = self._with_entries(batch)
            on_branch = self.branches.of_jobs(jobs, selection.branch)
            rows = beside_jobs(identified(rows, jobs), jobs.filter(on_branch)).filter(selection.holds(when))
            rows = rows.filter(metric=selection.metric) if selection.metric else rows
            for name, wanted in selection.where.items():
                rows = rows.filter(meeting(name, stated_in(rows, name), wanted))
            if rows.height:
                empty = False
                order = "model", when, number, "stored_at", "line", "row"
                yield rows.sort(order, nulls_last=True).select(ROWS.names())
        if empty:
            raise NothingFoundError(self.why_nothing(selection))

    def rows_of_jobs(self, job_ids: Sequence[str]) -> pl.DataFrame:
        """Their measurements, each result once."""
        return without_duplicates(self._with_entries(_among("entry", self._of_jobs(job_ids)), "text")[0]).rows

    def _as_stored(self, selection: Selection) -> Selection:
        """A renamed metric goes by its new name, and a PyTorch job's whole name finds its configuration."""
        where = dict(selection.where)
        for name in (name for name in where if plain_name(name) == "test_config"):
            if where[name] not in self._entries["test_config"]:
                where[name] = config_of(where[name], PYTORCH_REPO)
        metric = selection.metric and self._config.renamed.metric.get(selection.metric, selection.metric)
        return replace(selection, metric=metric, where=where)

    @cached_property
    def commits(self) -> pl.DataFrame:
        """Each stored commit's place in their order."""
        return commit_places(self._entries, self._checkout.folder)

    def changes_only_docs(self, old: str, new: str) -> bool:
        return changes_only_docs(self._checkout.folder, old, new)

    @cached_property
    def branches(self) -> MainBranches:
        return MainBranches(self._jobs_on_branches, self._checkout)

    @cached_property
    def _jobs_on_branches(self) -> pl.DataFrame:
        return self._resolve(self._with_copies(pl.col("branch").is_not_null())).jobs

    @cached_property
    def _other_branches(self) -> str:
        """In words, the runs that are not the main branch's."""
        jobs = self._jobs_on_branches
        others = jobs.filter(~self.branches.of_jobs(jobs, None))["branch"]
        names = others.unique().sort().to_list()
        more = f" and {len(names) - 3:,} more" if names[3:] else ""
        return f"the runs of other branches than the main one ({', '.join(names[:3])}{more})" if names else ""

    def jobs(self) -> pl.DataFrame:
        """Every job, oldest first."""
        jobs = self._resolve(self._entries).jobs.remove(pl.col("job_id").is_in(list(self.twins())))
        order = pl.coalesce("run_time", "time"), "time", "stored_at", "job_id"
        return jobs.sort(order, nulls_last=True).select(JOBS.names())

    def job(self, job_id: str) -> Job | None:
        found = self._one(job_id)
        return Job.from_row(found.row(0, named=True)) if found.height else None

    def results(self, job_id: str, *, numbered: bool = False) -> JobResults | None:
        """One job's measurements. Leave `numbered` off if `beside` will number them with the history."""
        found = self._one(job_id)
        if not found.height:
            return None
        rows, jobs = self._with_entries(_among("entry", self._of_jobs([found["job_id"][0]])))
        rows = identified(rows, jobs) if numbered else without_duplicates(rows).relabelled()
        ours = jobs.join(found, on=JOB_KEY, how="semi", nulls_equal=True)
        rows = rows.join(ours, on="job", how="semi").sort("rank", "line", "row").select(MEASUREMENTS.names())
        return JobResults(Job.from_row(found.row(0, named=True)), Measurements(rows))

    def entries(self, job_ids: Sequence[str] | None = None) -> pl.DataFrame:
        """How jobs arrived: a row for each file that tells of a job, the copy in force first."""
        entries = self._entries if job_ids is None else self._of_jobs(job_ids)
        columns = ["entry", "origin", "digest", "receipt", "stored_at", "measurements", "run_time", "time"]
        resolved = self._resolve(entries).entries.select("entry", "rank", "service", "repo", "result_file")
        return entries.select(*columns, "job_id", "stored_id").join(resolved, on="entry").sort("rank")

    def jobs_in(self, receipt: str) -> int:
        return self._snapshot.read("jobs", pl.col("receipt") == receipt, ["entry"]).height

    def twins(self, job_ids: Sequence[str] | None = None) -> dict[str, str]:
        """Maps each job that has no id and only repeats the rows of another to that other."""
        unnamed = (self._entries if job_ids is None else self._of_jobs(job_ids)).filter(MADE_UP)
        if not unnamed.height or self._entries["digest"].n_unique() == 1:
            return {}
        theirs = self._snapshot.read("measurements", _among("entry", unnamed), ["model", "time"])
        seconds = theirs.select(SECOND.unique())["time"].implode()
        alike = _among("model", theirs.unique("model")) & SECOND.is_in(seconds)
        rows, jobs = self._with_entries(_among("entry", unnamed) | alike, "text")
        names = dict(jobs.select("job", "job_id").iter_rows())
        asked = set(unnamed["job_id"])
        return {
            names[job]: names[twin]
            for job, twin, _ in Duplicates(rows).twin_jobs().rows()
            if names[job] in asked
        }

    def contradicted(self, job_ids: Sequence[str]) -> pl.DataFrame:
        """Rows of these jobs that a better entry overrules with another result: entry, model and metric."""
        rows, _ = self._with_entries(_among("entry", self._of_jobs(job_ids)), "text")
        disputed = Duplicates(rows).superseded().group_by("row").agg(pl.any("agree")).remove("agree")
        return rows.join(disputed, on="row", how="semi").select("entry", "model", "metric")

    @cached_property
    def _entries(self) -> pl.DataFrame:
        """All are read at once, since choosing some while reading takes as long."""
        return real_ids(compact(self._snapshot.read("jobs")).with_columns(stored_id="job_id"))

    def _with_copies(self, entries: pl.Expr) -> pl.DataFrame:
        """These entries, and the others of their jobs, which may know more about them."""
        return self._entries.filter(pl.col("job_id").is_in(pl.col("job_id").filter(entries).implode()))

    def _of_jobs(self, job_ids: Sequence[str]) -> pl.DataFrame:
        wanted = pl.Series(job_ids, dtype=pl.String).implode()
        return self._with_copies(pl.col("job_id").is_in(wanted) | pl.col("stored_id").is_in(wanted))

    def _resolve(self, entries: pl.DataFrame) -> Resolved:
        return resolve(with_new_names(entries, self._config.renamed))

    def _one(self, reference: str) -> pl.DataFrame:
        """The job with this id. Where repositories share an id, `REPO#ID` chooses."""
        repo, _, job_id = reference.rpartition("#")
        jobs = self._resolve(self._of_jobs([reference, job_id])).jobs
        if repo and reference not in jobs["job_id"]:
            jobs = jobs.filter(pl.col("repo").fill_null("-").str.to_lowercase() == repo.lower())
        if jobs.height > 1:
            choices = " or ".join(f"{name or '-'}#{job_id}" for name in jobs["repo"])
            raise LogscanError(f"several repositories have a job {job_id}. Write {choices}.")
        return jobs

    def _with_entries(self, where: pl.Expr, *unread: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Rows, each beside what its entry says, and their jobs. The `unread` columns are null."""
        columns = [name for name in ("entry", *MEASUREMENTS) if name not in unread]
        rows = compact(self._snapshot.read("measurements", where, columns)).with_row_index("row")
        rows = rows.with_columns(**{name: pl.lit(None, MEASUREMENTS[name]) for name in unread})
        rows = with_new_names(rows, self._config.renamed)
        entries, jobs = self._resolve(self._with_copies(_among("entry", rows)))
        of_rows = compact(entries).drop("entry")[positions_in(entries["entry"], rows["entry"])]
        return rows.hstack(of_rows), jobs

    @cached_property
    def _rows_by_model(self) -> dict[str | None, int]:
        """In the order of today's names."""
        counts: Counter[str | None] = Counter()
        for model, rows in self._snapshot.rows_by_model().items():
            counts[model and self._config.renamed.model.get(model, model)] += rows
        return dict(sorted(counts.items(), key=lambda item: item[0] or ""))

    def _batches(
        self, selection: Selection, more_models: Sequence[str] = (), metrics: Sequence[str] = ()
    ) -> list[pl.Expr]:
        """Conditions on the stored rows, each for a few whole models. `metrics` replace the selection's."""
        names = self.models() if selection.model is None else self.models_named(selection.model)
        names = sorted({*names, *more_models})
        groups = [names] if len(names) == 1 else []
        size = 0
        for name in names if len(names) > 1 else ():
            if not groups or size + self._rows_by_model.get(name, 0) > _BATCH_ROWS:
                groups.append([])
                size = 0
            groups[-1].append(name)
            size += self._rows_by_model.get(name, 0)
        nameless = [_MODEL.is_null()] if selection.model is None and None in self._rows_by_model else []
        batches = [*nameless, *(self._named("model", group) for group in groups)]
        if not (metrics := metrics or ([selection.metric] if selection.metric else [])):
            return batches
        # Namesakes are numbered by all that their runs printed.
        numbered = pl.col("details").is_not_null() | pl.col("work").is_not_null()
        return [batch & (self._named("metric", metrics) | numbered) for batch in batches]

    def _named(self, column: str, wanted: Sequence[str]) -> pl.Expr:
        """The stored rows of these models or metrics, under today's names or old ones."""
        renames = getattr(self._config.renamed, column)
        names = sorted({*wanted, *(old for old, new in renames.items() if new in wanted)})
        rows = pl.col(column).is_in(pl.Series(names, dtype=pl.String).implode())
        # A range lets Parquet skip groups of rows.
        return rows & pl.col(column).is_between(pl.lit(names[0]), pl.lit(names[-1])) if names else rows

    def why_nothing(self, selection: Selection = _MAIN_BRANCH) -> str:
        if not self._entries.height:
            return (
                f"the store {self._root} is empty. Fill it with `logscan import PATH`, `logscan fetch --repo "
                "OWNER/NAME --workflow FILE` or, for PyTorch's smoke test, `logscan fetch --query last-65`. "
                "Or try `logscan demo`."
            )
        if not self.models():
            return (
                "no job in the store has a result with a model's name. `logscan discover` lists the numbers "
                "that --take can read. For results that name no model, import with --model."
            )
        if self.names_summary(selection):
            return "no selected job has the results that this summary needs. See `logscan list`."
        model, metric = selection.model, selection.metric
        models = self.models() if model is None else self.models_named(model)
        model = model if model is None or isinstance(model, str) else ", ".join(model[:3])
        if model is not None and not set(models) & set(self.models()):
            return no_such("the store", "model", model, self.models())
        held = self._snapshot.read(
            "measurements", self._named("model", models), ["metric", "labels"]
        ).unique()
        metrics = with_new_names(held, self._config.renamed)["metric"].unique().sort().to_list()
        if metric is not None and metric not in metrics:
            return no_such(model or "the store", "metric", metric, metrics)
        if reason := why_unselected(held["labels"], self._entries, selection):
            return reason
        if self._config.excluded:
            return f"every job with such results is excluded in {self._config.path}, or is on another branch."
        return "no run of the main branch has such results. Choose another with --where branch=NAME."


def _among(column: str, frame: pl.DataFrame) -> pl.Expr:
    return pl.col(column).is_in(frame[column].unique().implode())
