"""Which of the store's runs are a job's baseline: those of the main branch that came before it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from ...core.records import TIME, JobResults, Series, SeriesKey, same_commit
from ..job_effects import column_of

MAIN_BRANCHES = ("main", "master", "trunk")
_PULL_REQUEST = "pull-request:"
_COLUMNS = ("job_id", "value", "time", "commit", "branch")


@dataclass(frozen=True, slots=True, kw_only=True)
class BaselineChoice:
    """What is known of where the checked runs stand in the history."""

    places: Mapping[str, datetime | None] = field(default_factory=dict)  # the time that sorts each commit
    start: datetime | None = None  # when they ran, unless they are the newest
    base: datetime | None = None  # the place of the commit to compare with
    base_branch: str | None = None  # a pull request's target
    head_branch: str | None = None  # and its own
    any_branch: bool = False  # the user chose the branch
    several_machines: bool = True  # False spares a look at each series, where all jobs state the same
    same_name: Collection[str] = ()  # the jobs that have the same name


@dataclass(frozen=True, slots=True, eq=False)
class PriorRuns:
    series: list[Series]
    jobs: list[str]  # oldest first
    branches: Mapping[tuple[object, ...], str]  # of the baseline, for each source that has several

    def branch_of(self, key: SeriesKey) -> str | None:
        return self.branches.get(_source(key))


def prior_runs(runs: Sequence[JobResults], history: Sequence[Series], choice: BaselineChoice) -> PriorRuns:
    """The history without the runs themselves, their copies, other branches, and whatever came later."""
    if not history:
        return PriorRuns([], [], {})
    heights = [one.points.height for one in history]
    sources = {source: n for n, source in enumerate(dict.fromkeys(_source(one.key) for one in history))}
    points = pl.DataFrame([column_of([one.points for one in history], name) for name in _COLUMNS])
    place = pl.col("commit").replace_strict(choice.places, default=None, return_dtype=TIME)
    points = points.with_columns(
        series=np.repeat(np.arange(len(history)), heights),
        source=np.repeat([sources[_source(one.key)] for one in history], heights),
        place=pl.coalesce(place, "time") if choice.places else "time",
    )
    own = pl.col("job_id").is_in([run.job.job_id for run in runs])
    chosen = {} if choice.any_branch else _main_branches(points.remove(own), choice)
    on_main = pl.col("branch").is_null() | ~pl.col("source").is_in(list(chosen))
    for source, names in chosen.items():
        on_main |= (pl.col("source") == source) & pl.col("branch").is_in(names)
    copies = pl.col("job_id").is_in([job for run in runs for job in _copies(run, history, points)])
    later = _is_later(runs, points.filter(on_main), choice)
    # Where times are missing or tie, only the order tells what came after a stored run.
    no_earlier = (pl.col("time") >= pl.col("time").filter(own).min()).fill_null(True).over("series")
    later = later.fill_null(False) | (own.cum_max().over("series") & no_earlier & (choice.base is None))
    kept = points.select(on_main & ~(own | copies | later)).to_series()

    masks = np.split(kept.to_numpy(), np.cumsum(heights)[:-1])
    series = [_only(one, mask) for one, mask in zip(history, masks, strict=True) if mask.any()]
    order = points.filter(kept).with_columns(at=pl.int_range(pl.len()).over("series"))
    order = order.group_by("job_id").agg(pl.min("place", "time"), pl.max("at"))
    branches = {source: " and ".join(chosen[n]) for source, n in sources.items() if chosen.get(n)}
    return PriorRuns(series, order.sort("place", "time", "at", "job_id")["job_id"].to_list(), branches)


def _source(key: SeriesKey) -> tuple[object, ...]:
    return key.service, key.repo, key.test_config


def _only(series: Series, mask: np.ndarray) -> Series:
    at = mask.nonzero()[0]
    if len(at) == len(mask):
        return series
    return replace(series, points=series.points.head(len(at)) if at[-1] < len(at) else series.points[at])


def _main_branches(points: pl.DataFrame, choice: BaselineChoice) -> dict[int, list[str]]:
    """For each source: the pull request's target, else the main branch, else the branch with most runs."""
    seen = defaultdict(list)
    counted = points.drop_nulls("branch").group_by("source", "branch").agg(n=pl.n_unique("job_id"))
    for source, branch, _ in counted.sort("n", "branch", descending=[True, False]).iter_rows():
        seen[source].append(branch)

    def choose(branches: list[str]) -> list[str]:
        for wanted in ((choice.base_branch,), MAIN_BRANCHES):
            if found := [name for name in branches if name.removeprefix("refs/heads/") in wanted]:
                return found
        return [
            name for name in branches if not name.startswith(_PULL_REQUEST) and name != choice.head_branch
        ][:1]

    return {source: choose(branches) for source, branches in seen.items()}


def _is_later(runs: Sequence[JobResults], on_main: pl.DataFrame, choice: BaselineChoice) -> pl.Expr:
    place, after_start = pl.col("place"), pl.col("time") > choice.start if choice.start else pl.lit(False)
    if choice.base:
        return place > choice.base
    commit = next((run.job.commit for run in runs if run.job.commit), None)
    stored = on_main.drop_nulls(["commit", "place"]).unique("commit").select("commit", "place").iter_rows()
    # A re-run of an old commit is judged at that commit's place.
    own_place = next((at for name, at in stored if commit and name and same_commit(name, commit)), None)
    if own_place is None:
        return after_start
    return (
        pl.when(pl.col("commit").is_null() | (place == own_place))
        .then(after_start)
        .otherwise(place > own_place)
    )


def _copies(run: JobResults, history: Sequence[Series], points: pl.DataFrame) -> list[str]:
    """The ids under which the same results are held, as pasted rows are: the same times and values."""
    printed = defaultdict(list)
    for m in run.measurements:
        # Counts and statuses repeat from job to job, so they identify none.
        if m.time and m.value is not None and m.unit != "count":
            printed[m.model, m.metric].append((m.time, m.value))
    if not printed:
        return []
    # A pasted row may have lost the fraction of its second, and some digits.
    second, every_time = timedelta(seconds=1), [time for ours in printed.values() for time, _ in ours]
    meanwhile = points.filter(pl.col("time").is_between(min(every_time) - second, max(every_time)))
    same: dict[str, bool] = {}
    for n, job_id, time, held in meanwhile.select("series", "job_id", "time", "value").iter_rows():
        if ours := printed.get(history[n].key[:2]):
            times, values = zip(*ours, strict=True)
            if min(times) - second <= time <= max(times):
                agrees = held in values or any(round(v, d) == held for v in values for d in range(3, 7))
                same[job_id] = same.get(job_id, True) and agrees
    return [job_id for job_id, agrees in same.items() if agrees]
