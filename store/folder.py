"""A store: its format, its committed state, and who may write to it."""

import json
import logging
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.errors import LogscanError, WriteError
from .durable import MALFORMED, write_atomically, write_error
from .manifest import Manifest, save_patterns
from .paths import FORMAT, StorePaths
from .removal import PendingRemoval
from .segments import DamagedTablesError, Snapshot

log = logging.getLogger(__name__)

# Importing Polars makes the system resume a read after Ctrl-C, so a command that waits at a prompt or on
# a pipe could not be stopped. This restores Python's setting; every command that waits loads this module.
signal.siginterrupt(signal.SIGINT, True)

_ABANDONED_AFTER_S = 24 * 3600
# Held back so that `prune` can start on a full disk.
_RESERVE_BYTES = 128 << 10


class BusyError(Exception):
    """Another process holds the lock, and the caller chose not to wait."""


class Store(StorePaths):
    """Open one with `migrations.open_store`, unless it is known to have today's format."""

    write_error: WriteError | None = None  # set on a temporary copy, which must take no writes

    def exists(self) -> bool:
        return self.format() is not None

    def format(self) -> int | None:
        """None if there is no store here. Raises if it is one that this version must not touch."""
        # Read before the marker, which another process may be about to write.
        occupied = self.archive.exists() or self.tables.exists()
        try:
            marker = json.loads(self.marker.read_bytes())
            version: int = marker["format"]
            newer = version > FORMAT
            if version < 1:
                raise ValueError(version)
        except NotADirectoryError:
            raise LogscanError(f"the store {self.root} is a file. Name a folder with --store.") from None
        except (FileNotFoundError, *MALFORMED) as error:
            if not occupied and isinstance(error, FileNotFoundError):
                return None
            raise LogscanError(
                f"{self.root} has no readable {self.marker.name}, so it may not be a store. Name another "
                'folder with --store or, if it is one, write {"format": 1} to that file.'
            ) from None
        if newer:
            raise LogscanError(
                f"the store {self.root} has format {version}, and this logscan reads format {FORMAT}. "
                "Upgrade logscan; the store was not touched."
            )
        return int(marker.get("migrating_from", version))

    def mark(self, **more: int) -> None:
        write_atomically(self.marker, json.dumps({"format": FORMAT, **more}).encode() + b"\n")

    def manifest(self) -> Manifest:
        # The first manifest is written before the first log, so its absence beside an archive is damage.
        return Manifest.load(self.tables, required=self.exists() and self.archive.exists())

    def commit(self, manifest: Manifest) -> None:
        """The caller holds the lock."""
        save_patterns(self.patterns, manifest.patterns)
        manifest.save(self.tables)

    def snapshot(self) -> Snapshot:
        """The tables as they are now. Later writes do not show in it."""
        manifest = self.manifest()
        while True:
            # After the manifest: a removal that ends in between has also deleted files that it names.
            removal = PendingRemoval.load(self)
            try:
                return Snapshot(self.tables, manifest.segments, removal.entries if removal else ())
            except DamagedTablesError:
                # A writer may have merged the files away since the manifest was read.
                if manifest == (manifest := self.manifest()):
                    raise

    @contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[None]:
        """Keeps other writers out. First makes the store, and finishes a stopped prune."""
        with self.lock_only(wait=wait):
            if not self.archive.exists():
                self._create()
            if removal := PendingRemoval.load(self):
                removal.finish(self)
            yield
            self._keep_reserve()

    @contextmanager
    def lock_only(self, *, wait: bool = True) -> Iterator[None]:
        if self.write_error:
            raise self.write_error
        self.exists()
        with self.explaining_failure():
            self.root.mkdir(parents=True, exist_ok=True)
            with holding(self.root / "lock", wait=wait):
                yield

    def _create(self) -> None:
        # The marker first: a folder that has tables and no marker is taken for someone else's.
        self.mark()
        self.commit(Manifest.load(self.tables, required=False))
        self.archive.mkdir()

    def _keep_reserve(self) -> None:
        with suppress(OSError):
            if not self.reserve.exists() or self.reserve.stat().st_size < _RESERVE_BYTES:
                self.reserve.parent.mkdir(exist_ok=True)
                self.reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # some file systems compress zeros

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A private folder on the store's own disk, from which files can be renamed into place."""
        drafts = self.root / "drafts"
        with self.locked():
            drafts.mkdir(exist_ok=True)
            for left in drafts.glob("logscan-*"):
                with suppress(OSError):
                    if time.time() - left.stat().st_mtime > _ABANDONED_AFTER_S:
                        shutil.rmtree(left)
        with (
            self.explaining_failure(),
            TemporaryDirectory(prefix="logscan-", dir=drafts, ignore_cleanup_errors=True) as folder,
        ):
            yield Path(folder)

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise write_error(
                f"cannot write to the store {self.root}: {error.strerror or error}. What it held is "
                "intact. Make room or grant access, or name another folder with --store.",
                error,
            ) from None


@contextmanager
def holding(path: Path, *, wait: bool = True) -> Iterator[None]:
    """A file lock, which the system frees when its process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        lock.acquire(timeout=5 if wait else 0.5)
    except Timeout:
        if not wait:
            raise BusyError from None
        log.info("Waiting for another logscan that is writing to %s", path.parent)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
