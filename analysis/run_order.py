"""Places runs on one axis, so that ranges of commits in different series can be compared."""

from collections.abc import Callable
from datetime import datetime
from functools import cache, cached_property
from typing import Literal, NamedTuple, Protocol

import polars as pl

from ..core.records import JOBS, same_commit

# Places, in seconds: after the first, up to and including the second. Open issues hold these numbers.
Range = tuple[float, float]
# Why a range of commits holds no change of code.
SameCode = Literal["same-commit", "only-docs"]
# Jobs that state no time come after all others, a second apart.
_AFTER_ALL_TIMES = 4e9


class RunRef(NamedTuple):
    job_id: str
    commit: str | None
    time: datetime | None
    url: str | None = None

    @property
    def name(self) -> str:
        """The same for all the results of one commit or, where none is stated, of one run."""
        # Each row of a table without job ids is a job of its own, and only its time ties it to others.
        return self.commit or (
            str(self.time) if self.job_id.startswith("row-") and self.time else self.job_id
        )


def overlap(a: Range, b: Range) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


class _History(Protocol):
    @property
    def commits(self) -> pl.DataFrame: ...
    def jobs(self) -> pl.DataFrame: ...
    def changes_only_docs(self, old: str, new: str) -> bool: ...


class RunOrder:
    def __init__(
        self,
        commits: pl.DataFrame | None = None,
        jobs: Callable[[], pl.DataFrame] = JOBS.to_frame,
        changes_only_docs: Callable[[str, str], bool] = lambda old, new: False,
    ) -> None:
        """`commits` gives each `commit` its `place`. `jobs` is called only if a run has no time."""
        placed = () if commits is None else commits["commit", "place"].drop_nulls().iter_rows()
        self._commits: dict[str, float] = {commit: time.timestamp() for commit, time in placed}
        self._jobs, self._changes_only_docs = jobs, cache(changes_only_docs)

    @classmethod
    def of(cls, history: _History) -> "RunOrder":
        return cls(history.commits, history.jobs, history.changes_only_docs)

    @cached_property
    def _untimed(self) -> dict[str, int]:
        """The rank of each job that states no time, and of each commit's first such job."""
        jobs = self._jobs().filter(pl.coalesce("run_time", "time").is_null())
        ranked = enumerate(jobs["job_id", "commit"].iter_rows())
        return {name: rank for rank, names in reversed(list(ranked)) for name in names if name}

    def of_commit(self, commit: str) -> float | None:
        """Its hash may be shortened."""
        places = (place for name, place in self._commits.items() if name and same_commit(name, commit))
        return self._commits.get(commit) or next(places, None)

    def place(self, run: RunRef, *, by_commit: bool = True) -> float:
        commit = run.commit if by_commit else None
        if commit in self._commits:
            return self._commits[commit]
        if run.time:
            return run.time.timestamp()
        return _AFTER_ALL_TIMES + self._untimed.get(commit or run.job_id, 0)

    def span(self, before: RunRef, after: RunRef) -> Range:
        """What lies between two runs. Runs of one commit are told apart by their times."""
        by_commit = self.place(before) < self.place(after)
        start, end = (self.place(run, by_commit=by_commit) for run in (before, after))
        return min(start, end - 0.001), end

    def same_code(self, old: str | None, new: str | None) -> SameCode | None:
        if not (old and new):
            return None
        if same_commit(old, new):
            return "same-commit"
        return "only-docs" if self._changes_only_docs(old, new) else None
