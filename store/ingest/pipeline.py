"""The pipeline's last stage: files that have been read become rows, and are committed in batches.

Fetch, import and rebuild share the stages before it too: `reading.read` on a pool of workers, then
`entries.tables_of` on many files at once.
"""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...core.decompress import compression_of, gzipped
from ..archive import (
    SUFFIXES,
    Receipt,
    content_path,
    find_content,
    marked_as_scrubbed,
    receipt_path,
    receipt_paths,
)
from ..folder import Store
from ..segments import Tables, among
from ..writer import add_files
from .entries import LogEntries, entries_of, tables_of
from .parser_set import ParserSet
from .reading import Reading
from .run_facts import warn_of_unused
from .same_job import KnownFiles, replace_earlier_readings
from .summary import Gap, Tally

log = logging.getLogger(__name__)

# A kill loses at most this much work. It also keeps the last commit short, when the workers are idle.
_COMMIT_AFTER_S = 1.0


class IncomingFile(NamedTuple):
    """A file that has been read, on its way into the store."""

    receipt: Receipt
    reading: Reading
    content: Path | bytes | None  # compressed: a `new_draft`, or None if the archive holds it


def compressed(content: bytes) -> bytes:
    return content if compression_of(content) else gzipped([content])


def suffix_for(head: bytes) -> str:
    """The archive's suffix for a file that starts with these bytes."""
    return SUFFIXES[compression_of(head) or "gzip"]


def new_draft(drafts: Path, suffix: str) -> Path:
    return drafts / (secrets.token_hex(8) + suffix)


class Pipeline:
    def __init__(self, store: Store, parsers: ParserSet, drafts: Path) -> None:
        self.drafts = drafts
        self.tally = Tally()
        self._store = store
        self._parsers = parsers
        self._known = KnownFiles(store.archive)
        self._batch: list[tuple[Receipt, LogEntries | Tables, list[tuple[Path, Path]]]] = []
        self._earlier: list[tuple[Receipt, list[Receipt]]] = []
        self._due = time.monotonic() + _COMMIT_AFTER_S

    def add(self, *incoming_files: IncomingFile) -> None:
        """These are committed together."""
        ready = []
        for receipt, reading, content in map(self._as_archived, incoming_files):
            for warning in reading.parsed.warnings:
                log.warning("%s: %s", receipt.name, warning)
            if reading.refusal:
                reason = f"{reading.refusal} The file is archived, and is read again when a pattern changes."
                self.tally.failures.append(Gap(receipt.job.job_id, reason))
            receipt, earlier = self._known.admit(receipt, reading)
            if receipt.id not in self.tally.receipts:
                self.tally.receipts[receipt.id] = receipt
                self._earlier += [(receipt, earlier)] * bool(earlier)
                ready.append((receipt, entries_of(receipt, reading), self._moves(receipt, content)))
        self._batch += ready

    def commit_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        batch, earlier, self._batch, self._earlier = self._batch, self._earlier, [], []
        if batch:
            tables = tables_of((entries for _, entries, _ in batch), self._parsers.shared_metrics)
            moves = [move for *_, of_file in batch for move in of_file]
            self.tally.new |= add_files(self._store, moves, tables, self._parsers.version)
            self.tally.job_ids.update(tables.jobs["job_id"])
            replace_earlier_readings(self._store, earlier)
            if with_facts := [receipt for receipt, *_ in batch if any(receipt.facts)]:
                warn_of_unused(with_facts, tables.where(among("receipt", (r.id for r in with_facts))))
        self._due = time.monotonic() + _COMMIT_AFTER_S

    def _as_archived(self, incoming: IncomingFile) -> IncomingFile:
        """A file that was stored before masking keeps the name that it has, so that its jobs count once."""
        receipt, reading, content = incoming
        content = reading.replacement or content
        archive, old = self._store.archive, reading.unmasked_digest
        if not (content and old and any(receipt_paths(archive, old))):
            return IncomingFile(receipt, reading, content)
        packed = content.read_bytes() if isinstance(content, Path) else content
        lost = None if find_content(archive, old) else marked_as_scrubbed(packed)
        return IncomingFile(replace(receipt, digest=old), reading, lost)

    def _moves(self, receipt: Receipt, content: Path | bytes | None) -> list[tuple[Path, Path]]:
        """Each draft and its place in the archive. The content goes first, so that no receipt lacks it."""
        archive = self._store.archive
        moves = [(self._write(receipt.to_json()), receipt_path(archive, receipt.digest, receipt.id))]
        if content is not None:
            draft = content if isinstance(content, Path) else self._write(content, suffix_for(content))
            moves.insert(0, (draft, content_path(archive, receipt.digest, draft.suffix)))
        return moves

    def _write(self, data: bytes, suffix: str = "") -> Path:
        draft = new_draft(self.drafts, suffix)
        draft.write_bytes(data)
        return draft


@contextmanager
def open_pipeline(store: Store, parsers: ParserSet) -> Iterator[Pipeline]:
    """What it was given is kept even when the work around it fails or is interrupted."""
    with store.drafts() as drafts:
        pipeline = Pipeline(store, parsers, drafts)
        try:
            yield pipeline
        finally:
            pipeline.commit()
