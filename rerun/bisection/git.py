"""Reads the user's repository. Nothing here writes to it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ...core.errors import LogscanError
from ...core.git import run_git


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
    """Both ends and a line of descent between them, oldest first. It keeps to first parents where it can."""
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
    listing = run_git(
        repo, "rev-list", "--encoding=UTF-8", "--format=%x00%H%x00%ct%x00%P%x00%s", *selection, "--"
    )
    if listing.returncode:
        raise LogscanError(f"cannot list the commits of {repo}: {listing.stderr.strip()}")
    rows = (line.split("\0", 4)[1:] for line in listing.stdout.split("\n") if line.startswith("\0"))
    return {
        name: Candidate(name, datetime.fromtimestamp(int(time), UTC), subject, tuple(parents.split()))
        for name, time, parents, subject in rows
    }
