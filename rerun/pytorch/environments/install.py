"""Makes an environment from its recipe."""

import logging
import os
import shutil
import subprocess
import zipfile
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryFile

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ....core.records import same_commit
from ...processes import BrokenInstallError
from .cache import EnvironmentCache
from .index import download
from .recipes import Recipe, name_of
from .sources import fetch_harness
from .uv import Uv

log = logging.getLogger(__name__)

_IMPORT_TIMEOUT_S = 600


class UnusableBuildError(BrokenInstallError):
    """The build was got, but does not run on this machine."""

    def __init__(self, recipe: Recipe, message: str) -> None:
        super().__init__(message)
        self.recipe = recipe


def make(recipe: Recipe, cache: EnvironmentCache, stack: ExitStack, deadline: float | None = None) -> None:
    """Does nothing if it is there already. It cannot be removed until the stack closes."""
    cache.hold(recipe.id, stack)
    folder = cache.root / recipe.id
    with cache.making(recipe.id) as lock:
        if cache.is_ready(recipe.id):
            return
        log.info("Installing %s in %s", recipe.torch.name, folder)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # Kept after a failure, so that another try need not download it.
        unpacked = cache.downloads / recipe.id
        wheel = _wheel_in_archive(recipe, unpacked) if recipe.torch.is_archive else recipe.torch.location
        Uv(cache.wheels, deadline, (lock,)).install(recipe, wheel, folder)
        _check_imports(recipe, cache.python(recipe.id))
        if recipe.harness:
            fetch_harness(recipe.harness, cache.sources(recipe.id), torchbench=recipe.torchbench)
        cache.mark_ready(recipe)
        shutil.rmtree(unpacked, ignore_errors=True)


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
