"""Removes what the user names, in two steps, so that it can be shown first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import polars as pl

from ..config import Config
from ..errors import LogscanError
from .archive import SUFFIXES, content_path, read_receipt, receipt_path, receipt_paths
from .durable import write_atomically
from .folder import Store
from .history import History
from .reruns import rerun_paths
from .segments import Segment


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
    entries = history.entries().with_columns(time=pl.coalesce("run_time", "time"))
    held_reruns = {path.stem for path in rerun_paths(store)}
    chosen = [pl.col("time") < before] if before else []
    for name in (name for name in names if name not in held_reruns):
        if job := history.job(name):
            chosen.append((pl.col("job_id") == job.job_id) & pl.col("repo").eq_missing(job.repo))
        elif name in entries["digest"]:
            chosen.append(pl.col("digest") == name)
        else:
            raise LogscanError(f"the store has no job, re-run or copy named {name}. Nothing was removed.")
    if unknown := set(patterns) - set(store.manifest().patterns):
        raise LogscanError(f"the store remembers no pattern named {min(unknown)}. Nothing was removed.")
    entries = entries.filter(pl.any_horizontal(pl.lit(False), *chosen)).sort(
        "time", "job_id", nulls_last=True
    )
    jobs = [DoomedCopy(*row) for row in entries.select(DoomedCopy._fields).iter_rows()]
    return Removal(jobs, sorted(held_reruns & set(names)), list(patterns), entries)


def remove(store: Store, removal: Removal) -> None:
    doomed = pl.col("entry").is_in(removal.entries["entry"].implode())
    with store.locked():
        # The tables first: they never name a log that is not there.
        manifest = store.manifest()
        for segment in manifest.segments:
            with segment.open(store.tables, "jobs") as file:
                affected = pl.read_parquet(file, columns=["entry"]).filter(doomed).height
            if affected:
                rest = segment.read(store.tables).where(~doomed)
                kept = [Segment.write(store.tables, rest, segment.parsers)] if rest.jobs.height else []
                manifest = manifest.swap([segment], kept)
        patterns = {name: saved for name, saved in manifest.patterns.items() if name not in removal.patterns}
        replace(manifest, patterns=patterns).save(store.tables)

        in_use = set(store.snapshot().read("jobs", columns=["receipt"])["receipt"])
        files = removal.entries.group_by("digest", "receipt").agg("stored_id")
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
        for path in rerun_paths(store):
            if path.stem in removal.reruns:
                path.unlink()
