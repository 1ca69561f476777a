"""Lists and checks out the commits of the user's repository, and never writes to it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.errors import LogscanError
from ..core.git import run_git


@dataclass(frozen=True)
class Candidate:
    """A commit, or an environment named by its interpreter or its torch."""

    name: str
    time: datetime | None = None
    subject: str | None = None
    parents: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name[:10] if self.time else self.name


def find_repository(folder: Path) -> Path:
    for question in ("--show-toplevel", "--absolute-git-dir"):  # a bare one has no top level
        if not (answer := run_git(folder, "rev-parse", question)).returncode:
            return Path(answer.stdout.removesuffix("\n"))
    raise LogscanError(
        f"cannot read a git repository at {folder}. Name one with --repo, or list environments by giving "
        f"--python for each.\n  {answer.stderr.strip()}"
    )


def commits_between(repo: Path, old: str, new: str) -> list[Candidate]:
    """The commits from `old` to `new`, oldest first, following first parents where possible."""
    first, last = _resolve(repo, old), _resolve(repo, new)
    commits = _describe(repo, "--ancestry-path", f"{first}..{last}")
    if last not in commits:
        problem = "is the same commit as" if first == last else "is not an ancestor of"
        raise LogscanError(f"{old} {problem} {new}. --good is the older end, and --bad the newer one.")
    commits |= _describe(repo, "--max-count=1", first)
    line = [commits[last]]
    while line[-1].name != first:
        line.append(next(commits[parent] for parent in line[-1].parents if parent in commits))
    return line[::-1]


def holds_file(repo: Path, commit: Candidate, path: Path) -> bool:
    return bool(run_git(repo, "--literal-pathspecs", "ls-tree", commit.name, "--", str(path)).stdout)


def _resolve(repo: Path, name: str) -> str:
    found = run_git(repo, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if found.returncode:
        raise LogscanError(f"{repo} has no commit {name}. Fetch it, or name another repository with --repo.")
    return found.stdout.strip()


def _describe(repo: Path, *selection: str) -> dict[str, Candidate]:
    listing = _git(
        repo, "rev-list", "--encoding=UTF-8", "--format=%x00%H%x00%ct%x00%P%x00%s", *selection, "--"
    )
    rows = (line.split("\0", 4)[1:] for line in listing.split("\n") if line.startswith("\0"))
    return {
        name: Candidate(name, datetime.fromtimestamp(int(time), UTC), subject, tuple(parents.split()))
        for name, time, parents, subject in rows
    }


def is_in_history(folder: Path, commit: str) -> bool:
    """Whether HEAD descends from the commit. A log can name any commit, including a fork's."""
    is_hash = re.fullmatch(r"[0-9a-fA-F]{7,64}", commit)
    return bool(is_hash) and not run_git(folder, "merge-base", "--is-ancestor", commit, "HEAD").returncode


@contextmanager
def checked_out(folder: Path, old: str, new: str) -> Iterator[tuple[Path, Path]]:
    """Temporary copies of this folder of the repository, at each commit. Nothing is built."""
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
        raise LogscanError(f"git {arguments[0]} failed in {folder}: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")
