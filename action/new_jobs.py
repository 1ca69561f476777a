"""Whether the change that is measured is the one that adds this job to its workflow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..commands.init import workflow_yaml
from ..commands.init.matrix import expand
from ..core.git import base_of_trial_merge
from ..scrapers.this_job import base_of_job
from ..store.branch import GitError
from .job import Job, annotate, variable


def is_new_job(job: Job) -> bool:
    """True if the base lacks this job, or its row of the matrix."""
    try:
        for path, now in _definitions():
            before = _definition(_file_at(job, _base(job), path))
            if before is None or _gains_row(before, now, job.matrix):
                return True
    except GitError as error:
        annotate("warning", f"cannot tell whether this change adds the job:\n{error}")
    return False


def _definitions() -> Iterator[tuple[str, dict[str, Any]]]:
    """This job in the checkout's workflows: in the running one, or else in one that it calls."""
    root = Path(variable("GITHUB_WORKSPACE"))
    texts = {str(path.relative_to(root)): path.read_bytes() for path in root.glob(".git*/workflows/*.y*ml")}
    found = {path: one for path, text in texts.items() if (one := _definition(text)) is not None}
    running = [path for path in found if f"/{path}@" in variable("GITHUB_WORKFLOW_REF")]
    return ((path, found[path]) for path in running or found)


def _definition(workflow: str | bytes) -> dict[str, Any] | None:
    try:
        return dict(workflow_yaml.load(workflow)["jobs"][variable("GITHUB_JOB")])
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        return None


def _gains_row(before: dict[str, Any], now: dict[str, Any], row: object) -> bool:
    """A matrix that is computed as the workflow runs may have gained any row, if its text has changed."""
    if (matrix := _matrix(before)) == _matrix(now):
        return False
    rows = expand(matrix)
    return rows is None or all(one.values != (row or {}) for one in rows)


def _matrix(definition: dict[str, Any]) -> object:
    strategy = definition.get("strategy")
    return strategy.get("matrix") if isinstance(strategy, dict) else strategy


def _base(job: Job) -> str:
    if job.event == "push" and job.is_on_default_branch and variable("COMMIT_BEFORE").strip("0"):
        return variable("COMMIT_BEFORE")
    return base_of_trial_merge() or base_of_job()[0] or f"refs/heads/{variable('DEFAULT_BRANCH')}"


def _file_at(job: Job, commit: str, path: str) -> str:
    """Empty if the commit has no such file. The job's own clone seldom has the commit."""
    remote = job.remote("base.git")
    remote.request("fetch", "--quiet", "--no-tags", "--depth=1", "--filter=blob:none", "origin", commit)
    entry = remote.git("ls-tree", "FETCH_HEAD", "--", path).split()
    return remote.git("cat-file", "blob", entry[2]) if entry else ""
