"""Adds files to the store, in batches that each appear whole or not at all."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from ..decompress import compression_of
from ..errors import LogscanError
from ..store.archive import SUFFIXES, Receipt, content_path, read_receipt, receipt_path
from ..store.durable import sync_all
from ..store.folder import Store
from ..store.writer import append
from .entries import tables_of
from .reading import Reading

# A kill loses at most this much work.
_COMMIT_AFTER_S = 3.0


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
