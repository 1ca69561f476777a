"""The history that a query fetches, and what it means when this job has none in it."""

import json
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ..commands.fetch import fetch
from ..commands.list import list as list_stored
from ..core.errors import IncompleteError, LogscanError
from ..reports import terminal
from ..reports.collected import summary_view
from ..scrapers.listing import NoMatchError
from .job import Job, annotate, variable
from .new_jobs import is_new_job

_NAMES_SHOWN = 5


class Fetched(NamedTuple):
    error: str = ""  # which the same query would meet again
    incomplete: str = ""  # why a later fetch may get more
    found_jobs: bool = False
    other_names: Sequence[str] = ()  # of the jobs seen, if the query matched none

    def save(self, job: Job) -> None:
        (job.state / "fetched.json").write_text(json.dumps(self))

    @classmethod
    def load(cls, job: Job) -> "Fetched":
        return cls(*json.loads((job.state / "fetched.json").read_text())) if job.query else cls()


def fetch_history(job: Job) -> Fetched:
    """Never stops the Action: the benchmark's own output is worth having, with or without a history."""
    try:
        collected = fetch(query=job.query, store=job.store)
    except IncompleteError as error:
        return Fetched(incomplete=str(error))
    except NoMatchError as error:
        if error.other_names:
            return Fetched(error=str(error), other_names=error.other_names)
        annotate("warning", f"the query {job.query} finds no history yet: {error}")
        return Fetched()
    except LogscanError as error:
        return Fetched(error=str(error))
    terminal.write(summary_view(collected).blocks, sys.stdout)
    retries = (gap.reason for gap in collected.gaps if gap.retry)
    return Fetched(incomplete=collected.incomplete or next(retries, ""), found_jobs=collected.jobs > 0)


def report_missing_history(job: Job, fetched: Fetched) -> None:
    """Fails the job where a later run would find no history either, or where the history is out of reach."""
    if not (problem := _problem(job, fetched)):
        if fetched.found_jobs:
            annotate("warning", "nothing was judged, since the fetched logs of this job hold no results.")
    elif is_new_job(job):
        annotate("notice", f"this change adds the job, so nothing was judged. Until it has run, {problem}")
    else:
        job.fail(f"nothing was judged, since {problem}")


def _problem(job: Job, fetched: Fetched) -> str:
    if fetched.other_names:
        nearest = _nearest(job.name or variable("GITHUB_JOB"), fetched.other_names)
        return (
            f"the query {job.query} matches no job's name. {_listed(nearest)}\n"
            f"If the first is this job, give the query this line in logscan.toml:\n"
            f"  job = {_quoted(nearest[0])}"
        )
    if fetched.error or fetched.incomplete:
        return f"the history could not be fetched: {fetched.error or fetched.incomplete}"
    if not (job.name and fetched.found_jobs):
        return ""
    # A job's test_config is its name, without a shard's number.
    names = tuple(list_stored(jobs=True, store=job.store)["test_config"].drop_nulls().unique().sort())
    if not names or job.name in names:
        return ""
    nearest = _nearest(job.name, names)
    if job.matrix:  # in which one name for the input would be wrong for the other rows
        mend = (
            "make the input job give that name, or add this to logscan.toml:\n"
            f"  [[renamed]]\n  job_name = {_quoted(nearest[0])}\n  to = {_quoted(job.name)}"
        )
    else:
        mend = f"give the Action this input:\n  job: {_quoted(nearest[0])}"
    return (
        f"no job that the query {job.query} finds is named {_quoted(job.name)}. {_listed(nearest)}\n"
        f"If the first is this job, {mend}"
    )


def _nearest(name: str, names: Sequence[str]) -> list[str]:
    return get_close_matches(name, names, _NAMES_SHOWN, cutoff=0)


def _listed(names: list[str]) -> str:
    return "The nearest names are:" + "".join(f"\n  {name}" for name in names)


def _quoted(name: str) -> str:
    """As both YAML and TOML read it."""
    return json.dumps(name, ensure_ascii=False)
