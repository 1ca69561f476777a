"""The account that a fetch or an import gives of itself."""

import logging
from dataclasses import dataclass, field

import polars as pl

from ...core.records import JOB_KEY, has_own_id
from ..archive import Receipt
from ..history import History
from ..jobs import MADE_UP
from ..segments import among
from .layouts import warn_of_merged_folders

log = logging.getLogger(__name__)

NO_RESULTS = "its log holds no results that logscan can read"
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Gap:
    """A job that gave no results, and why."""

    job_id: str | None
    reason: str
    retry: bool = False  # whether trying again later may fill it
    too_large: bool = field(default=False, repr=False)  # to download
    file: str | None = None


@dataclass(frozen=True)
class Conflict:
    """A job that arrived again with other content. Both copies are archived, and the job counts once."""

    job_id: str
    reason: str


@dataclass(frozen=True)
class Collected:
    jobs: int  # with those whose log could not be fetched, and one for each file that could not be read
    logs: int
    with_results: int
    measurements: int
    gaps: list[Gap]
    new_jobs: int  # those that the store did not hold in any form
    conflicts: list[Conflict]
    unread: int  # the gaps where there was nothing to read, rather than nothing in it
    incomplete: str | None = None  # why the search for jobs stopped early
    known_jobs: int = 0  # those that the store held already
    result_files: int = 0  # from artifacts

    @property
    def unreadable_files(self) -> int:
        return sum(bool(gap.file) for gap in self.gaps[: self.unread])


@dataclass
class Tally:
    """What a fetch or an import has done so far. `summarise` turns it into the result."""

    receipts: dict[str, Receipt] = field(default_factory=dict)  # of the files read, by id
    new: set[str] = field(default_factory=set)  # those of them that the store lacked
    kept: set[str] = field(default_factory=set)  # receipts that needed no work
    job_ids: set[str] = field(default_factory=set)
    failures: list[Gap] = field(default_factory=list)
    empty: list[Gap] = field(default_factory=list)  # artifacts with no results

    def keep(self, receipt: str, job_id: str) -> None:
        self.kept.add(receipt)
        self.job_ids.add(job_id)


def summarise(stored: History, tally: Tally) -> Collected:
    job_ids, failures = list(tally.job_ids), tally.failures
    twins = stored.twins(job_ids)
    entries = stored.entries([*job_ids, *twins.values()]).with_columns(
        ours=among("receipt", {*tally.receipts, *tally.kept}),
        new=among("receipt", tally.new),
    )
    conflicts = _conflicts(stored, entries)
    warn_of_merged_folders(stored, tally.receipts, job_ids)
    unplaced = entries.filter(
        "new", MADE_UP, pl.col("measurements") > 0, pl.col("time").is_null(), origin="file"
    )
    if unplaced.height > 1:
        log.warning(
            "%d logs have no time stamps and no job id, so they are taken in the order given, or of their "
            "names. If that is not the order of the runs, name each by its date or its run's number, as "
            "in nightly-2026-03-02.log or 1041.log, or import each with --time.",
            unplaced.height,
        )
    if twins:
        entries = entries.with_columns(pl.col("job_id").replace(twins)).with_columns(
            pl.coalesce(name, pl.col(name).max().over("job_id")) for name in ("service", "repo")
        )
    ours, is_log = pl.col("ours"), pl.col("origin").is_in(["fetched", "file"])
    jobs = (
        entries.group_by(JOB_KEY, maintain_order=True)
        .agg(
            ours.any(),
            new=pl.col("new").all(),
            logged=(ours & is_log).any(),
            measurements=pl.col("measurements").filter(ours).max(),
            several=(pl.col("result_file") | MADE_UP).any()
            & ((ours & (pl.col("measurements") > 0)).sum() > 1),
            receipt=pl.col("receipt").filter(ours).first(),
        )
        .filter(ours)
    )
    # A result that is in several of a job's files counts once.
    in_several = (
        stored.rows_of_jobs(jobs.filter("several")["job_id"].to_list()).height if jobs["several"].any() else 0
    )
    empty = jobs.filter(measurements=0)
    with_results = set(jobs.filter(pl.col("measurements") > 0)["job_id"])
    no_results = [gap for gap in tally.empty if gap.job_id not in with_results]
    unfetched = {gap.job_id for gap in (*failures, *no_results) if not gap.file} - set(jobs["job_id"])
    explained = {gap.job_id for gap in failures if not gap.file}
    files = entries.filter(ours).unique("receipt")
    return Collected(
        jobs=jobs.height + len(unfetched) + sum(bool(gap.file) for gap in failures),
        logs=min(int(jobs["logged"].sum()), files.filter(is_log).height),
        with_results=jobs.height - empty.height,
        measurements=int(jobs.remove("several")["measurements"].sum()) + in_several,
        gaps=[
            *sorted(failures, key=lambda gap: (gap.file or "", gap.job_id or "")),
            *(
                _no_results(job_id, tally.receipts.get(r))
                for job_id, r in empty["job_id", "receipt"].rows()
                if job_id not in explained
            ),
            *no_results,
        ],
        new_jobs=int(jobs["new"].sum()),
        conflicts=conflicts,
        unread=len(failures),
        known_jobs=jobs.remove("new").height,
        result_files=files.filter(origin="artifact").height,
    )


def _no_results(job_id: str, receipt: Receipt | None) -> Gap:
    """A made-up id says nothing, so the file is named."""
    return Gap(job_id, NO_RESULTS, file=receipt.name if receipt and not has_own_id(job_id) else None)


def _conflicts(history: History, entries: pl.DataFrame) -> list[Conflict]:
    shared = entries.filter(pl.col("digest").n_unique().over(JOB_KEY) > 1, pl.col("ours").any().over(JOB_KEY))
    if not shared.height:
        return []
    # A file of many jobs, such as a project's history, is expected to come again with more.
    logs = entries.filter(
        pl.col("origin").is_in(["fetched", "file"]), ~MADE_UP, pl.len().over("receipt") == 1
    )
    copies = [*JOB_KEY, "result_file"]
    two_logs = logs.filter(pl.col("digest").n_unique().over(copies) > 1, pl.col("ours").any().over(copies))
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
        log.warning(
            "%d more jobs have the same conflict; --format json lists them.", len(conflicts) - _MOST_WARNINGS
        )
    return conflicts
