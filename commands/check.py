"""`check`: judges a new run against its history."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from ..analysis.gates.check import check_runs
from ..analysis.gates.judgement import Judgement
from ..core.config import GateRule, has_wildcard, matches
from ..core.errors import LogscanError
from ..core.percentages import read_percent, read_rate
from ..core.records import JobResults, same_commit
from ..core.selection import ANY_BRANCH, Selection
from ..store.history import History
from ..store.ingest.options import InputFlags, InputOptions, lists_input_flags
from ..store.job_lookup import load_job
from ..store.nothing_found import no_such
from ..store.workspace import PathLike, Workspace, reference_to
from .reading.baseline_choice import choose_baseline
from .reading.compare_inputs import is_local
from .reading.unmatched_decisions import warn_of_idle_gates


@lists_input_flags
def check(
    job: PathLike | int,
    *more: PathLike | int,
    model: str | None = None,
    metric: str | None = None,
    false_alarm_rate: float | str = 0.01,
    min_change: float | str | None = None,
    max_change: float | str | None = None,
    strict: bool | None = None,
    base: str | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    **flags: Unpack[InputFlags],
) -> list[Judgement]:
    """Judges a log, or a job by its id or URL, against its history, worst first. Stores nothing.

    `more` are further runs of the same commit. `false_alarm_rate` is for the whole job. `min_change` and
    `max_change` are in percent; they and `strict` override [[gates]]. `base` and `where` limit the baseline.
    `model` chooses the results to list, and names those that name no model.
    """
    rate, ws = read_rate(false_alarm_rate), Workspace(store, config)
    given = GateRule(
        min_change=read_percent(min_change, "--min-change"),
        max_change=read_percent(max_change, "--max-change"),
        strict=strict,
    )
    references = [reference_to(one) for one in (job, *more)]
    name = None if has_wildcard(model or "") else model  # a wildcard only chooses
    options, history = InputOptions.of(flags, metric=metric, model=name), ws.history()
    runs, held = _load_runs(ws, history, references, options)
    local = all(map(is_local, references))
    # A local log that the store does not hold is the newest run, whatever its clock said, but for --time.
    newest = local and not (held or options.facts.time)
    selection = Selection.of(metric=metric, where=where)
    choice = choose_baseline(ws, history, runs, selection, newest=newest, local=local, base=base)
    series, new = history.beside(selection, runs)
    new = [one for one in new if one.key.model]
    # A log with no results is judged only to name the models that its job used to have.
    if not series and (choice.same_name or any(m.model for m in runs[0].measurements)):
        # A project whose runs are all on other branches is just starting. Anything else raises.
        history.series(replace(selection, branch=selection.branch or ANY_BRANCH))
    rules = ws.config.gates if given == GateRule() else (*ws.config.gates, given)
    checked = check_runs(runs, new, series, rate, choice, rules)
    if not new and not any(result.finding for result in checked):
        raise LogscanError(_why_nothing(runs[0], references[0]))
    warn_of_idle_gates(ws.config, checked, history)
    return _of_model(checked, ws.config.renamed.model.get(model, model), references[0]) if model else checked


def _load_runs(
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
                raise LogscanError(_why_nothing(run, reference))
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


def _of_model(checked: list[Judgement], model: str, reference: str) -> list[Judgement]:
    chosen = [r for r in checked if r.model == model] or [r for r in checked if matches(r.model, model)]
    if not chosen:
        raise LogscanError(no_such(reference, "model", model, sorted({r.model for r in checked})))
    return chosen


def _why_nothing(results: JobResults, reference: str) -> str:
    if not results.measurements:
        return (
            f"{reference} has no benchmark results, so it cannot pass. If the benchmark did run, "
            "add a pattern for its format to logscan.toml."
        )
    if not any(m.model for m in results.measurements):
        return f"the results in {reference} name no model, so they have no history. Name it with --model."
    return f"no result in {reference} meets --metric and --where. See `logscan parse`."
