"""Adds files and their rows to the store, and merges small segments."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from .durable import sync_all
from .folder import Store
from .manifest import Manifest
from .segments import Segment, Tables, among

# Segments of about one size are merged in eights, so each row is rewritten only a few times.
_FAN_IN = 8
# A segment this large is left alone, which bounds what any one write can cost.
FULL_ROWS = 500_000


def add_files(store: Store, moves: Sequence[tuple[Path, Path]], tables: Tables, parsers: str) -> set[str]:
    """Moves drafts into the archive and commits their rows. Returns the receipts that were new."""
    sync_all([draft for draft, _ in moves])
    folders = [Path(folder) for folder in {os.path.dirname(final) for _, final in moves}]
    with store.locked():
        # The archive first: the tables never name a log that is not there.
        for folder in folders:
            folder.mkdir(exist_ok=True)
        for draft, final in moves:
            os.replace(draft, final)
        sync_all([*folders, store.archive])
        return append(store, tables, parsers)


def append(store: Store, tables: Tables, parsers: str) -> set[str]:
    """Commits the receipts that the tables lack, and returns their ids. The caller holds the lock."""
    snapshot, manifest = store.snapshot(), store.manifest()
    receipts = set(tables.jobs["receipt"].unique())
    held = snapshot.read("jobs", among("receipt", receipts), ["receipt", "origin"])
    # Importing a table again is the only way to get a newer logscan's reading of it.
    reread = set()
    for receipt in held.filter(origin="table")["receipt"].unique():
        jobs = snapshot.read("jobs", pl.col("receipt") == receipt)
        old = Tables(jobs, snapshot.read("measurements", among("entry", jobs["entry"])))
        if not old.same_rows(tables.where(pl.col("receipt") == receipt)):
            reread.add(receipt)
    new = receipts - set(held["receipt"].unique())
    if new or reread:
        for segment in manifest.segments if reread else ():
            manifest = manifest.without(store.tables, segment, among("receipt", reread))
        added = Segment.write(store.tables, tables.where(among("receipt", new | reread)), parsers)
        store.commit(manifest.swap([], [added]))
        merge_small_segments(store)
    return new


def merge_small_segments(store: Store) -> None:
    """The caller holds the lock."""
    manifest = store.manifest()
    while small := _next_merge(manifest):
        merged = Tables.concat([segment.read(store.tables) for segment in small])
        manifest = manifest.swap(small, [Segment.write(store.tables, merged, small[0].parsers)])
        store.commit(manifest)


def _next_merge(manifest: Manifest) -> list[Segment]:
    tiers: dict[tuple[str, int], list[Segment]] = defaultdict(list)
    for segment in manifest.segments:
        if segment.rows < FULL_ROWS:
            tier = tiers[segment.parsers, int(math.log(max(segment.rows, 512), _FAN_IN) + 1e-9)]
            tier.append(segment)
            if len(tier) == _FAN_IN or sum(s.rows for s in tier) >= FULL_ROWS:
                return tier
    return []
