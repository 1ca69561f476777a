"""Loads the runs that `check` is given, and says why one has nothing to judge."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ...analysis.gates.judgement import Judgement
from ...core.config import matches
from ...core.errors import LogscanError
from ...core.records import JobResults, same_commit
from ...store.history import History
from ...store.ingest.options import InputOptions
from ...store.job_lookup import load_job
from ...store.nothing_found import no_such
from ...store.workspace import Workspace
from .compare_inputs import is_local


def load_runs(
    ws: Workspace, history: History, references: Sequence[str], options: InputOptions
) -> tuple[list[JobResults], bool]:
    """The runs, each with an id of its own, and whether the store holds any."""
    if len({os.path.realpath(one) if is_local(one) else one for one in references}) < len(references):
        raise LogscanError("one run is named twice. Run the benchmark again, and name both logs.")
    runs: list[JobResults] = []
    held = False
    for reference in references:
        for run in _runs_in(load_job(ws, reference, options=options), reference):
            if references[1:] and not run.measurements:
                raise LogscanError(why_no_results(run, reference))
            stored = history.job(str(run.job.job_id))
            job, held = stored.filled_from(run.job) if stored else run.job, held or stored is not None
            if any(other.job.job_id == job.job_id for other in runs):  # two runs can print the same bytes
                job = replace(job, job_id=f"{job.job_id}-{len(runs) + 1}")
            runs.append(replace(run, job=job))
    commits = [run.job.commit for run in runs if run.job.commit]
    if other := next((commit for commit in commits if not same_commit(commit, commits[0])), None):
        raise LogscanError(
            f"these runs are of different commits, {commits[0][:10]} and {other[:10]}. check judges runs of "
            "one commit; `logscan compare` compares two."
        )
    return runs, held


def _runs_in(jobs: Sequence[JobResults], reference: str) -> Sequence[JobResults]:
    jobs = [one for one in jobs if one.measurements] or jobs[:1]
    if not jobs:
        raise LogscanError(f"{reference} holds no log. Name a log file, a job id or a job's URL.")
    if len(jobs) > 1 and (len({one.job.commit for one in jobs}) > 1 or not jobs[0].job.commit):
        raise LogscanError(
            f"{reference} holds {len(jobs):,} runs, and check judges those of one commit. Name one, "
            "or use compare."
        )
    return jobs


def of_model(checked: list[Judgement], model: str, reference: str) -> list[Judgement]:
    chosen = [r for r in checked if r.model == model] or [r for r in checked if matches(r.model, model)]
    if not chosen:
        raise LogscanError(no_such(reference, "model", model, sorted({r.model for r in checked})))
    return chosen


def why_no_results(results: JobResults, reference: str) -> str:
    if not results.measurements:
        return (
            f"{reference} has no benchmark results, so it cannot pass. If the benchmark did run, "
            "add a pattern for its format to logscan.toml."
        )
    if not any(m.model for m in results.measurements):
        return f"the results in {reference} name no model, so they have no history. Name it with --model."
    return f"no result in {reference} meets --metric and --where. See `logscan parse`."
