"""How large the store is, and whether it is whole. Nothing here writes."""

import logging
import os
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.config import Config
from ..core.errors import LogscanError
from ..core.progress import Progress
from ..core.records import JOB_KEY
from .archive import (
    SUFFIXES,
    content_path,
    find_content,
    is_intact,
    read_receipt,
    receipt_path,
    receipt_paths,
    without_receipts,
)
from .command_state import read_state
from .folder import Store
from .history import History
from .manifest import Manifest, load_patterns
from .paths import FORMAT
from .removal import PendingRemoval
from .reruns import read_rerun, rerun_paths
from .segments import DamagedTablesError

log = logging.getLogger(__name__)

_REBUILD = "run `logscan store rebuild`"
_REPLACE = "restore it from a backup, or move it out of the store and fetch or import the job again"


@dataclass(frozen=True)
class StoreInfo:
    path: Path
    format: int
    jobs: int
    measurements: int
    logs: int  # archived files, tables among them
    reruns: int
    segments: int
    patterns: list[str]
    bytes: dict[str, int]


@dataclass(frozen=True)
class Damage:
    path: Path
    problem: str
    remedy: str
    job_ids: list[str]


@dataclass(frozen=True)
class Verification:
    logs: int
    segments: int
    damage: list[Damage]
    unfinished: int  # archived, but a write was stopped before the tables had them


def describe(store: Store) -> StoreInfo:
    manifest, history = store.manifest(), History(store, Config())
    entries = history.entries()
    sizes = {
        folder.name: _size(folder)
        for folder in (store.archive, store.tables, store.reruns, store.bisections, store.state, store.cache)
    }
    return StoreInfo(
        path=store.root,
        format=FORMAT,
        jobs=entries.n_unique(JOB_KEY) - len(history.twins()),
        measurements=int(entries["measurements"].cast(int).sum()),
        logs=entries["digest"].n_unique(),
        reruns=len(rerun_paths(store)),
        segments=len(manifest.segments),
        patterns=sorted(manifest.patterns),
        bytes={**sizes, "total": sum(sizes.values())},
    )


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a writer has just merged it away
                total += os.stat(os.path.join(parent, name)).st_size
    return total


def verify(store: Store, progress: Progress) -> Verification:
    """Reads every byte of the archive and the tables."""
    manifest, damage, jobs = _check_tables(store)
    removal = PendingRemoval.load(store) or PendingRemoval()
    removed = {receipt for _, receipt, job_ids in removal.receipts if job_ids is None}
    jobs = [job for job in jobs if job[1] not in removed]
    in_tables = {receipt_path(store.archive, digest, receipt) for digest, receipt, _ in jobs}
    on_disk = {path for path in receipt_paths(store.archive) if path.name.split(".")[1] not in removed}
    ids: dict[str, list[str]] = {path.name.split(".")[0]: [] for path in on_disk}
    for digest, _, job_id in jobs:
        ids.setdefault(digest, []).append(job_id)
    for path in sorted(in_tables | on_disk):
        try:
            read_receipt(path)
        except LogscanError as error:
            damage.append(Damage(path, str(error), _REPLACE, ids[path.name.split(".")[0]]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for done, found in enumerate(pool.map(lambda digest: _check_log(store, digest, ids[digest]), ids)):
            progress("Verifying", done, len(ids))
            damage += found
    damage += _check_records(store)
    warn_of_strays(store, {*ids, *(digest for digest, _, _ in removal.receipts)})
    return Verification(len(ids), len(manifest.segments), damage, 0 if damage else len(on_disk - in_tables))


def _check_records(store: Store) -> Iterator[Damage]:
    if store.archive.exists() and load_patterns(store.patterns) is None:
        yield Damage(store.patterns, "it is missing or damaged", _REBUILD, [])
    for read, paths in ((read_rerun, rerun_paths(store)), (read_state, sorted(store.state.glob("*.json")))):
        for path in paths:
            try:
                read(path)
            except LogscanError as error:
                yield Damage(path, str(error), "restore it from a backup, or delete it", [])


def warn_of_strays(store: Store, digests_in_use: Container[str] = ()) -> None:
    """Warns of archived files with no receipt. A stopped write can leave one, so they are not damage."""
    for path in without_receipts(store.archive):
        if path.stem not in digests_in_use:
            log.warning("%s has no receipt, so it gives no rows. Fetch its job again, or import it.", path)


def _check_tables(store: Store) -> tuple[Manifest, list[Damage], list[tuple[str, str, str]]]:
    try:
        manifest = store.manifest()
    except DamagedTablesError as error:
        return Manifest(), [Damage(error.path, f"it {error.problem}", _REBUILD, [])], []
    damage, jobs = [], []
    for segment in manifest.segments:
        try:
            jobs += segment.read(store.tables).jobs.select("digest", "receipt", "job_id").rows()
        except DamagedTablesError as error:
            damage.append(Damage(error.path, f"it {error.problem}", _REBUILD, []))
    # A file that a writer merged away meanwhile is not damage.
    return _check_tables(store) if damage and store.manifest() != manifest else (manifest, damage, jobs)


def _check_log(store: Store, digest: str, job_ids: list[str]) -> list[Damage]:
    path = find_content(store.archive, digest) or content_path(store.archive, digest, SUFFIXES["gzip"])
    try:
        with path.open("rb") as stream:
            if is_intact(stream, digest):
                return []
        problem = "its content has changed"
    except (LogscanError, OSError) as error:
        problem = str(error) if path.exists() else "it is missing"
    return [Damage(path, problem, _REPLACE, job_ids)]
