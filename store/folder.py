"""The store's folder: where it is, its format version, and who may write to it."""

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

from ..errors import LogscanError, WriteError
from .durable import write_atomically
from .segments import Manifest, Snapshot

log = logging.getLogger(__name__)

# Importing Polars makes the system resume a read after Ctrl-C, so a command that waits at a prompt or on
# a pipe could not be stopped. This restores Python's setting; every command that waits loads this module.
signal.siginterrupt(signal.SIGINT, True)

FORMAT = 1
MARKER = "logscan-store.json"
_ABANDONED_AFTER_S = 24 * 3600


class Store:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        path = path or os.environ.get("LOGSCAN_STORE") or _default_path()
        self.root = Path(path).expanduser().absolute()
        self.archive = self.root / "archive"
        self.tables = self.root / "tables"
        self.reruns = self.root / "reruns"
        self.bisections = self.root / "bisections"
        self.cache = self.root / "cache"
        self._drafts = self.root / "drafts"

    def exists(self) -> bool:
        """Whether there is a store here. Raises if it is one that this version must not touch."""
        marker = self.root / MARKER
        # Read before the marker, which another process may be about to write.
        occupied = self.archive.exists() or self.tables.exists()
        try:
            version = json.loads(marker.read_bytes())["format"]
            newer = version > FORMAT
        except NotADirectoryError:
            raise LogscanError(f"the store {self.root} is a file. Name a folder with --store.") from None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            if not occupied and not marker.exists():
                return False
            raise LogscanError(
                f"{self.root} has no readable {MARKER}, so it may not be a store. Name another folder "
                f'with --store or, if it is one, write {{"format": {FORMAT}}} to that file.'
            ) from None
        if newer:
            raise LogscanError(
                f"the store {self.root} has format {version}, and this logscan reads format {FORMAT}. "
                "Upgrade logscan; the store was not touched."
            )
        return True

    def manifest(self) -> Manifest:
        # The first manifest is written before the first log, so its absence beside an archive is damage.
        return Manifest.load(self.tables, required=self.exists() and self.archive.exists())

    def snapshot(self) -> Snapshot:
        """The tables as they are now. Later writes do not show in it."""
        manifest = self.manifest()
        while True:
            try:
                return Snapshot(self.tables, manifest.segments)
            except LogscanError:
                # A writer may have merged the files away since the manifest was read.
                if manifest == (manifest := self.manifest()):
                    raise

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the store if need be, and keeps other writers out. The system frees a dead one's lock."""
        from filelock import FileLock, Timeout

        self.exists()
        with self._writing():
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / "lock")
            try:
                lock.acquire(timeout=5)
            except Timeout:
                log.info("Waiting for another logscan that is writing to %s", self.root)
                lock.acquire()
            try:
                if not self.exists():
                    write_atomically(self.root / MARKER, b'{"format": %d}\n' % FORMAT)
                if not self.archive.exists():
                    Manifest.load(self.tables, required=False).save(self.tables)
                    self.archive.mkdir()
                yield
            finally:
                lock.release()

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A private folder on the store's own disk, from which files can be renamed into place."""
        with self.locked():
            self._drafts.mkdir(exist_ok=True)
            for left in self._drafts.glob("logscan-*"):
                with suppress(OSError):
                    if time.time() - left.stat().st_mtime > _ABANDONED_AFTER_S:
                        shutil.rmtree(left)
        with (
            self._writing(),
            TemporaryDirectory(prefix="logscan-", dir=self._drafts, ignore_cleanup_errors=True) as folder,
        ):
            yield Path(folder)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WriteError(
                f"cannot write to the store {self.root}: {error.strerror or error}. What it held is "
                "intact. Make room or grant access, or name another folder with --store."
            ) from None


def _default_path() -> Path:
    from platformdirs import user_data_path

    return user_data_path("logscan", appauthor=False)
