"""Brings a store to today's format. The marker changes last, so a kill leaves the old format whole."""

from contextlib import suppress

import polars as pl

from ..core.flat_keys import USUAL_LABELS, with_labels
from ..core.masking import masked_frame
from .durable import write_atomically
from .manifest import Manifest, save_patterns
from .paths import StorePaths
from .segments import SCHEMAS, DamagedTablesError, Segment, Tables

FORMAT = 3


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


def migrate_from_2(paths: StorePaths) -> None:
    """The settings and params of each measurement become its labels, and secrets are masked."""
    with suppress(DamagedTablesError):
        manifest = Manifest.load(paths.tables, required=True)
        for segment in manifest.segments:
            with segment.open(paths.tables, "measurements") as file:
                old = pl.read_parquet(file)
            if "labels" not in old:
                rows = with_labels(old).with_columns(may_omit=pl.lit(USUAL_LABELS))
                schema = SCHEMAS["measurements"]
                rows = pl.concat([schema.to_frame(), rows], how="diagonal").select(schema.names())
                tables = Tables(masked_frame(segment.read(paths.tables).jobs), masked_frame(rows))
                manifest = manifest.swap([segment], [Segment.write(paths.tables, tables, segment.parsers)])
        manifest.save(paths.tables)
    _mark(paths)


def _mark(paths: StorePaths) -> None:
    write_atomically(paths.marker, b'{"format": %d}\n' % FORMAT)
