"""Derives the tables again from the archive: after a parser or pattern changed, or after damage."""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import polars as pl

from ..config import Config
from ..errors import LogscanError
from ..parsers.patterns import RunawayPatternError, check_patterns
from ..parsers.tables import TableOptions
from ..records import Progress, no_progress
from ..store.archive import Receipt, find_content, read_receipt, receipt_path, receipt_paths
from ..store.folder import Store
from ..store.segments import DamagedTablesError, Manifest, Segment, Tables
from ..store.writer import append
from .entries import tables_of
from .parsing_rules import Rules
from .reading import Reading, read

log = logging.getLogger(__name__)

_FILES_AT_ONCE = 500


def read_archived(store: Store, receipt: Receipt, rules: Rules) -> Reading:
    path = find_content(store.archive, receipt.digest)
    if path is None:
        raise LogscanError("it is missing from the archive")
    with path.open("rb") as stream:
        options = TableOptions(**receipt.options)
        reading = read(
            stream,
            rules.patterns,
            options,
            name=receipt.name,
            kind="table" if receipt.origin == "table" else "log",
        )
    if reading.digest != receipt.digest:
        raise LogscanError("its content has changed")
    return reading


def refresh(store: Store, rules: Rules, progress: Progress = no_progress) -> None:
    """Brings every segment up to `rules`. Each is committed as it is done, so a stopped run resumes."""
    check_patterns(rules.patterns)
    with store.locked():
        _refresh(store, rules, progress, everything=False)


def rebuild(store: Store, config: Config, progress: Progress = no_progress) -> list[str]:
    """Derives all that the archive allows, and returns what it could not."""
    with store.locked():
        _drop_damaged(store)
        rules = Rules.wanted(store.manifest(), config)
        check_patterns(rules.patterns)
        problems = _refresh(store, rules, progress, everything=True)
        held = set(store.snapshot().read("jobs", columns=["receipt"])["receipt"])
        absent = sorted(path for path in receipt_paths(store.archive) if path.name.split(".")[1] not in held)
        for tables in _derive(store, absent, rules, problems, progress):
            append(store, tables, rules.fingerprint)
    return problems


def _refresh(store: Store, rules: Rules, progress: Progress, *, everything: bool) -> list[str]:
    manifest, fingerprint = store.manifest(), rules.fingerprint
    problems: list[str] = []
    for segment in manifest.segments:
        if segment.parsers == fingerprint and not everything:
            continue
        old = segment.read(store.tables)
        # Rows from a table depend on no log parser, and stay as they were imported.
        logs = old.jobs.filter(pl.col("origin") != "table").select("digest", "receipt").unique()
        fresh = replace(segment, parsers=fingerprint)
        if logs.height:
            if not everything:
                log.info("The parsers or patterns have changed: deriving rows again from the archive.")
            paths = sorted(receipt_path(store.archive, *names) for names in logs.iter_rows())
            new = Tables.concat(list(_derive(store, paths, rules, problems, progress)))
            # A log that cannot be read keeps the rows that it had.
            kept = old.where(~pl.col("receipt").is_in(new.jobs["receipt"].implode()))
            others = store.snapshot().read("jobs", columns=["entry"]).join(old.jobs, on="entry", how="anti")
            new = new.where(~pl.col("entry").is_in(others["entry"].implode()))
            fresh = Segment.write(store.tables, Tables.concat([kept, new]), fingerprint)
        manifest = manifest.swap([segment], [fresh])
        manifest.save(store.tables)
    # Last, so that a pattern that failed is never remembered.
    replace(manifest, patterns=rules.remembered).save(store.tables)
    return problems


def _derive(
    store: Store, paths: Sequence[Path], rules: Rules, problems: list[str], progress: Progress
) -> Iterator[Tables]:
    def one(path: Path) -> tuple[Receipt, Reading] | None:
        try:
            receipt = read_receipt(path)
            return receipt, read_archived(store, receipt, rules)
        except RunawayPatternError:
            raise
        except LogscanError as error:
            problems.append(f"{path}: {error}")
            log.warning("cannot derive rows from the file behind %s: %s", path, error)
            return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(paths), _FILES_AT_ONCE):
            progress("Reading the archive", start, len(paths))
            yield tables_of(filter(None, pool.map(one, paths[start : start + _FILES_AT_ONCE])))


def _drop_damaged(store: Store) -> None:
    try:
        manifest = store.manifest()
    except DamagedTablesError:
        manifest = Manifest()
    damaged = []
    for segment in manifest.segments:
        try:
            segment.read(store.tables)
        except DamagedTablesError:
            damaged.append(segment)
    manifest.swap(damaged, []).save(store.tables)
