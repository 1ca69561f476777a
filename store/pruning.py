"""Removes what the user names, in two steps so that it can be shown first, and what an import corrects."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import polars as pl

from ..config import Config
from ..errors import LogscanError
from ..records import JOB_KEY
from .archive import SUFFIXES, Receipt, content_path, read_receipt, receipt_path, receipt_paths
from .durable import write_atomically
from .folder import Store
from .history import History
from .reruns import rerun_paths
from .segments import Segment

log = logging.getLogger(__name__)


class DoomedCopy(NamedTuple):
    job_id: str
    repo: str | None
    time: datetime | None
    origin: str
    digest: str
    measurements: int


@dataclass(frozen=True)
class Removal:
    jobs: list[DoomedCopy]
    reruns: list[str]
    patterns: list[str]
    entries: pl.DataFrame = field(repr=False)


def plan(store: Store, names: Sequence[str], before: datetime | None, patterns: Sequence[str]) -> Removal:
    """`names` are job ids, re-run ids, or the digests of single copies."""
    history = History(store, Config())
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
    jobs = [DoomedCopy(*row) for row in entries.select(DoomedCopy._fields).iter_rows()]
    return Removal(jobs, sorted(held_reruns & set(names)), list(patterns), entries)


def remove(store: Store, removal: Removal) -> None:
    with store.locked():
        _remove(store, removal.entries, removal.patterns)
        for path in rerun_paths(store):
            if path.stem in removal.reruns:
                path.unlink()


def replace_earlier_readings(store: Store, tables: Iterable[Receipt]) -> None:
    """Importing a table again with other flags corrects its rows. The file itself stays in the archive."""
    for receipt in tables:
        if len(list(receipt_paths(store.archive, receipt.digest))) > 1:
            with store.locked():
                _replace_earlier(store, receipt)


def _replace_earlier(store: Store, newest: Receipt) -> None:
    snapshot = store.snapshot()
    of_table = (pl.col("digest") == newest.digest) & (pl.col("origin") == "table")
    entries = snapshot.read("jobs", of_table, ["entry", "job_id", "digest", "receipt"])
    theirs = pl.col("entry").is_in(entries["entry"].implode())
    rows = snapshot.read("measurements", theirs, ["entry", "model", "metric"]).join(entries, on="entry")
    # Flags also pick among columns, and a reading of other columns is no mistake.
    read_again = (pl.col("receipt") == newest.id).any().over("model", "metric")
    earlier = rows.with_columns(read_again=read_again).filter(pl.col("receipt") != newest.id)
    replaced = earlier.group_by("receipt").agg(pl.col("read_again").all())
    if replaced["read_again"].any():
        doomed = entries.join(replaced.filter("read_again"), on="receipt", how="semi")
        _remove(store, doomed.rename({"job_id": "stored_id"}), ())
        log.info("%s: these rows replace those that were imported from it with other flags.", newest.name)
    if not replaced["read_again"].all():
        log.warning(
            "%s: the rows that were imported from it with other flags are kept too. "
            "If they are wrong, run `logscan store prune %s` and import it again.",
            newest.name,
            newest.digest,
        )


def _remove(store: Store, entries: pl.DataFrame, forgotten: Sequence[str]) -> None:
    """The caller holds the lock."""
    doomed = pl.col("entry").is_in(entries["entry"].implode())
    # The tables first: they never name a log that is not there.
    manifest = store.manifest()
    for segment in manifest.segments:
        with segment.open(store.tables, "jobs") as file:
            affected = pl.read_parquet(file, columns=["entry"]).filter(doomed).height
        if affected:
            rest = segment.read(store.tables).where(~doomed)
            kept = [Segment.write(store.tables, rest, segment.parsers)] if rest.jobs.height else []
            manifest = manifest.swap([segment], kept)
    patterns = {name: saved for name, saved in manifest.patterns.items() if name not in forgotten}
    replace(manifest, patterns=patterns).save(store.tables)

    in_use = set(store.snapshot().read("jobs", columns=["receipt"])["receipt"])
    files = entries.group_by("digest", "receipt").agg("stored_id")
    for digest, receipt_id, job_ids in files.iter_rows():
        path = receipt_path(store.archive, digest, receipt_id)
        if receipt_id in in_use:
            # The file holds other jobs too. The mark keeps a rebuild from bringing these back.
            with suppress(LogscanError):
                receipt = read_receipt(path)
                write_atomically(path, replace(receipt, pruned=(*receipt.pruned, *job_ids)).to_json())
            continue
        path.unlink(missing_ok=True)
        if not any(receipt_paths(store.archive, digest)):
            for suffix in SUFFIXES.values():
                content_path(store.archive, digest, suffix).unlink(missing_ok=True)
