"""Starts a step of action.yml. Polars is slow to import, so only the steps that need it load it."""

import shutil
from pathlib import Path

from ..core.errors import LogscanError
from ..core.git import ask_git
from ..store.branch import GitError, Remote
from ..store.paths import StorePaths
from .checkout_token import hide_checkout_token
from .job import Job, annotate, variable
from .measuring import measure


def run_step(name: str) -> int:
    """Returns the step's exit code."""
    try:
        if name in ("restore", "measure"):
            {"restore": restore, "measure": measure}[name](Job())
        else:
            from .judging import judge, report

            {"judge": judge, "report": report}[name](Job())
    except LogscanError as error:
        annotate("error", str(error))
        return 1
    return 0


def restore(job: Job) -> None:
    from .saved_store import restore_store

    for folder in (job.state, job.store):
        shutil.rmtree(folder, ignore_errors=True)
    restore_store(job)
    if StorePaths(job.store).marker.exists() and job.logscan("store", "rebuild"):
        raise LogscanError("the store could not be opened, for the reason above.")
    if job.query:
        from .fetched_history import fetch_history

        fetch_history(job).save(job)
    if variable("INPUT_RUN"):
        hide_checkout_token()
    if base := job.base:
        _fetch_into_workspace(job, base)


def _fetch_into_workspace(job: Job, commit: str) -> None:
    """The job's clone seldom has the base, and the step that needs it has no token."""
    clone = Path(variable("GITHUB_WORKSPACE"), ".git")
    if (clone / "HEAD").exists() and not ask_git(clone, "cat-file", "-t", "--end-of-options", commit):
        depth = ["--depth=1"] * (clone / "shallow").exists()  # which would cut a whole clone's history
        try:
            Remote(job.url, clone, variable("GH_TOKEN")).request(
                "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *depth, "--", job.url, commit
            )
        except GitError as error:
            annotate("warning", f"the base commit could not be fetched: {error}")
