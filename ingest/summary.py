"""The account that a fetch or an import gives of itself."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..records import JOB_KEY
from ..store.duplicates import MADE_UP
from ..store.history import History

log = logging.getLogger(__name__)

NO_RESULTS = "its log holds no results that logscan can read"
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Gap:
    """A job that gave no results, and why."""

    job_id: str | None
    reason: str
    retry: bool = False  # whether trying again later may fill it
    file: str | None = None


@dataclass(frozen=True)
class Conflict:
    """A job that arrived again with other content. Both copies are archived, and the job counts once."""

    job_id: str
    reason: str


@dataclass(frozen=True)
class Collected:
    jobs: int
    logs: int
    with_results: int
    measurements: int
    gaps: list[Gap]
    new_jobs: int  # those that the store did not hold in any form
    conflicts: list[Conflict]
    unread: int  # the gaps where there was nothing to read, rather than nothing in it
    incomplete: str | None = None  # why the search for jobs stopped early


def tally(
    history: Callable[[], History],
    committed: Sequence[pl.DataFrame],
    kept: Sequence[dict[str, Any]],
    failures: Sequence[Gap],
    files: Mapping[str, str],
) -> Collected:
    """`committed` is the Writer's record, and `kept` holds the entries that needed no writing."""
    handed = (
        pl.concat(committed)
        if committed
        else pl.DataFrame(schema={"entry": pl.UInt64, "job_id": str, "new": bool})
    )
    stored = history()
    ours = [*handed["entry"], *(entry["entry"] for entry in kept)]
    job_ids = [*handed["job_id"].unique(), *(entry["job_id"] for entry in kept)]
    twins = stored.twins(job_ids)
    entries = stored.entries([*job_ids, *twins.values()]).with_columns(
        ours=pl.col("entry").is_in(pl.Series(ours, dtype=pl.UInt64).implode()),
        new=pl.col("entry").is_in(handed.filter("new")["entry"].implode()),
    )
    conflicts = _conflicts(stored, entries)
    unplaced = entries.filter(
        "new", MADE_UP, pl.col("measurements") > 0, pl.col("time").is_null(), origin="file"
    )
    if unplaced.height > 1:
        log.warning(
            "%d logs have no time stamps and no job id, so they are taken in the order given, or of their "
            "names. If that is not the order of the runs, name each by its run's number, as in 1041.log.",
            unplaced.height,
        )
    if twins:
        entries = entries.with_columns(pl.col("job_id").replace(twins)).with_columns(
            pl.coalesce(name, pl.col(name).max().over("job_id")) for name in ("service", "repo")
        )
    jobs = (
        entries.group_by(JOB_KEY, maintain_order=True)
        .agg(
            pl.col("ours").any(),
            new=pl.col("new").all(),
            logged=(pl.col("ours") & (pl.col("origin") != "table")).any(),
            measurements=pl.col("measurements").filter("ours").max(),
        )
        .filter("ours")
    )
    empty = jobs.filter(measurements=0)
    return Collected(
        jobs=jobs.height + len(failures),
        logs=int(jobs["logged"].sum()),
        with_results=jobs.height - empty.height,
        measurements=int(jobs["measurements"].sum()),
        gaps=[
            *sorted(failures, key=lambda gap: (gap.file or "", gap.job_id or "")),
            *(Gap(job_id, NO_RESULTS, file=files.get(job_id)) for job_id in empty["job_id"]),
        ],
        new_jobs=int(jobs["new"].sum()),
        conflicts=conflicts,
        unread=len(failures),
    )


def _conflicts(history: History, entries: pl.DataFrame) -> list[Conflict]:
    shared = entries.filter(pl.col("digest").n_unique().over(JOB_KEY) > 1, pl.col("ours").any().over(JOB_KEY))
    if not shared.height:
        return []
    logs = shared.filter(pl.col("origin") != "table")
    two_logs = logs.filter(pl.col("digest").n_unique().over(JOB_KEY) > 1, pl.col("ours").any().over(JOB_KEY))
    reasons = dict.fromkeys(two_logs["job_id"], "the store holds another log with this id")
    disputed = history.contradicted(shared["job_id"].unique().to_list()).join(shared, on="entry")
    for job_id, model, metric in disputed.select("job_id", "model", "metric").iter_rows():
        reasons.setdefault(job_id, f"the store holds another {model} {metric} for this id")
    conflicts = [Conflict(*item) for item in sorted(reasons.items())]
    for conflict in conflicts[:_MOST_WARNINGS]:
        log.warning(
            "job %s: %s, with different content. Both are kept, and the job counts once: see `logscan show`.",
            conflict.job_id,
            conflict.reason,
        )
    if conflicts[_MOST_WARNINGS:]:
        log.warning("%d more jobs conflict so; --format json lists them.", len(conflicts) - _MOST_WARNINGS)
    return conflicts
