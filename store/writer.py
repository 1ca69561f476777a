"""Adds files to the store, in batches that each appear whole or not at all."""

import math
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from ..decompress import compression_of
from ..errors import LogscanError
from .archive import SUFFIXES, Receipt, content_path, read_receipt, receipt_path
from .durable import sync_all
from .entries import tables_of
from .folder import Store
from .reading import Reading
from .segments import Manifest, Segment, Tables

# A kill loses at most this much work.
_COMMIT_AFTER_S = 3.0
# Segments of about one size are merged in eights, so each row is rewritten only a few times.
_FAN_IN = 8
# A segment this large is left alone, which bounds what any one write can cost.
FULL_ROWS = 500_000


class Writer:
    def __init__(self, store: Store, parsers: str, drafts: Path) -> None:
        self.drafts = drafts
        self.committed: list[pl.DataFrame] = []  # each entry handed in; `new` is false if it was held already
        self.tables: list[Receipt] = []  # of the tables handed in
        self._store = store
        self._parsers = parsers
        self._batch: list[tuple[Receipt, Reading]] = []
        self._moves: list[tuple[Path, Path]] = []
        self._seen: set[str] = set()
        self._due = time.monotonic() + _COMMIT_AFTER_S

    def add(self, receipt: Receipt, reading: Reading, content: Path | bytes | None) -> None:
        """`content` is compressed: bytes, a file under `drafts`, or None if the archive holds it already."""
        if receipt.id in self._seen:
            return
        self._seen.add(receipt.id)
        final = receipt_path(self._store.archive, receipt.digest, receipt.id)
        with suppress(LogscanError):
            receipt = replace(receipt, stored_at=read_receipt(final).stored_at) if final.exists() else receipt
        moves = [(self._write(receipt.to_json()), final)]
        if content is not None:
            draft = content if isinstance(content, Path) else self._write(content)
            with draft.open("rb", buffering=0) as file:
                suffix = SUFFIXES[compression_of(file.read(4)) or "gzip"]
            moves.insert(0, (draft, content_path(self._store.archive, receipt.digest, suffix)))
        self._moves += moves
        self._batch.append((receipt, reading))
        if reading.is_table:
            self.tables.append(receipt)

    def commit_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        batch, moves, self._batch, self._moves = self._batch, self._moves, [], []
        if batch:
            tables = tables_of(batch)
            sync_all([draft for draft, _ in moves])
            folders = {final.parent for _, final in moves}
            with self._store.locked():
                # The archive first: the tables never name a log that is not there.
                for folder in folders:
                    folder.mkdir(exist_ok=True)
                for draft, final in moves:
                    os.replace(draft, final)
                sync_all([*folders, self._store.archive])
                new = append(self._store, tables, self._parsers)
            self.committed.append(tables.jobs.select("entry", "job_id", new=new))
        self._due = time.monotonic() + _COMMIT_AFTER_S

    def _write(self, data: bytes) -> Path:
        draft = self.drafts / secrets.token_hex(8)
        draft.write_bytes(data)
        return draft


@contextmanager
def writing(store: Store, parsers: str) -> Iterator[Writer]:
    """A Writer that keeps what it was given even when the work around it fails or is interrupted."""
    with store.drafts() as drafts:
        writer = Writer(store, parsers, drafts)
        try:
            yield writer
        finally:
            writer.commit()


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
