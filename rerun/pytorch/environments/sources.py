"""PyTorch's git repository: the order of its commits, each nightly's source, and the harness."""

import re
import subprocess
import tempfile
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from ....core.errors import IncompleteError
from ....core.git import run_git
from ....scrapers.urls import without_secrets
from .index import TORCH_REMOTE, TORCHBENCH_REMOTE

# Upper bounds. The deepest fetch reaches well past the oldest nightly that is still listed.
_COMMITS_A_DAY, _MOST_COMMITS, _MOST_NIGHTLIES = 200, 15_000, 150
_NIGHTLY_SUBJECT = re.compile(r"(\d{4})-(\d\d)-(\d\d) nightly release \(([0-9a-f]{40})\)")
_TORCHBENCH_PINS = (".ci/docker/ci_commit_pins/torchbench.txt", ".github/ci_commit_pins/torchbench.txt")


class Clone:
    """A shallow clone that fetches trees and files only as they are read."""

    def __init__(self, folder: Path, remote: str) -> None:
        self.folder, self.remote = folder, remote
        folder.mkdir(parents=True, exist_ok=True)
        self._checked("init", "-q")
        self._checked("config", "remote.origin.url", remote)

    def git(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return run_git(self.folder, *arguments)

    def fetch(self, ref: str, depth: int, leave_out: str) -> str:
        """The commit that `ref` names."""
        fetch = "fetch", "-q", "--no-tags", "--no-recurse-submodules"
        try:
            self._checked(*fetch, f"--depth={depth}", f"--filter={leave_out}", "origin", ref)
        except IncompleteError as error:
            if "dumb http" not in str(error):
                raise
            self._checked(*fetch, "origin", ref)  # a server of plain files can only send everything
        return self._checked("rev-parse", "FETCH_HEAD^{commit}").strip()

    def read(self, commit: str, path: str) -> str:
        """Empty if the commit has no such file."""
        return self.git("show", f"{commit}:{path}").stdout.strip()

    def check_out(self, commit: str, only: str | None = None) -> None:
        if only:
            self._checked("sparse-checkout", "set", "--cone", only)
        self._checked("checkout", "-q", "--detach", commit)

    def _checked(self, *arguments: str) -> str:
        done = self.git(*arguments)
        if done.returncode:
            said = without_secrets(" ".join(done.stderr.split())[:300])
            raise IncompleteError(f"git {arguments[0]} failed for {without_secrets(self.remote)}: {said}")
        return done.stdout


class TorchHistory:
    """The recent commits of main, which is a straight line. They are kept only until `close`."""

    def __init__(self, since: datetime | None = None) -> None:
        days = (datetime.now(UTC) - since).days if since else _MOST_COMMITS
        self._depth = min((max(days, 0) + 14) * _COMMITS_A_DAY, _MOST_COMMITS)
        self._scratch = tempfile.TemporaryDirectory(prefix="logscan-", ignore_cleanup_errors=True)

    def close(self) -> None:
        self._scratch.cleanup()

    @cached_property
    def _clone(self) -> Clone:
        return Clone(Path(self._scratch.name), TORCH_REMOTE.get())

    def _log(self, branch: str, depth: int, field: str) -> list[str]:
        tip = self._clone.fetch(f"refs/heads/{branch}", depth, "tree:0")
        return self._clone.git(
            "log", "--first-parent", "--reverse", f"--format={field}", tip
        ).stdout.splitlines()

    @cached_property
    def _main_log(self) -> list[list[str]]:
        return [line.split() for line in self._log("main", self._depth, "%H %ct")]

    @cached_property
    def _main(self) -> dict[str, int]:
        return {commit: n for n, (commit, _) in enumerate(self._main_log)}

    @property
    def begins(self) -> datetime:
        """The time of the oldest commit that was fetched."""
        return datetime.fromtimestamp(int(self._main_log[0][1]), UTC)

    def on_main(self, commit: str) -> str | None:
        """The whole hash, if the commit is among them."""
        return next((held for held in self._main if held.startswith(commit.lower())), None)

    def position(self, commit: str | None) -> int | None:
        return self._main.get(commit or "")

    @cached_property
    def nightlies(self) -> dict[int, str]:
        """The commit of main in each day's last nightly, by the date as a number: 20261201."""
        found = map(_NIGHTLY_SUBJECT.fullmatch, self._log("nightly", _MOST_NIGHTLIES, "%s"))
        return {int("".join(one.groups()[:3])): one[4] for one in found if one}

    def triton_at(self, commit: str) -> tuple[str, str]:
        """The version and the commit that it pins, each empty if it pins none."""
        paths = ".ci/docker/triton_version.txt", ".ci/docker/ci_commit_pins/triton.txt"
        version, pin = (self._clone.read(commit, path) for path in paths)
        return version, pin


def fetch_harness(ref: str, folder: Path, *, torchbench: bool) -> None:
    """Makes folder/pytorch and, for TorchBench's models, the commit that it pins in folder/torchbenchmark."""
    torch = Clone(folder / "pytorch", TORCH_REMOTE.get())
    commit = torch.fetch(ref, 1, "blob:none")
    torch.check_out(commit, "benchmarks/dynamo")
    if torchbench:
        pins = (torch.read(commit, path) for path in _TORCHBENCH_PINS)
        pin = next((pin for pin in pins if re.fullmatch("[0-9a-f]{40}", pin)), "HEAD")
        models = Clone(folder / "torchbenchmark", TORCHBENCH_REMOTE.get())
        models.check_out(models.fetch(pin, 1, "blob:none"))
