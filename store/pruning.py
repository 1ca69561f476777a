"""Removes what the user names, in two steps so that it can be shown first."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import polars as pl

from ..core.config import Config
from ..core.errors import LogscanError, WriteError
from ..core.records import JOB_KEY
from .durable import DiskFullError
from .folder import Store
from .history import History
from .removal import PendingRemoval
from .reruns import rerun_paths
from .segments import among

log = logging.getLogger(__name__)

# On a full disk, the record of this many jobs fits in the store's reserve.
_JOBS_WHEN_FULL = 200


class RemovedCopy(NamedTuple):
    job_id: str
    repo: str | None
    time: datetime | None
    origin: str
    digest: str
    measurements: int


@dataclass(frozen=True)
class Removal:
    jobs: list[RemovedCopy]
    reruns: list[str]
    patterns: list[str]
    entries: pl.DataFrame = field(repr=False)


def plan(store: Store, names: Sequence[str], before: datetime | None, patterns: Sequence[str]) -> Removal:
    """`names` are job ids, re-run ids, or the digests of single copies."""
    history, stopped = History(store, Config()), PendingRemoval.load(store) or PendingRemoval()
    names = [name for name in names if name not in stopped.names]
    patterns = [name for name in patterns if name not in stopped.patterns]
    # Copies of a job may disagree about its time, and must go or stay together.
    times = (pl.col(name).first(ignore_nulls=True).over(JOB_KEY) for name in ("run_time", "time"))
    entries = history.entries().with_columns(time=pl.coalesce(*times))
    held_reruns = {path.stem for path in rerun_paths(store)}
    chosen = [pl.col("time") < before] if before else []
    digests = []
    for name in (name for name in names if name not in held_reruns):
        if job := history.job(name):
            chosen.append((pl.col("job_id") == job.job_id) & pl.col("repo").eq_missing(job.repo))
        elif name in entries["digest"]:
            digests.append(name)
        else:
            raise LogscanError(f"the store has no job, re-run or copy named {name}. Nothing was removed.")
    if unknown := set(patterns) - set(store.manifest().patterns):
        raise LogscanError(f"the store remembers no pattern named {min(unknown)}. Nothing was removed.")
    # A copy with no id would take the place of the job that it repeats.
    gone = set(entries.filter(pl.any_horizontal(pl.lit(False), *chosen))["job_id"])
    twins = [twin for twin, job_id in history.twins().items() if job_id in gone]
    chosen += [pl.col("job_id").is_in(twins), pl.col("digest").is_in(digests)]
    entries = entries.filter(pl.any_horizontal(chosen))
    entries = entries.sort("time", "job_id", nulls_last=True)
    jobs = [RemovedCopy(*row) for row in entries.select(RemovedCopy._fields).iter_rows()]
    return Removal(jobs, sorted(held_reruns & set(names)), list(patterns), entries)


def remove(store: Store, removal: Removal, names: Sequence[str] = ()) -> None:
    """Also finishes a removal that was stopped. `names` are those that `plan` was given."""
    with store.lock_only():
        decided = PendingRemoval(names=list(names), patterns=removal.patterns, reruns=removal.reruns)
        try:
            _commit(store, removal.entries, decided)
        except DiskFullError:
            _commit_on_full_disk(store, removal.entries, decided)
        _finish(store)


def remove_receipts(store: Store, receipts: Iterable[str]) -> None:
    """Removes these readings of files, with all their rows."""
    with store.locked():
        entries = store.snapshot().read(
            "jobs", among("receipt", receipts), ["entry", "job_id", "digest", "receipt"]
        )
        _commit(store, entries.rename({"job_id": "stored_id"}), PendingRemoval())
        _finish(store)


def _commit(store: Store, entries: pl.DataFrame, decided: PendingRemoval) -> None:
    others = store.snapshot().read("jobs", ~among("entry", entries["entry"]), ["receipt"])
    shared = set(others["receipt"].unique())
    files = entries.group_by("digest", "receipt").agg("stored_id").iter_rows()
    receipts = [(digest, receipt, ids if receipt in shared else None) for digest, receipt, ids in files]
    replace(decided, entries=entries["entry"].to_list(), receipts=receipts).commit(store)


def _commit_on_full_disk(store: Store, entries: pl.DataFrame, decided: PendingRemoval) -> None:
    store.reserve.unlink(missing_ok=True)
    shutil.rmtree(store.cache, ignore_errors=True)
    job_ids = entries["job_id"].unique(maintain_order=True)
    if len(job_ids) > _JOBS_WHEN_FULL:
        # Removing the oldest jobs first frees the room to record the removal of the rest.
        first = among("job_id", job_ids.head(_JOBS_WHEN_FULL))
        _commit(store, entries.filter(first), PendingRemoval())
        _finish(store)
        entries = entries.remove(first)
    _commit(store, entries, decided)


def _finish(store: Store) -> None:
    try:
        with store.explaining_failure():
            if pending := PendingRemoval.load(store):
                pending.finish(store)
    except DiskFullError:
        log.warning("there is no room to rewrite the tables. The next write will; the jobs no longer count.")
    except WriteError as error:
        raise WriteError(
            f"{error}\nThe jobs no longer count, but their files may remain. Run the same command again."
        ) from None
