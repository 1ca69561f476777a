"""Which runs are those of the main branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..core.git import ask_git
from ..core.selection import ANY_BRANCH, meets
from ..core.series_key import SOURCE_FIELDS, SeriesKey

_USUAL_NAMES = ("main", "master", "trunk", "develop")
_PULL_REQUESTS = ("pull-request:", "pull/", "refs/pull/")
# A branch with a usual name is really in use if no other has over this many times its runs,
_BUSIER = 4
# or if it has this many runs since the busiest branch began.
_ENOUGH_RUNS = 5

Source = tuple[str | None, ...]
_BRANCH = pl.col("branch").str.strip_prefix("refs/heads/")


@dataclass(frozen=True)
class Checkout:
    """What is known of the place where logscan runs."""

    folder: Path  # which may lie in a clone
    target: str | None = None  # the branch that the pull request of this CI job is for
    head: str | None = None  # the branch that the pull request is from

    def default_branch(self) -> str | None:
        found = ask_git(self.folder, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
        return found.removeprefix("origin/") or None


class _Branch(NamedTuple):
    name: str
    runs: int
    times: list[datetime]  # ascending

    def overlaps(self, other: "_Branch") -> bool:
        """Whether the two had runs in the same period. Without dates, they may have."""
        if not (self.times and other.times):
            return True
        return self.times[0] <= other.times[-1] and other.times[0] <= self.times[-1]


class MainBranches:
    """The main branch of each source. A run that states no branch counts as one of main's."""

    def __init__(self, jobs: pl.DataFrame, checkout: Checkout) -> None:
        when = pl.coalesce("run_time", "time").drop_nulls().sort()
        counted = jobs.drop_nulls("branch").group_by(*SOURCE_FIELDS, _BRANCH).agg(n=pl.len(), times=when)
        counted = counted.sort("n", "branch", descending=[True, False])
        sources = counted.partition_by(SOURCE_FIELDS, as_dict=True)
        stated = checkout.target, checkout.default_branch() if counted.height > len(sources) else None
        # A branch that was renamed has several names.
        self.names: dict[Source, list[str]] = {
            source: _main_of(
                [_Branch(*row) for row in own["branch", "n", "times"].rows()], stated, checkout.head
            )
            for source, own in sources.items()
        }

    def of_jobs(self, jobs: pl.DataFrame, wanted: str | None) -> pl.Series:
        """Whether each job is on the wanted branch. None wants the main one."""
        return self._chosen(jobs, wanted, [()]).to_series()

    def of_points(
        self, points: pl.DataFrame, keys: Sequence[SeriesKey], jobs: pl.DataFrame, wanted: str | None
    ) -> pl.Series:
        """The same for points. A local run that has joined a series goes by that series' main branch."""
        sources: dict[Source, int] = {}
        of_series = pl.Series([sources.setdefault(key.source, len(sources)) for key in keys], dtype=pl.UInt64)
        table = pl.concat(self._chosen(jobs, wanted, list(sources) or [()]).get_columns())
        return table.gather(of_series.gather(points["series"]) * jobs.height + points["job"])

    def _chosen(self, jobs: pl.DataFrame, wanted: str | None, sources: Sequence[Source]) -> pl.DataFrame:
        """A row for each job, and a column for each source that it may count for."""
        runs = jobs.select(_BRANCH, *SOURCE_FIELDS)
        kinds = runs.unique()

        def is_chosen(branch: str | None, main: list[str]) -> bool:
            if wanted is None:
                return branch is None or branch in main
            return wanted == ANY_BRANCH or meets("branch", branch, wanted) or (not branch and wanted in main)

        def main_of(source: Source, own: Source) -> list[str]:
            return self.names.get(source) or self.names.get(own, [])

        chosen = (
            pl.Series(
                str(n), [is_chosen(row[0], main_of(source, row[1:])) for row in kinds.rows()], pl.Boolean
            )
            for n, source in enumerate(sources)
        )
        found = runs.join(
            kinds.with_columns(chosen), on=runs.columns, nulls_equal=True, maintain_order="left"
        )
        return found.drop(runs.columns)


def _main_of(branches: Sequence[_Branch], stated: Sequence[str | None], head: str | None) -> list[str]:
    """The main branch's name, then its former names. `branches` has the busiest first."""
    by_name = {branch.name: branch for branch in branches}
    own = [
        b
        for b in branches
        if not b.name.startswith(_PULL_REQUESTS) and (b.name != head or b.name in _USUAL_NAMES)
    ]
    usual = [by_name[name] for name in _USUAL_NAMES if name in by_name]
    named = (by_name[name] for name in stated if name in by_name)
    main = next(iter([*named, *(branch for branch in usual if _is_in_use(branch, own[0])), *own]), None)
    if main is None:
        return []
    # Main continues master, if the one began when the other ended.
    return [main.name, *(b.name for b in usual if main in usual and b != main and not b.overlaps(main))]


def _is_in_use(branch: _Branch, busiest: _Branch) -> bool:
    since = sum(time >= busiest.times[0] for time in branch.times) if busiest.times else branch.runs
    return branch.runs * _BUSIER >= busiest.runs or since >= _ENOUGH_RUNS
