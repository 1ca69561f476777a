"""Brings the store's tables up to date: after a format or a pattern changed, or after damage."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...core.config import Config
from ...core.records import Progress, no_progress
from ...parsers.patterns import check_patterns
from ..archive import receipt_paths
from ..folder import Store
from ..manifest import Manifest, SavedPatterns, load_patterns
from ..segments import DamagedTablesError, Segment
from ..writer import merge_small_segments
from .deriving import Deriver, deriving
from .format_versions import cached_formats, installed_formats
from .parser_set import ParserChoice, ParserSet, for_rebuilding
from .private_tables import drop_private_tables

log = logging.getLogger(__name__)


def refresh(
    store: Store,
    config: Config,
    choose: Callable[[str, SavedPatterns, Config], ParserChoice],
    progress: Progress = no_progress,
    *,
    wait: bool = True,
) -> None:
    """Derives the outdated segments. Each is committed as it is done, so a stopped run resumes."""
    check_patterns(config.patterns)
    with deriving(store, progress) as deriver, store.locked(wait=wait):
        manifest = store.manifest()
        own, shared = choose(cached_formats(store), manifest.patterns, config)
        check_patterns(shared.patterns)
        version = shared.version
        if outdated := [segment for segment in manifest.segments if segment.parsers != version]:
            log.info("The formats or patterns have changed: deriving rows again from the archive.")
        _derive_again(store, outdated, shared, deriver)
        if own == shared:
            drop_private_tables(store, config)
    _warn_of_reduced(deriver)


def rebuild(store: Store, config: Config, progress: Progress = no_progress) -> None:
    """Derives all that the archive allows, and warns of what it could not."""
    with deriving(store, progress) as deriver, store.locked():
        manifest, remembered = _what_is_left(store)
        parsers = for_rebuilding(installed_formats(), remembered or {}, config).shared
        check_patterns(parsers.patterns)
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
    _warn_of_reduced(deriver)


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


def _warn_of_reduced(deriver: Deriver) -> None:
    if deriver.reduced:
        job_ids = sorted(deriver.reduced)
        log.warning(
            "today's formats and patterns read %s fewer measurements than before, from the jobs %s. "
            "Their logs are still in the archive.",
            f"{sum(deriver.reduced.values()):,}",
            ", ".join(job_ids[:3]) + f" and {len(job_ids) - 3:,} more" * (len(job_ids) > 3),
        )
