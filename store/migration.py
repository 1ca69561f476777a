"""Brings a store to today's format. The marker changes last, so a kill leaves the old format whole."""

from contextlib import suppress

from .durable import write_atomically
from .manifest import Manifest, save_patterns
from .paths import StorePaths
from .segments import DamagedTablesError

FORMAT = 2


def create(paths: StorePaths) -> None:
    # The marker first: a folder that has tables and no marker is taken for someone else's.
    _mark(paths)
    manifest = Manifest.load(paths.tables, required=False)
    save_patterns(paths.patterns, manifest.patterns)
    manifest.save(paths.tables)
    paths.archive.mkdir()


def migrate_from_1(paths: StorePaths) -> None:
    """Receipts and Parquet files stay as they are, since a field that one lacks is read as empty."""
    # A damaged manifest is left for `store rebuild`, which says what was lost with it.
    with suppress(DamagedTablesError):
        manifest = Manifest.load(paths.tables, required=True)
        save_patterns(paths.patterns, manifest.patterns)
        manifest.save(paths.tables)
    _mark(paths)


def _mark(paths: StorePaths) -> None:
    write_atomically(paths.marker, b'{"format": %d}\n' % FORMAT)
