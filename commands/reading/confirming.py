"""Chooses the two commits that `check --confirm` runs in turns."""

from pathlib import Path

from ...analysis.gates.comparison import Comparison
from ...analysis.gates.paired import FIRST_LOOK
from ...core.errors import IncompleteError, LogscanError
from ...core.git import ask_git, base_of_trial_merge
from ...core.records import same_commit
from ...rerun.git import commit_named, find_repository, fork_point, is_own_commit
from ...rerun.processes import INTERRUPTED
from ...rerun.sides import Side
from ...rerun.turns import SuiteRun
from ...scrapers.this_job import base_of_job


def run_against_base(
    suite: SuiteRun,
    side: Side | None,
    base: str | None,
    commit: str | None,
    folder: Path | None,
    *,
    is_named: bool,
    is_local: bool,
) -> Comparison:
    """`commit` is the checked run's. With no side to run, this judges the runs that `folder` holds."""
    if side:
        repo = find_repository(Path(side.folder or "."))
        head = _head(repo, commit, is_named, is_local)
        found: Comparison | None = suite.measure(side, base or _base(repo, head), head, folder)
    else:
        found = suite.recall(folder) if folder else None
    if not (found and found.turns):
        raise LogscanError(f"{folder} holds no runs in turns. Add --confirm to make them.")
    if found.turns.stopped == INTERRUPTED:
        raise KeyboardInterrupt
    if found.turns.pairs < FIRST_LOOK:
        raise IncompleteError(f"the time limit ended before {FIRST_LOOK} pairs had run. Raise --time-limit.")
    return found


def _head(repo: Path, commit: str | None, is_named: bool, is_local: bool) -> str:
    if is_local and (not commit or same_commit(commit, commit_named(repo, "HEAD").name)):
        return "."
    if not commit:
        raise LogscanError("this job states no commit to run. Give it with --commit.")
    if not (is_named or is_own_commit(repo, commit)):
        raise LogscanError(f"the run's commit is on none of the branches here. To run it: --commit {commit}")
    return commit


def _base(repo: Path, head: str) -> str:
    """The pull request's base; else where the branch left main; on main, the last commit before."""
    if head == "." and (of_event := base_of_job()[0]):
        return base_of_trial_merge() or of_event
    tip = commit_named(repo, "HEAD" if head == "." else head)
    if (start := fork_point(repo, tip.name)) and start != tip.name:
        return start
    if head == "." and ask_git(repo, "--no-optional-locks", "diff", "--name-only", "HEAD"):
        return tip.name
    if not (start and tip.parents):
        raise LogscanError(
            "this clone has no earlier commit of main. Fetch the base, and give --base COMMIT."
        )
    return tip.parents[0]
