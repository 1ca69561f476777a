"""Which of the store's runs are a job's baseline: those that came before it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl

from ...core.frames import stacked
from ...core.records import TIME, Job, Series, same_commit
from ...core.series_key import SeriesKey


@dataclass(frozen=True, slots=True, kw_only=True)
class BaselineChoice:
    """What is known of where the checked runs stand in the history."""

    places: Mapping[str, datetime | None] = field(default_factory=dict)  # the time that sorts each commit
    start: datetime | None = None  # when they ran, unless they are the newest
    base: datetime | None = None  # the place of the commit to compare with
    # The names of each source's main branch, unless the user chose the branch.
    branches: Mapping[tuple[str | None, ...], Sequence[str]] = field(default_factory=dict)
    target: str | None = None  # the branch that the pull request is for
    # For alerts, where a run that is as bad as the one before it confirms the regression.
    blames_later_runs: bool = False
    several_machines: bool = True  # False spares a look at each series, where all jobs state the same
    same_name: Collection[str] = ()  # the jobs that have the same name

    def target_without_runs(self, key: SeriesKey) -> str | None:
        """The pull request's target, if another branch stands in for it."""
        names = self.branches.get(key.source)
        return self.target if names and self.target not in names else None

    def branch_of(self, key: SeriesKey) -> str | None:
        return " and ".join(self.branches.get(key.source, ())) or None


@dataclass(frozen=True, slots=True, eq=False)
class PriorRuns:
    series: list[Series]
    points: pl.DataFrame  # theirs, stacked, each with the `place` of its commit

    def jobs(self) -> list[str]:
        """Oldest first."""
        order = self.points.with_columns(at=pl.int_range(pl.len()).over("series"))
        order = order.group_by("job_id").agg(pl.min("place", "time"), pl.max("at"))
        return order.sort("place", "time", "at", "job_id")["job_id"].to_list()


def prior_runs(jobs: Sequence[Job], history: Sequence[Series], choice: BaselineChoice) -> PriorRuns:
    """The history without these jobs themselves and whatever came later."""
    if not history:
        return PriorRuns([], pl.DataFrame())
    points = stacked([one.rows for one in history], "job_id", "time", "commit")
    place = pl.col("commit").replace_strict(choice.places, default=None, return_dtype=TIME)
    points = points.with_columns(
        place=pl.coalesce(place, "time") if choice.places else "time",
        own=pl.col("job_id").is_in([job.job_id for job in jobs]),
    )
    own, later = pl.col("own"), _is_later(jobs, points, choice).fill_null(False)
    if choice.base is None and points["own"].any():
        # Where times are missing or tie, only the order tells what came after a stored run.
        no_earlier = (pl.col("time") >= pl.col("time").filter(own).min()).fill_null(True)
        later |= (own.cum_max() & no_earlier).over("series")
    kept = points.filter(~(own | later))
    positions, ends = kept["at"].to_list(), np.bincount(kept["series"], minlength=len(history)).cumsum()
    parts = zip(history, pairwise([0, *ends.tolist()]), strict=True)
    series = [_only(one, positions[start:end]) for one, (start, end) in parts if start < end]
    return PriorRuns(series, kept)


def _only(series: Series, at: list[int]) -> Series:
    if len(at) == series.rows.height:
        return series
    return replace(series, points=series.rows[: len(at)] if at[-1] < len(at) else series.points[at])


def _is_later(jobs: Sequence[Job], points: pl.DataFrame, choice: BaselineChoice) -> pl.Expr:
    place, after_start = pl.col("place"), pl.col("time") > choice.start if choice.start else pl.lit(False)
    if choice.base:
        return place > choice.base
    if not (commit := next((job.commit for job in jobs if job.commit), None)):
        return after_start
    stored = points.drop_nulls(["commit", "place"]).unique("commit").select("commit", "place").iter_rows()
    # A re-run of an old commit is judged at that commit's place.
    own_place = next((at for name, at in stored if name and same_commit(name, commit)), None)
    if own_place is None:
        return after_start
    return (
        pl.when(pl.col("commit").is_null() | (place == own_place))
        .then(after_start)
        .otherwise(place > own_place)
    )
