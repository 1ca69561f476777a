"""The environments that have been made, shared by every store of a user.

An environment is ready once its record is written, so an interrupted install starts again, from the
wheels that it had downloaded. A run holds a shared lock on each environment that it uses.
"""

import fcntl
import json
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from ....core.errors import LogscanError
from ....store.durable import write_atomically
from .recipes import Recipe
from .uv import Uv

log = logging.getLogger(__name__)

_RECORD = "logscan.json"


@dataclass(frozen=True, kw_only=True)
class CachedEnvironment:
    id: str
    ready: bool  # False for what an interrupted install left
    torch: str | None
    python: str | None
    packages: dict[str, str]  # installed, by name
    bytes: int  # files that environments share count for each
    last_used: datetime
    interpreter: Path


class EnvironmentCache:
    def __init__(self) -> None:
        chosen = os.environ.get("LOGSCAN_ENVIRONMENTS", "").strip()
        self.root = (
            Path(chosen).expanduser().absolute() if chosen else user_cache_path("logscan") / "environments"
        )
        self.wheels = self.root / "uv"  # on the same disk, so that uv links files and copies none
        self.downloads = self.root / "downloads"

    def python(self, name: str) -> Path:
        return self.root / name / "bin" / "python"

    def sources(self, name: str) -> Path:
        return self.root / name / "src"

    def is_ready(self, name: str) -> bool:
        # The interpreter is a link, whose target may have been uninstalled.
        return (self.root / name / _RECORD).exists() and self.python(name).exists()

    def mark_ready(self, recipe: Recipe) -> None:
        record = {"build": recipe.torch.identity, "python": recipe.python.name}
        write_atomically(self.root / recipe.id / _RECORD, json.dumps(record).encode())

    def installed(self, name: str) -> dict[str, str]:
        found = (
            path.stem.rpartition("-") for path in (self.root / name).glob("lib/*/site-packages/*.dist-info")
        )
        return dict(sorted((package.lower().replace("_", "-"), version) for package, _, version in found))

    def made_with(self, identities: Sequence[str]) -> list[str]:
        """The environments that hold any of these builds, the most recently used first."""
        names = [name for name in self._names() if self._record(name).get("build") in identities]
        return sorted(names, key=self._last_used, reverse=True)

    def hold(self, name: str, stack: ExitStack) -> None:
        """Keeps the environment from being removed until the stack closes."""
        fcntl.flock(stack.enter_context(self._lock_file(f"{name}.use")), fcntl.LOCK_SH)
        with suppress(OSError):
            os.utime(self.root / name / _RECORD)

    @contextmanager
    def making(self, name: str) -> Iterator[int]:
        """Lets one process at a time make an environment. Gives the lock's descriptor."""
        with self._lock_file(f"{name}.make") as lock:
            if not _take(lock):
                log.info("Waiting for another logscan, which is making the same environment.")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock.fileno()

    def describe(self) -> list[CachedEnvironment]:
        return sorted(map(self._describe, self._names()), key=lambda found: found.last_used, reverse=True)

    def remove(self, names: Sequence[str] | None) -> list[CachedEnvironment]:
        """By id or by torch's version, or all for None. One that is in use is left, with a warning."""
        held = self._names()
        chosen = held if names is None else []
        for wanted in names or ():
            if not (alike := [name for name in held if wanted in (name, self.installed(name).get("torch"))]):
                raise LogscanError(f"{self.root} has no environment {wanted}. See: logscan environments list")
            chosen += alike
        removed, busy = [], False
        for name in dict.fromkeys(chosen):
            with self._lock_file(f"{name}.use") as use, self._lock_file(f"{name}.make") as make:
                if not (_take(use) and _take(make)):
                    log.warning("%s is in use, so it is kept.", name)
                    busy = True
                    continue
                removed.append(self._describe(name))
                (self.root / name / _RECORD).unlink(missing_ok=True)
                shutil.rmtree(self.root / name)
                shutil.rmtree(self.downloads / name, ignore_errors=True)
        # uv's cache holds a hard link to every file, so no space is freed until it is cleared.
        if self.wheels.exists() and (removed or not busy):
            Uv(self.wheels).clear_cache()
        return removed

    def _names(self) -> list[str]:
        """A folder counts only if it has a lock, so that no folder of the user's is ever removed."""
        return [lock.stem for lock in self.root.glob("locks/*.make") if (self.root / lock.stem).is_dir()]

    def _record(self, name: str) -> dict[str, str]:
        try:
            return dict(json.loads((self.root / name / _RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _last_used(self, name: str) -> datetime:
        path = self.root / name / (_RECORD if self.is_ready(name) else "")
        return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)

    def _describe(self, name: str) -> CachedEnvironment:
        packages, size = self.installed(name), 0
        for folder, _, files in os.walk(self.root / name):
            with suppress(OSError):
                size += sum(os.lstat(os.path.join(folder, file)).st_size for file in files)
        return CachedEnvironment(
            id=name,
            ready=self.is_ready(name),
            torch=packages.get("torch"),
            python=self._record(name).get("python"),
            packages=packages,
            bytes=size,
            last_used=self._last_used(name),
            interpreter=self.python(name),
        )

    def _lock_file(self, name: str) -> IO[bytes]:
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return (self.root / "locks" / name).open("ab")


def _take(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
