"""A child process in a group of its own, so that nothing it starts outlives it."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..core.errors import IncompleteError, LogscanError
from ..core.git import repository_variables
from ..core.masking import masked
from ..core.secrets import LONGEST_SECRET
from .sides import Side

INTERRUPTED = "interrupted"
_POLL_S = 0.02
# Runs its arguments, and kills their process group when stdin closes, as it does if logscan is killed.
_TETHER = 'exec 3<&0 </dev/null; { read -r _ <&3; kill -s KILL 0; } & exec "$@" 3<&-'


class RunError(IncompleteError):
    """A replicate failed: out of memory, a compile error, a crash or a hang. It says nothing of speed."""


class OutOfTimeError(RunError):
    """The time limit of the whole run has ended."""


class BrokenInstallError(RunError):
    """The interpreter lacks torch or the model's library, as after a broken build."""

    exit_code = 2


class Process:
    """`close` kills the child with all that it started, and removes its scratch folder."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.python = side.python or sys.executable
        self._scratch = tempfile.TemporaryDirectory(prefix="logscan-", ignore_cleanup_errors=True)
        self.scratch = Path(self._scratch.name)
        self.output = self.scratch / "output.log"
        self._child: subprocess.Popen[bytes] | None = None

    def start_tethered(self, arguments: Sequence[str], prelude: str = "") -> None:
        """For a program that does not watch its stdin as the worker does. The shell runs `prelude` first."""
        self.start(["sh", "-c", f"{prelude} {_TETHER}", "sh", *arguments])

    def start(self, arguments: Sequence[str]) -> None:
        env = dict(os.environ)
        if os.sep in (self.side.python or ""):
            env["PATH"] = os.path.dirname(self.python) + os.pathsep + env.get("PATH", os.defpath)
        env |= self.side.env
        if checkout := self.side.checkout:
            env = {name: value for name, value in env.items() if name not in repository_variables()}
            env |= {"GITHUB_WORKSPACE": checkout} if "GITHUB_WORKSPACE" in env else {}
        if self.side.imports:
            (hook := self.scratch / "hook").mkdir(exist_ok=True)
            shutil.copy(Path(__file__).with_name("import_hook.py"), hook / "sitecustomize.py")
            (hook / "folders").write_bytes(b"\0".join(map(os.fsencode, self.side.imports)))
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(hook), env.get("PYTHONPATH")]))
        if self.side.plan.cold:
            env["TORCHINDUCTOR_CACHE_DIR"] = str(self.scratch / "inductor")
            env["TRITON_CACHE_DIR"] = str(self.scratch / "triton")
        try:
            with self.output.open("wb") as output:
                self._child = subprocess.Popen(
                    arguments,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env=env,
                    cwd=self.side.folder,
                    start_new_session=True,
                )
        except OSError as error:
            raise LogscanError(
                f"cannot start {self.side.plan.model}: {error.filename}: {error.strerror}. Check the path."
            ) from None

    @property
    def child(self) -> subprocess.Popen[bytes]:
        assert self._child is not None
        return self._child

    def wait(self, until: Callable[[], bool] = lambda: False) -> int | None:
        """The exit status, or None if `until` came true first."""
        deadline = time.monotonic() + self.side.timeout_s
        while self.child.poll() is None and not until():
            if self.side.deadline and time.time() > self.side.deadline:
                raise OutOfTimeError(f"the time limit ended before {self.side.plan.model} was measured.")
            if time.monotonic() > deadline:
                raise RunError(
                    f"{self.side.plan.model} did not finish in {self.side.timeout_s:g} s and was stopped. "
                    f"If it is slow and not hung, raise --timeout.{self._last_words()}"
                )
            time.sleep(_POLL_S)
        return self.child.returncode

    def failure(self, what: str) -> RunError:
        status = self.child.returncode
        how = f"ended with status {status}"
        if status < 0:
            how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        if status == -signal.SIGKILL:
            how += ", probably for want of memory. Try a smaller --batch-size"
        return RunError(f"{what} {how}.{self._last_words()}")

    def _last_words(self) -> str:
        with self.output.open("rb") as file:
            # Masked before it is cut, since the end of a secret does not look like one.
            file.seek(max(self.output.stat().st_size - 2 * LONGEST_SECRET, 0))
            lines = masked(file.read().decode(errors="replace"), self.side.env)[-2000:].splitlines()
        # A traceback's frames are indented; its last line says what happened.
        said = [line for line in lines if line[:1].strip() and not line.startswith("Traceback")]
        return "".join([" Its last output:", *(f"\n  {line[:300]}" for line in said[-4:])]) if said else ""

    def close(self) -> None:
        if self._child is not None:
            for group in _groups_under(self._child.pid):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
            self._child.communicate()
            self._child = None
        self._scratch.cleanup()


def _groups_under(leader: int) -> set[int]:
    """The leader's process group, and those split off from it, as by `timeout`, ninja or torchrun."""
    family, groups = set[psutil.Process](), {leader}
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if process not in family and os.getsid(process.pid) == leader:
                family |= {process, *process.children(recursive=True)}
    for process in family:
        with suppress(OSError):
            groups.add(os.getpgid(process.pid))
    return groups
