"""The steps after the benchmark: the check, the alerts, the push and the report."""

import os
import re

from ..commands import report as reporting
from ..commands.list import list as list_stored
from ..commands.parse import parse
from ..core.errors import LogscanError
from ..core.masking import masked
from ..core.selection import ANY_BRANCH
from ..store.history import NothingFoundError
from ..store.paths import StorePaths
from .checkout_token import restore_checkout_token
from .fetched_history import Fetched, report_missing_history
from .job import Job, annotate, variable
from .saved_store import record_runs, save_store

_SEE_STEP = 'see the step "Check, tell people, and save the store".'


def judge(job: Job) -> None:
    restore_checkout_token()
    try:
        _gate(job, Fetched.load(job))
    except LogscanError as error:
        job.fail(str(error))
    if not job.is_on_default_branch:
        return
    if job.runs and not job.query and record_runs(job):
        job.fail(f"the results could not be recorded: {_SEE_STEP}")
    if variable("INPUT_WATCH") == "true" and StorePaths(job.store).archive.exists():
        slack = ["--slack"] if variable("LOGSCAN_SLACK_URL") else []
        if job.logscan("watch", "--issues", variable("GITHUB_REPOSITORY"), *slack):
            job.fail("watch could not report everything. Its next pass will try again.")
    try:
        save_store(job)
    except LogscanError as error:
        is_forbidden = re.search("returned error: 403|permission denied for writing", str(error))
        job.fail(str(error) + "\nThe job needs the permission contents: write." * bool(is_forbidden))


def _gate(job: Job, fetched: Fetched) -> None:
    turns = job.turn_flags if job.turns.exists() else []
    if job.runs and not _has_history(job, job.where):
        if parse(*job.runs).is_empty():
            job.fail("the benchmark's output holds no results.")
        elif job.query:
            report_missing_history(job, fetched)
        elif not turns:
            annotate(
                "notice",
                "this job has no history yet, so nothing was judged. Runs on the default branch make it.",
            )
        if not turns:
            return
    elif fetched.error:
        job.fail(f"the query {job.query} fetched nothing: {fetched.error}")
    elif fetched.incomplete:
        annotate("warning", f"the newest history may be missing: {fetched.incomplete}")
    if job.runs:
        comments = variable("INPUT_COMMENT") == "true" and job.event == "pull_request"
        comment = [f"--comment-key={job.key}", "--comment"] if comments else []
        status = job.logscan("check", *job.runs, *job.check_flags, *turns, *comment)
        # On the default branch the change is merged already, and `watch` is what reports it.
        if status and not (status == 1 and job.is_on_default_branch):
            job.fail(f"the check did not pass: {_SEE_STEP}")


def _has_history(job: Job, where: dict[str, str]) -> bool:
    if not any(StorePaths(job.store).archive.glob("*")):
        return False
    try:
        return not list_stored(where=where | {"branch": ANY_BRANCH}, store=job.store).is_empty()
    except NothingFoundError:
        return False


def report(job: Job) -> None:
    try:
        if not _has_history(job, {}):
            return
        path = reporting.report(job.work / "report.html", store=job.store).path
    except LogscanError as error:
        annotate("warning", f"the report could not be written: {error}")
        return
    name = re.sub(r"[^A-Za-z0-9._]+", "-", masked(job.key))
    with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
        outputs.write(f"path={path}\nname=logscan-report-{name}\n")
