"""Makes environments from their recipes, and keeps them for every store of a user.

An environment is ready once its record is written, so an interrupted install starts again, from the
wheels that it had downloaded. A run holds a shared lock on each environment that it uses.
"""

import fcntl
import json
import logging
import os
import shutil
import subprocess
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from platformdirs import user_cache_path

from ....core.errors import LogscanError
from ....core.records import same_commit
from ....store.durable import write_atomically
from ...processes import BrokenInstallError
from .index import download
from .recipes import Recipe, name_of
from .sources import fetch_harness
from .uv import Uv

_RECORD = "logscan.json"

_IMPORT_TIMEOUT_S = 600

log = logging.getLogger(__name__)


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

    def installed(self, name: str) -> dict[str, str]:
        found = (
            path.stem.rpartition("-") for path in (self.root / name).glob("lib/*/site-packages/*.dist-info")
        )
        return dict(sorted((package.lower().replace("_", "-"), version) for package, _, version in found))

    def made_with(self, identities: Sequence[str]) -> list[str]:
        """The environments that hold any of these builds, the most recently used first."""
        names = [name for name in self._names() if self._record(name).get("build") in identities]
        return sorted(names, key=self._last_used, reverse=True)

    def make(self, recipe: Recipe, stack: ExitStack, deadline: float | None) -> None:
        """Does nothing if it is there already. It cannot be removed until the stack closes."""
        folder = self.root / recipe.id
        fcntl.flock(stack.enter_context(self._lock_file(f"{recipe.id}.use")), fcntl.LOCK_SH)
        with suppress(OSError):
            os.utime(folder / _RECORD)
        with self._lock_file(f"{recipe.id}.make") as lock:
            if not _take(lock):
                log.info("Waiting for another logscan, which is making the same environment.")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if self.is_ready(recipe.id):
                return
            log.info("Installing %s in %s", recipe.torch.name, folder)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            unpacked = self.downloads / recipe.id  # kept after a failure, for the next try
            wheel = _wheel_in_archive(recipe, unpacked) if recipe.torch.is_archive else recipe.torch.location
            Uv(self.wheels, deadline, (lock.fileno(),)).install(recipe, wheel, folder)
            _check_imports(recipe, self.python(recipe.id))
            if recipe.harness:
                fetch_harness(recipe.harness, self.sources(recipe.id), torchbench=recipe.torchbench)
            record = {"build": recipe.torch.identity, "python": recipe.python.name}
            write_atomically(folder / _RECORD, json.dumps(record).encode())
            shutil.rmtree(unpacked, ignore_errors=True)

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


class UnusableBuildError(BrokenInstallError):
    """The build was got, but does not run on this machine."""

    def __init__(self, recipe: Recipe, message: str) -> None:
        super().__init__(message)
        self.recipe = recipe


def _wheel_in_archive(recipe: Recipe, folder: Path) -> str:
    if kept := next(folder.glob("*.whl"), None):
        return str(kept)
    folder.mkdir(parents=True, exist_ok=True)
    build = recipe.torch
    with open(build.location, "rb") if os.path.isabs(build.location) else TemporaryFile(dir=folder) as file:
        if not os.path.isabs(build.location):
            download(build.location, file)
        try:
            with zipfile.ZipFile(file) as archive:
                members = (name for name in archive.namelist() if fnmatchcase(name, "*dist/torch-*.whl"))
                member = next(members, "")
                name = _checked_name(member.rpartition("/")[2], recipe)
                with archive.open(member) as source, (folder / "part").open("wb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 20)
        except zipfile.BadZipFile:
            raise UnusableBuildError(recipe, f"{build.source} is not a whole zip file.") from None
    return str((folder / "part").rename(folder / name))


def _checked_name(name: str, recipe: Recipe) -> str:
    build = recipe.torch
    try:
        _, version, _, tags = parse_wheel_filename(name)
    except InvalidWheelFilename:
        raise UnusableBuildError(recipe, f"{build.source} holds no dist/torch-*.whl.") from None
    if not recipe.python.accepts(tags):
        raise UnusableBuildError(recipe, f"{name} is not for Python {recipe.python.name} on this machine.")
    _, git, commit = (version.local or "").partition("git")
    if git and build.commit and not same_commit(commit, build.commit):
        raise UnusableBuildError(recipe, f"{name} was not built from the job's commit, {build.commit[:10]}.")
    return name


def _check_imports(recipe: Recipe, python: Path) -> None:
    """A build from CI needs the system's CUDA libraries, and torchvision a torch that it can link with."""
    modules = ["torch", *({"torchvision"} & set(map(name_of, recipe.packages)))]
    try:
        done = subprocess.run(
            [python, "-Ic", f"import {', '.join(modules)}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_IMPORT_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise UnusableBuildError(recipe, f"{recipe.torch.name} hangs when it is imported.") from None
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2][:300] or f"status {done.returncode}"
        raise UnusableBuildError(recipe, f"{recipe.torch.name} cannot be imported here: {said}")
