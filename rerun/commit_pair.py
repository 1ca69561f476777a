"""Two commits of the user's repository, each checked out in a temporary clone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.errors import LogscanError
from ..core.git import run_git


def is_in_history(folder: Path, commit: str) -> bool:
    """Whether HEAD descends from it. A log can name any commit, and a clone can hold a stranger's."""
    is_hash = re.fullmatch(r"[0-9a-fA-F]{7,64}", commit)
    return bool(is_hash) and not run_git(folder, "merge-base", "--is-ancestor", commit, "HEAD").returncode


@contextmanager
def checked_out(folder: Path, old: str, new: str) -> Iterator[tuple[Path, Path]]:
    """This folder of the repository, as it was at each commit. Nothing is built."""
    top, within = (_git(folder, "rev-parse", flag) for flag in ("--show-toplevel", "--show-prefix"))
    with TemporaryDirectory(prefix="logscan-") as temporary:
        clones = Path(temporary, "old"), Path(temporary, "new")
        for clone, commit in zip(clones, (old, new), strict=True):
            _git(folder, "clone", "-qsn", top, str(clone))
            _git(clone, "checkout", "-qf", "--detach", commit)
        yield clones[0] / within, clones[1] / within


def _git(folder: Path, *arguments: str) -> str:
    done = run_git(folder, *arguments)
    if done.returncode:
        raise LogscanError(f"git {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")
