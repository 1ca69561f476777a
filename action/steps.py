"""Starts a step of action.yml. Polars is slow to import, so only the steps that need it load it."""

import shutil

from ..core.errors import LogscanError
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
    for folder in (job.state, job.store):
        shutil.rmtree(folder, ignore_errors=True)
    job.branch().restore(job.store)
    if StorePaths(job.store).marker.exists() and job.logscan("store", "rebuild"):
        raise LogscanError("the store could not be opened, for the reason above.")
    if job.query:
        from .fetched_history import fetch_history

        fetch_history(job).save(job)
    if variable("INPUT_RUN"):
        hide_checkout_token()
