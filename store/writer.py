"""Adds files to the store, in batches that each appear whole or not at all."""

import math
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from ..errors import LogscanError
from ..inflation import compression_of
from .archive import SUFFIXES, Receipt, content_path, read_receipt, receipt_path
from .durable import sync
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

_Moves = list[tuple[Path, Path]]


class Writer:
    def __init__(self, store: Store, parsers: str, drafts: Path, disk: ThreadPoolExecutor) -> None:
        self.drafts = drafts
        self.committed: list[pl.DataFrame] = []  # each entry handed in; `new` is false if it was held already
        self._store = store
        self._parsers = parsers
        self._disk = disk
        self._batch: list[tuple[Future[tuple[Receipt, _Moves]], Reading]] = []
        self._seen: set[str] = set()
        self._due = time.monotonic() + _COMMIT_AFTER_S

    def add(self, receipt: Receipt, reading: Reading, content: Path | bytes | None) -> None:
        """`content` is compressed: bytes, a file under `drafts`, or None if the archive holds it already."""
        if receipt.id not in self._seen:
            self._seen.add(receipt.id)
            self._batch.append((self._disk.submit(self._draft, receipt, content), reading))
        self.commit_if_due()

    def commit_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            tables = tables_of((drafted.result()[0], reading) for drafted, reading in batch)
            moves = [move for drafted, _ in batch for move in drafted.result()[1]]
            with self._store.locked():
                # The archive first: the tables never name a log that is not there.
                for draft, final in moves:
                    final.parent.mkdir(exist_ok=True)
                    os.replace(draft, final)
                list(self._disk.map(sync, {self._store.archive, *(final.parent for _, final in moves)}))
                new = append(self._store, tables, self._parsers)
            self.committed.append(tables.jobs.select("entry", "job_id", new=new))
        self._due = time.monotonic() + _COMMIT_AFTER_S

    def _draft(self, receipt: Receipt, content: Path | bytes | None) -> tuple[Receipt, _Moves]:
        final = receipt_path(self._store.archive, receipt.digest, receipt.id)
        with suppress(LogscanError):
            receipt = replace(receipt, stored_at=read_receipt(final).stored_at)
        moves = [(self._write(receipt.to_json()), final)]
        if content is not None:
            draft = content if isinstance(content, Path) else self._write(content)
            with draft.open("rb") as file:
                suffix = SUFFIXES[compression_of(file.read(4)) or "gzip"]
            moves.insert(0, (draft, content_path(self._store.archive, receipt.digest, suffix)))
        for draft, _ in moves:
            sync(draft)
        return receipt, moves

    def _write(self, data: bytes) -> Path:
        draft = self.drafts / secrets.token_hex(8)
        draft.write_bytes(data)
        return draft


@contextmanager
def writing(store: Store, parsers: str) -> Iterator[Writer]:
    """A Writer that keeps what it was given even when the work around it fails or is interrupted."""
    # Flushes wait on the disk and not on the processor, and many at once share one journal write.
    with store.drafts() as drafts, ThreadPoolExecutor(16) as disk:
        writer = Writer(store, parsers, drafts, disk)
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
