"""`check`: judges a new run against its history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import polars as pl

from ..analysis.gates.check import CheckResult, check_job
from ..errors import LogscanError
from ..ingest.options import InputFlags, InputOptions, lists_input_flags
from ..records import JobResults
from .compare_inputs import is_local, series_of_jobs
from .jobs import load_job
from .rates import read_rate
from .workspace import PathLike, Workspace, reference_to


@lists_input_flags
def check(
    job: PathLike | int,
    *,
    model: str | None = None,
    metric: str | None = None,
    false_alarm_rate: float | str = 0.01,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    **flags: Unpack[InputFlags],
) -> list[CheckResult]:
    """Judges a log, or a job by its id or URL, against its history, worst first. Stores nothing.

    `false_alarm_rate` is for the whole job. `where` limits the baseline. `model` names nameless results.
    """
    rate, reference, ws = read_rate(false_alarm_rate), reference_to(job), Workspace(store, config)
    options = InputOptions.of(flags, metric=metric, model=model)
    results = _one_run(load_job(ws, reference, options=options), reference)
    history = ws.history()
    named = any(m.model for m in results.measurements)
    stored = history.job(str(results.job.job_id))
    ours = stored.filled_from(results.job) if stored else results.job
    # A local log that the store does not hold is the newest run, whatever its clock said, but for --time.
    logged = min((m.time for m in results.measurements if m.time), default=None)
    start = (
        (ours.run_time or logged or ours.time)
        if stored or options.facts.time or not is_local(reference)
        else None
    )
    namesakes = history.jobs().filter(pl.col("name") == ours.name)["job_id"].to_list() if ours.name else []
    # A log with no results is judged only to name the models that its job used to have.
    series = history.series(metric=metric, where=where) if named or namesakes else []
    run = [one for one in series_of_jobs(ws, [results], metric, where or {}, series) if one.key.model]
    checked = check_job(replace(results, job=ours), run, series, rate, start=start, namesakes=namesakes)
    if not run and not any(result.finding for result in checked):
        raise LogscanError(_why_nothing(results, reference))
    return checked


def _one_run(jobs: Sequence[JobResults], reference: str) -> JobResults:
    jobs = [one for one in jobs if one.measurements] or jobs[:1]
    if not jobs:
        raise LogscanError(f"{reference} holds no log. Name a log file, a job id or a job's URL.")
    if len(jobs) > 1:
        raise LogscanError(
            f"{reference} holds {len(jobs):,} runs, and check judges one. Name one, or use compare."
        )
    return jobs[0]


def _why_nothing(results: JobResults, reference: str) -> str:
    if not results.measurements:
        return (
            f"{reference} has no benchmark results, so it cannot pass. If the benchmark did run, "
            "add a pattern for its format to logscan.toml."
        )
    if not any(m.model for m in results.measurements):
        return f"the results in {reference} name no model, so they have no history. Name it with --model."
    return f"no result in {reference} meets --metric and --where. See `logscan parse`."
