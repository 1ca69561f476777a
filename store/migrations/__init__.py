"""Rewrites a store of an older format, once. No code outside this package knows an old format.

The marker names today's format before anything else changes, so an older logscan refuses the store from
then on. It also names the format to migrate from, until the last step is done. Every step can be repeated,
so the next command finishes a migration that was killed.
"""

import logging
import os
import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp

from ...core.errors import WriteError
from ..archive import SUFFIXES
from ..folder import Store
from ..paths import FORMAT

log = logging.getLogger(__name__)


def open_store(path: str | os.PathLike[str] | None = None) -> Store:
    """The store in today's format. An older one that cannot be written to is read from a migrated copy."""
    store = Store(path)
    if store.format() in (None, FORMAT):
        return store
    try:
        _migrate(store)
    except WriteError as error:
        log.info("The store has an older format and cannot be written to, so a temporary copy is upgraded.")
        return _migrated_copy(store, error)
    return store


def _migrate(store: Store) -> None:
    from . import to_format_2, to_format_3

    steps = {1: to_format_2.migrate, 2: to_format_3.migrate}
    with store.lock_only():
        # Another process may have migrated it while this one waited for the lock.
        if (oldest := store.format() or FORMAT) == FORMAT:
            return
        log.info("Upgrading the store from format %d to %d.", oldest, FORMAT)
        for version in range(oldest, FORMAT):
            store.mark(migrating_from=version)
            steps[version](store)
        store.mark()


def _migrated_copy(store: Store, write_error: WriteError) -> Store:
    copy = Store(mkdtemp(prefix="logscan-"))
    weakref.finalize(copy, shutil.rmtree, copy.root, ignore_errors=True)
    with copy.explaining_failure():
        folders = store.archive, store.tables, store.reruns, store.state
        files = (path for folder in folders for path in folder.rglob("*"))
        for path in filter(Path.is_file, (store.marker, store.patterns, store.removal, *files)):
            target = copy.root / path.relative_to(store.root)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix in SUFFIXES.values():  # the logs are most of the store, and no step changes them
                target.symlink_to(path)
            else:
                shutil.copyfile(path, target)
    _migrate(copy)
    # Whatever was added to the copy would be lost, so writes fail as they do in the store itself.
    copy.root, copy.bisections, copy.write_error = store.root, store.bisections, write_error
    return copy
