"""Lists and checks out the commits of the user's repository, and never writes to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.errors import LogscanError
from ..core.git import ask_git, run_git

WORKING_TREE = "the working tree"
_MAIN_BRANCHES = [
    f"refs/{at}/{name}" for at in ("heads", "remotes/origin") for name in ("main", "master", "HEAD")
]


@dataclass(frozen=True)
class Candidate:
    """A commit, or an environment named by its interpreter or its torch."""

    name: str
    time: datetime | None = None
    subject: str | None = None
    parents: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        if self.subject == WORKING_TREE:
            return WORKING_TREE
        return self.name[:10] if self.time else self.name


def find_repository(folder: Path) -> Path:
    for question in ("--show-toplevel", "--absolute-git-dir"):  # a bare one has no top level
        if not (answer := run_git(folder, "rev-parse", question)).returncode:
            return Path(answer.stdout.removesuffix("\n"))
    raise LogscanError(
        f"cannot read a git repository at {folder}. Run this in a clone of the project."
        f"\n  {answer.stderr.strip()}"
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
    name = commit.parents[0] if commit.subject == WORKING_TREE else commit.name
    return bool(run_git(repo, "--literal-pathspecs", "ls-tree", name, "--", str(path)).stdout)


def _resolve(repo: Path, name: str) -> str:
    found = run_git(repo, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if found.returncode:
        raise LogscanError(f"{repo} has no commit {name}. Fetch it first.")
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


def commit_named(repo: Path, name: str) -> Candidate:
    return next(iter(_describe(repo, "--max-count=1", _resolve(repo, name)).values()))


def first_parents(repo: Path, old: str, new: str) -> list[Candidate]:
    """The commits of git's range `old..new`, newest first."""
    return list(_describe(repo, "--first-parent", _resolve(repo, new), f"^{_resolve(repo, old)}").values())


def fork_point(folder: Path, revision: str) -> str | None:
    """The newest commit that the revision shares with the main branch."""
    mains = ask_git(folder, "for-each-ref", "--format=%(objectname)", *_MAIN_BRANCHES).split()
    return ask_git(folder, "merge-base", "--end-of-options", revision, *mains) or None


def branch_names(repo: Path, commits: Sequence[Candidate], revision: str) -> dict[str, str]:
    """The branch of each commit, where the clone says: the main one, or else the revision's."""
    if not (start := fork_point(repo, revision)):
        return {}
    mains = ask_git(repo, "for-each-ref", "--format=%(refname) %(symref)", *_MAIN_BRANCHES).split()
    main = next(name for name in mains if not name.endswith("/HEAD")).rpartition("/")[2]
    own, later = ask_git(repo, "rev-parse", "--abbrev-ref", revision), first_parents(repo, start, revision)
    return {one.name: (own or revision) if one in later else main for one in commits}


def is_own_commit(folder: Path, commit: str | None) -> bool:
    """Whether it is on HEAD or on the project's own branches. A log can name a fork's commit too."""
    if not (commit and re.fullmatch(r"[0-9a-fA-F]{7,64}", commit)):
        return False
    branches = "refs/heads/main", "refs/heads/master", "refs/remotes/origin"
    holding = ask_git(folder, "for-each-ref", "--format=%(refname)", "--contains", commit, *branches)
    # Some clones fetch every pull request as a branch of origin.
    if any(not re.search(r"/(pr|pull|merge-requests|mr)/", name) for name in holding.split()):
        return True
    found = ask_git(folder, "rev-parse", "--verify", f"{commit}^{{commit}}")
    return bool(found) and ask_git(folder, "merge-base", commit, "HEAD") == found


def working_tree(repo: Path, objects: Path, leave_out: Path) -> Candidate:
    """The user's files that git does not ignore, as a commit whose new objects go into `objects`."""
    head = commit_named(repo, "HEAD")
    objects.mkdir(parents=True, exist_ok=True)
    author = {"NAME": "logscan", "EMAIL": "logscan@localhost", "DATE": "2000-01-01T00:00:00Z"}
    with TemporaryDirectory(prefix="logscan-") as scratch:
        env = {
            f"GIT_{who}_{name}": value for who in ("AUTHOR", "COMMITTER") for name, value in author.items()
        }
        env["GIT_INDEX_FILE"] = f"{scratch}/index"
        env["GIT_OBJECT_DIRECTORY"] = str(objects)
        env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(objects_of(repo))
        _git(repo, "read-tree", head.name, env=env)
        listed = _git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard", env=env).split(
            "\0"
        )
        files = (f"{name}\0" for name in listed if name and not (repo / name).is_relative_to(leave_out))
        _git(
            repo,
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
            env=env,
            stdin="".join(files),
        )
        name = _git(
            repo, "commit-tree", "-p", head.name, "-m", "Work", _git(repo, "write-tree", env=env), env=env
        )
    return Candidate(name, datetime.now(UTC), WORKING_TREE, (head.name,))


def objects_of(repo: Path) -> Path:
    return (repo / _git(repo, "rev-parse", "--git-path", "objects")).resolve()


def _git(folder: Path, *arguments: str, env: dict[str, str] | None = None, stdin: str | None = None) -> str:
    done = run_git(folder, *arguments, env=env, stdin=stdin)
    if done.returncode:
        raise LogscanError(f"git {arguments[0]} failed in {folder}: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")
