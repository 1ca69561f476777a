"""A removal that has been decided. Writing its record commits it, and any later writer can finish it."""

import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from ..core.errors import LogscanError
from .archive import SUFFIXES, content_path, read_receipt, receipt_path, receipt_paths
from .durable import read_checked, sync_all, write_atomically, write_checked
from .manifest import Manifest, save_patterns
from .paths import StorePaths
from .segments import DamagedTablesError, among


@dataclass(frozen=True, kw_only=True)
class PendingRemoval:
    names: list[str] = field(default_factory=list)  # as the user gave them, so the command can be repeated
    entries: list[int] = field(default_factory=list)
    # A digest, a receipt, and the ids of its jobs that go, or None if all do.
    receipts: list[tuple[str, str, list[str] | None]] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    reruns: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, paths: StorePaths) -> Self | None:
        try:
            return cls(**read_checked(paths.removal))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError):
            raise LogscanError(
                f"{paths.removal}, the record of an unfinished prune, is damaged. Delete it, "
                "run `logscan store verify`, and prune again."
            ) from None

    def commit(self, paths: StorePaths) -> None:
        """Adds this to the record. The caller holds the lock."""
        earlier = asdict(self.load(paths) or PendingRemoval())
        write_checked(paths.removal, {name: earlier[name] + items for name, items in asdict(self).items()})

    def finish(self, paths: StorePaths) -> None:
        """Every step can be repeated. What frees space comes first. The caller holds the lock."""
        shutil.rmtree(paths.cached_tables, ignore_errors=True)
        for name in self.reruns:
            for ending in ("trace.json.gz", "json"):
                (paths.reruns / f"{name}.{ending}").unlink(missing_ok=True)
        for digest, receipt, job_ids in sorted(self.receipts, key=lambda one: one[2] is not None):
            _remove_from_archive(paths.archive, digest, receipt, job_ids)
        folders = {paths.reruns, *(paths.archive / digest[:2] for digest, _, _ in self.receipts)}
        sync_all([folder for folder in folders if folder.exists()])
        # Damaged tables will be derived again from the archive, which no longer has these jobs.
        with suppress(DamagedTablesError):
            self._remove_from_tables(paths)
        paths.removal.unlink()

    def _remove_from_tables(self, paths: StorePaths) -> None:
        manifest, gone = Manifest.load(paths.tables, required=True), among("entry", self.entries)
        for segment in sorted(manifest.segments, key=lambda segment: segment.rows):
            with suppress(DamagedTablesError):
                if manifest != (manifest := manifest.without(paths.tables, segment, gone)):
                    manifest.save(paths.tables)
        if self.patterns:
            patterns = {name: one for name, one in manifest.patterns.items() if name not in self.patterns}
            save_patterns(paths.patterns, patterns)
            replace(manifest, patterns=patterns).save(paths.tables)


def _remove_from_archive(archive: Path, digest: str, receipt_id: str, job_ids: list[str] | None) -> None:
    path = receipt_path(archive, digest, receipt_id)
    if job_ids is None:
        path.unlink(missing_ok=True)
        if not any(receipt_paths(archive, digest)):
            for suffix in SUFFIXES.values():
                content_path(archive, digest, suffix).unlink(missing_ok=True)
        return
    try:
        receipt = read_receipt(path)
    except LogscanError:
        return  # nothing can be derived from it
    # The file holds other jobs too. The mark keeps a rebuild or an import from bringing these back.
    write_atomically(path, replace(receipt, pruned=tuple(sorted({*receipt.pruned, *job_ids}))).to_json())
