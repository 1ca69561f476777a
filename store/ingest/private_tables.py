"""Tables in the store's cache for one configuration, where the store's own do not suit it.

That is when it defines a remembered pattern in another way, or when the tables are out of date and a
writer is busy. Each segment bears the name of the one that it stands for, so only new ones are derived.
"""

import logging
import shutil
from contextlib import suppress
from copy import copy
from pathlib import Path

import xxhash

from ...core.config import Config
from ...core.records import no_progress
from ...parsers.patterns import check_patterns
from ..folder import Store, holding
from ..manifest import Manifest
from ..segments import SCHEMAS, DamagedTablesError, Segment
from .deriving import deriving
from .parser_set import ParserSet

log = logging.getLogger(__name__)

_MOST_KEPT = 4


def with_private_tables(store: Store, config: Config, parsers: ParserSet) -> Store:
    """The store, to read from, as these parsers would have filled it. It takes no lock of the store's."""
    check_patterns(parsers.patterns)
    view = copy(store)
    view.tables = _folder(store, config)
    with store.explaining_failure():
        view.tables.mkdir(parents=True, exist_ok=True)
        with holding(view.tables / "lock"):
            manifest = store.manifest()
            while True:
                try:
                    _update(store, manifest, view.tables, parsers)
                    return view
                except DamagedTablesError:
                    # A writer may have merged the files away since the manifest was read.
                    if manifest == (manifest := store.manifest()):
                        raise


def drop_private_tables(store: Store, config: Config) -> None:
    shutil.rmtree(_folder(store, config), ignore_errors=True)


def _folder(store: Store, config: Config) -> Path:
    return store.private_tables / xxhash.xxh3_64_hexdigest(ascii(config.path).encode())


def _update(store: Store, manifest: Manifest, folder: Path, parsers: ParserSet) -> None:
    version, saved = parsers.version, None
    with suppress(DamagedTablesError):
        saved = Manifest.load(folder, required=True)
    ready = {
        s.name: s for s in (saved.segments if saved else ()) if s.parsers == version and _is_whole(s, folder)
    }
    if missing := [segment for segment in manifest.segments if segment.name not in ready]:
        log.info("Deriving rows for this configuration's own patterns. The store's tables stay as they are.")
        with deriving(store, no_progress) as deriver:
            for segment in missing:
                tables = segment.read(store.tables)
                tables = tables if segment.parsers == version else deriver.again(tables, parsers)
                ready[segment.name] = Segment.write(folder, tables, version, segment.name)
    current = Manifest(tuple(ready[segment.name] for segment in manifest.segments))
    if current != saved:
        current.save(folder)
        by_age = sorted(store.private_tables.iterdir(), key=lambda path: path.stat().st_mtime)
        for old in by_age[:-_MOST_KEPT]:
            shutil.rmtree(old, ignore_errors=True)


def _is_whole(segment: Segment, folder: Path) -> bool:
    try:
        for table in SCHEMAS:
            segment.open(folder, table, thorough=False).close()
    except DamagedTablesError:
        return False
    return True
