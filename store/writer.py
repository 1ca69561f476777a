"""Adds files to the store, in batches that each appear whole or not at all."""

import math
from collections import defaultdict

import polars as pl

from .folder import Store
from .segments import Manifest, Segment, Tables

# Segments of about one size are merged in eights, so each row is rewritten only a few times.
_FAN_IN = 8
# A segment this large is left alone, which bounds what any one write can cost.
FULL_ROWS = 500_000


def append(store: Store, tables: Tables, parsers: str) -> pl.Expr:
    """Commits the entries that the store lacks, and returns which those are. The caller holds the lock."""
    entry = pl.col("entry")
    held = store.snapshot().read("jobs", entry.is_in(tables.jobs["entry"].implode()), ["entry"])
    new = ~entry.is_in(held["entry"].implode())
    tables = tables.where(new)
    if tables.jobs.height:
        manifest = store.manifest().swap([], [Segment.write(store.tables, tables, parsers)])
        manifest.save(store.tables)
        while small := _next_merge(manifest):
            merged = Tables.concat([segment.read(store.tables) for segment in small])
            manifest = manifest.swap(small, [Segment.write(store.tables, merged, small[0].parsers)])
            manifest.save(store.tables)
    return new


def _next_merge(manifest: Manifest) -> list[Segment]:
    tiers: dict[tuple[str, int], list[Segment]] = defaultdict(list)
    for segment in manifest.segments:
        if segment.rows < FULL_ROWS:
            tier = tiers[segment.parsers, int(math.log(max(segment.rows, 512), _FAN_IN) + 1e-9)]
            tier.append(segment)
            if len(tier) == _FAN_IN or sum(s.rows for s in tier) >= FULL_ROWS:
                return tier
    return []
