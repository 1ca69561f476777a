"""The order of commits: from a local clone, else from their times, else from when each was first run."""

import re
from pathlib import Path

import polars as pl

from ..core.git import ask_git
from ..core.records import TIME

_MOST_COMMITS = 50_000  # of a clone; listing them takes about half a second
# A commit is known by git's short hash, however much of it a job states. "HEAD" or "v2" names none.
COMMIT = pl.col("commit").str.extract(r"^([0-9a-fA-F]{7})[0-9a-fA-F]*$").str.to_lowercase()
# Other text files, such as requirements.txt, and scripts under docs/ can change a result.
_DOCUMENT = re.compile(
    r".*\.(md|mdx|rst|adoc)|docs?/.*\.(txt|png|jpe?g|gif|svg|html|css)|(README|LICEN[CS]E|NOTICE|CHANGELOG)(\.txt)?"
)


def commit_places(jobs: pl.DataFrame, folder: Path | None) -> pl.DataFrame:
    """For each `commit` as these jobs spell it, the time that sorts it: `place`, then `first_run`.

    `folder` may lie in a clone of the repository.
    """
    runs = jobs.filter(COMMIT.is_not_null()).group_by("commit")
    commits = runs.agg(pl.min("commit_time"), first_run=pl.coalesce("run_time", "time").min())
    commits = commits.with_columns(whole=_longest_spelling(commits["commit"]))
    commits = commits.with_columns(pl.min("commit_time", "first_run").over("whole"))
    if folder and commits["whole"].n_unique() > 1 and (clone := _clone_times(folder)).height:
        known = commits.with_columns(short=COMMIT).join(clone, on="short")
        known = known.filter(pl.col("hash").str.starts_with(pl.col("whole"))).unique("commit")
        commits = commits.join(known.select("commit", "in_clone"), on="commit", how="left")
        commits = commits.with_columns(commit_time=pl.coalesce("in_clone", "commit_time"))
    return commits.select("commit", "first_run", place=pl.coalesce("commit_time", "first_run"))


def changes_only_docs(folder: Path, old: str, new: str) -> bool:
    """False unless the folder lies in a clone that has both commits."""
    if not (re.fullmatch(r"[0-9a-fA-F]{7,} [0-9a-fA-F]{7,}", f"{old} {new}") and _in_a_clone(folder)):
        return False
    # With no protocol allowed, a partial clone cannot fetch the commits that it lacks.
    listing = "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"
    paths = ask_git(folder, "-c", "protocol.allow=never", *listing, old, new, "--").strip("\0")
    return bool(paths) and all(map(_DOCUMENT.fullmatch, paths.split("\0")))


def _in_a_clone(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in (folder, *folder.parents))


def _longest_spelling(commits: pl.Series) -> pl.Series:
    """A shortened hash stands for the longest one that it begins."""
    lower = commits.str.to_lowercase()
    if lower.str.len_bytes().n_unique() <= 1:
        return lower
    longest, following = {}, ""
    for commit in lower.sort(descending=True):
        following = longest[commit] = following if following.startswith(commit) else commit
    return lower.replace(longest)


def _clone_times(folder: Path) -> pl.DataFrame:
    """Each commit's time, moved just enough that no commit sorts before its parent."""
    listed = ""
    if _in_a_clone(folder):
        # Naming no commit keeps a partial clone from fetching those that it lacks.
        command = "rev-list", "--timestamp", "--parents", f"--max-count={_MOST_COMMITS}"
        listed = ask_git(folder, *command, "HEAD", "--branches", "--remotes", "--")
    times = _after_parents({words[1]: words for words in map(str.split, listed.splitlines())})
    clone = pl.DataFrame([list(times), list(times.values())], {"hash": pl.String, "in_clone": pl.Int64})
    return clone.with_columns(pl.col("in_clone").cast(TIME), short=pl.col("hash").str.head(7))


def _after_parents(commits: dict[str, list[str]]) -> dict[str, int]:
    """Microseconds for each commit, from its line of `git rev-list`: seconds, hash and parents."""
    times: dict[str, int] = {}
    pending = list(commits)  # the oldest is last, so its parents are seldom pending
    while pending:
        seconds, commit, *parents = commits[pending[-1]]
        if waiting := [parent for parent in parents if parent in commits and parent not in times]:
            pending += waiting
            continue
        times[commit] = max([int(seconds) * 10**6, *(times[p] + 1 for p in parents if p in times)])
        pending.pop()
    return times
