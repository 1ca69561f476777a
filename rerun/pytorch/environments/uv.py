"""Runs uv: wheels only, from the named indexes only, and never downloading a Python."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ....core.errors import IncompleteError, LogscanError
from ....scrapers.urls import without_secrets
from .index import PACKAGE_INDEX
from .machine import Interpreter, interpreter_at
from .recipes import Recipe

# uv's other variables are dropped: they could make it download something that the user was not shown.
_KEPT_VARIABLES = (
    "UV_HTTP_",
    "UV_CONCURRENT_",
    "UV_NATIVE_TLS",
    "UV_SYSTEM_CERTS",
    "UV_INSECURE_HOST",
    "UV_PYTHON_INSTALL_DIR",
)


def find_uv() -> str | None:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        return shutil.which("uv")


def require_uv() -> str:
    if found := find_uv():
        return found
    raise LogscanError(
        "making environments needs uv. In logscan's checkout, run: pip install '.[environments]'"
    )


@dataclass(frozen=True)
class Uv:
    cache: Path
    deadline: float | None = None  # by the wall clock
    locks: tuple[int, ...] = ()  # descriptors that must last as long as uv does, even if logscan is killed

    def find_python(self, version: str) -> Interpreter | None:
        if not find_uv():  # a plan needs none
            on_path = shutil.which(f"python{version}")
            with suppress(LogscanError):  # pyenv leaves commands for versions that are not active
                return interpreter_at(on_path) if on_path else None
            return None
        found = self._run(["python", "find", "--no-project", version])
        return None if found.returncode else interpreter_at(found.stdout.strip())

    def resolve(self, recipe: Recipe) -> dict[str, str]:
        """The version of each package that would come from an index.

        A lock file would give the sizes too, but for that uv downloads each wheel whose hash is not listed.
        """
        command = ["pip", "compile", "--no-annotate", "--no-header", "--python", recipe.python.path]
        pins = self._with_requirements(command, recipe, recipe.torch.location)
        return dict(re.findall(r"^([\w.-]+)==(\S+)", pins, re.MULTILINE))

    def install(self, recipe: Recipe, wheel: str, folder: Path) -> None:
        made = self._run(
            ["venv", "--no-project", "--allow-existing", "--python", recipe.python.path, str(folder)]
        )
        self._check(made, recipe)
        # Without bytecode, a new environment's first compile would be slower than a cached one's.
        command = ["pip", "install", "--compile-bytecode", "--python", str(folder / "bin" / "python")]
        self._with_requirements(command, recipe, wheel)

    def clear_cache(self) -> None:
        self._run(["cache", "clean"])

    def _with_requirements(self, command: list[str], recipe: Recipe, wheel: str) -> str:
        torch = f"torch=={recipe.torch.version}"
        if recipe.torch.kind in ("wheel", "ci"):
            torch = f"torch @ {Path(wheel).as_uri() if os.path.isabs(wheel) else wheel}"
        with TemporaryDirectory(prefix="logscan-") as scratch:
            wanted, overrides = Path(scratch, "requirements.in"), Path(scratch, "overrides.in")
            wanted.write_text("\n".join([torch, *recipe.packages]))
            # A nightly torchvision may pin another day's torch, so that pin is overridden.
            overrides.write_text(torch)
            command += [] if recipe.torch.is_released else ["--overrides", str(overrides)]
            command += ["--only-binary", ":all:", "--index-strategy", "unsafe-first-match"]
            command += [*(["-r"] if "install" in command else []), str(wanted)]
            # Not on the command line, since an address may hold a password.
            indexes = {"UV_DEFAULT_INDEX": PACKAGE_INDEX.url()} | (
                {"UV_INDEX": recipe.index} if recipe.index else {}
            )
            return self._check(self._run(command, indexes), recipe)

    def _run(
        self, command: Sequence[str], variables: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        env = {
            k: v for k, v in os.environ.items() if not k.startswith("UV_") or k.startswith(_KEPT_VARIABLES)
        }
        common = ["--no-config", "--no-python-downloads", "--color", "never", "--cache-dir", str(self.cache)]
        try:
            return subprocess.run(
                [require_uv(), *common, *command],
                env=env | (variables or {}),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                pass_fds=self.locks,
                timeout=self.deadline and max(self.deadline - time.time(), 0.001),
            )
        except subprocess.TimeoutExpired:
            raise IncompleteError(
                "the time limit ended during an install. What was downloaded is kept."
            ) from None

    @staticmethod
    def _check(done: subprocess.CompletedProcess[str], recipe: Recipe) -> str:
        if not done.returncode:
            return done.stdout
        lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
        said = "".join(f"\n  {without_secrets(line)[:300]}" for line in lines[-10:])
        if "No solution found" in done.stderr:
            raise LogscanError(
                f"no set of wheels fits {', '.join([recipe.torch.name, *recipe.packages])}. "
                f"--package NAME==VERSION chooses another version. uv said:{said}"
            )
        raise IncompleteError(
            f"cannot install {recipe.torch.name}. The same command tries again. uv said:{said}"
        )
