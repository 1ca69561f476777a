"""Brings the store's tables up to date: after a format or a pattern changed, or after damage."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from ...core.config import Config
from ...core.progress import Progress, no_progress
from ...parsers.patterns import check_patterns
from ..archive import receipt_paths
from ..folder import Store, holding
from ..manifest import Manifest, SavedPatterns, load_patterns
from ..migrations.old_receipts import upgrade_receipts
from ..segments import SCHEMAS, DamagedTablesError, Segment
from ..writer import merge_small_segments
from .deriving import Deriver, deriving
from .parser_set import ParserSet, cached_formats, installed_formats, own_parsers, store_parsers

log = logging.getLogger(__name__)

_MOST_CACHED = 4  # sets of tables


def refresh(store: Store, config: Config, progress: Progress, *, writing: bool) -> None:
    """Derives the outdated segments. Each is committed as it is done, so a stopped run resumes.

    Unless `writing`, it raises BusyError in place of waiting for another writer.
    """
    check_patterns(config.patterns)
    with deriving(store, progress) as deriver, store.locked(wait=writing):
        manifest = store.manifest()
        parsers = store_parsers(cached_formats(store), manifest.patterns, config, writing=writing)
        parsers.check()
        if outdated := [segment for segment in manifest.segments if segment.parsers != parsers.version]:
            log.info("The formats or patterns have changed: deriving rows again from the archive.")
        _derive_again(store, outdated, parsers, deriver)
    deriver.warn_of_changes()


def rebuild(store: Store, config: Config, progress: Progress = no_progress) -> None:
    """Derives all that the archive allows, and warns of what it could not."""
    with deriving(store, progress) as deriver, store.locked():
        # A job that still runs an older logscan can add to the Action's branch after the migration.
        upgrade_receipts(store)
        manifest, remembered = _what_is_left(store)
        parsers = own_parsers(installed_formats(), remembered or {}, config)
        parsers.check()
        whole, held = [], set[str]()
        for segment in manifest.segments:
            try:
                held.update(segment.read(store.tables).jobs["receipt"].unique())
                whole.append(segment)
            except DamagedTablesError:
                continue
        absent = sorted(path for path in receipt_paths(store.archive) if path.name.split(".")[1] not in held)
        # One commit, so that a stopped rebuild never leaves damaged tables looking whole.
        added = [Segment.write(store.tables, one, parsers.version) for one in deriver.tables(absent, parsers)]
        store.commit(Manifest((*whole, *added), remembered or {}))
        lost = len(deriver.unreadable)
        missing = sum(s.rows for s in manifest.segments) - sum(s.rows for s in (*whole, *added))
        _derive_again(store, whole, parsers, deriver)
        merge_small_segments(store)
    if remembered is None:
        log.warning(
            "the patterns that the store remembered, if any, were lost with its manifest. Their results "
            "return when you run logscan beside the logscan.toml that has them."
        )
    if lost:
        log.warning(
            "the results of unreadable archived files (%d) are lost. See `logscan store verify`.", lost
        )
    elif missing > 0:
        log.warning(
            "%s rows of the damaged tables are lost: the archive no longer gives them.", f"{missing:,}"
        )
    if kept := len(deriver.unreadable) - lost:
        log.warning("unreadable archived files (%d) keep their old rows. See `logscan store verify`.", kept)
    deriver.warn_of_changes()


def _what_is_left(store: Store) -> tuple[Manifest, SavedPatterns | None]:
    try:
        manifest = store.manifest()
    except DamagedTablesError:
        return Manifest(), load_patterns(store.patterns)
    return manifest, manifest.patterns


def _derive_again(store: Store, segments: Sequence[Segment], parsers: ParserSet, deriver: Deriver) -> None:
    manifest, version = store.manifest(), parsers.version
    for segment in segments:
        if (segment.read_jobs(store.tables, ["origin"])["origin"] == "table").all():
            manifest = manifest.swap([segment], [replace(segment, parsers=version)])
        else:
            tables = deriver.again(segment.read(store.tables), parsers)
            manifest = manifest.swap([segment], [Segment.write(store.tables, tables, version)])
            store.commit(manifest)
    # Last, so that a pattern that failed is never remembered.
    store.commit(replace(manifest, patterns=parsers.saved))
    shutil.rmtree(store.cached_tables / version, ignore_errors=True)


def with_cached_tables(store: Store, parsers: ParserSet) -> Store:
    """The store, to read from, as these parsers would have filled it. It takes no lock of the store's.

    The tables lie in the cache, under the parsers' version. Each segment has the name of the store's segment
    that it stands for, so only new ones are derived.
    """
    parsers.check()
    view = copy(store)
    view.tables = store.cached_tables / parsers.version
    with store.explaining_failure():
        view.tables.mkdir(parents=True, exist_ok=True)
        with holding(view.tables / "lock"):
            manifest = store.manifest()
            while True:
                try:
                    _update_cache(store, manifest, view.tables, parsers)
                    return view
                except DamagedTablesError:
                    # A writer may have merged the files away since the manifest was read.
                    if manifest == (manifest := store.manifest()):
                        raise


def _update_cache(store: Store, manifest: Manifest, folder: Path, parsers: ParserSet) -> None:
    version, saved = parsers.version, None
    with suppress(DamagedTablesError):
        saved = Manifest.load(folder, required=True)
    ready = {s.name: s for s in (saved.segments if saved else ()) if _is_whole(s, folder)}
    if missing := [segment for segment in manifest.segments if segment.name not in ready]:
        log.info("Deriving rows with this configuration's patterns. The store's tables stay as they are.")
        with deriving(store, no_progress) as deriver:
            for segment in missing:
                tables = segment.read(store.tables)
                tables = tables if segment.parsers == version else deriver.again(tables, parsers)
                ready[segment.name] = Segment.write(folder, tables, version, segment.name)
    current = Manifest(tuple(ready[segment.name] for segment in manifest.segments))
    if current != saved:
        current.save(folder)
        by_age = sorted(store.cached_tables.iterdir(), key=lambda path: path.stat().st_mtime)
        for old in by_age[:-_MOST_CACHED]:
            shutil.rmtree(old, ignore_errors=True)


def _is_whole(segment: Segment, folder: Path) -> bool:
    try:
        for table in SCHEMAS:
            segment.open(folder, table, thorough=False).close()
    except DamagedTablesError:
        return False
    return True
