"""`reproduce`: re-runs a benchmark on this machine, and judges it."""

import logging
import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack

from ..errors import IncompleteError, LogscanError
from ..executors.cluster import cluster_executor
from ..records import Progress, no_progress
from ..reports.data import plain
from ..rerun.advice import next_steps
from ..rerun.plans import Plan, make_plan
from ..rerun.results import Rerun
from ..rerun.run_config import Replicate, Side, make_side
from ..rerun.settings import Settings, as_flags, combine
from ..rerun.target import Subject
from ..rerun.trials import DEFAULT_BUDGET, Baseline, Trial
from ..store.reruns import load_reruns, save_rerun
from .target import find_subjects
from .workspace import PathLike, Workspace, reference_to

log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after some replicates had finished. They are stored."""

    def __init__(self, rerun: Rerun) -> None:
        self.rerun = rerun


def reproduce(
    target: str | int | PathLike,
    *,
    plan: bool = False,
    model: str | None = None,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    baseline: Settings | str | None = None,
    change: float | None = None,
    replicates: int | None = None,
    max_replicates: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
    **settings: Unpack[Settings],
) -> Rerun | Plan:
    """Re-runs a job or a model in fresh processes and judges it; with `plan`, says what would run.

    `baseline` is a stored re-run's id, or the settings in which a baseline differs from the suspect.
    `change` is the suspected change of the metric in percent, by default the job's own.
    """
    _check(change, replicates, max_replicates, timeout)
    ws = Workspace(store, config)
    given = combine(settings)
    (subject, *_), _ = find_subjects(
        ws, reference_to(target), [model] if model else [], metric, where or {}, given, progress
    )
    suspect = make_side(subject, ws.config, settings, timeout_s=timeout)
    other = None
    if isinstance(baseline, str):
        other = _stored_baseline(ws, baseline, suspect)
    elif baseline is not None:
        other = Baseline(side=make_side(subject, ws.config, settings, baseline, timeout_s=timeout))
        if baseline.get("folder") and not (
            suspect.plan.command or suspect.plan.factory or suspect.plan.harness
        ):
            raise LogscanError(
                f"{subject.model} is built in, so it is the same in every folder. "
                "To compare two torch builds, give --baseline python=PATH."
            )
        if suspect.plan.command and combine(baseline).keys() - {"python", "folder", "env"}:
            raise LogscanError("a command's baseline can differ only in python, folder and env.NAME.")
    if plan:
        return suspect.plan

    trial = Trial(
        suspect=suspect,
        baseline=other,
        point=subject.point,
        as_in_ci=make_plan(
            replace(subject, metric=None), ws.config, {k: given[k] for k in given if k == "harness"}
        ),
        config=ws.config,
        change_pct=change,
        budget=replicates or max_replicates or DEFAULT_BUDGET,
        fixed=replicates is not None,
    )
    words = _command_words(reference_to(target), subject, {**given, "store": store, "config": config})
    words += [word for pair in (where or {}).items() for word in as_flags({"where": "=".join(pair)})]
    gpu = given.get("device", suspect.plan.device) != "cpu"
    try:
        with cluster_executor(scheduler, gpu=gpu) if scheduler else nullcontext() as executor:
            trial.run(executor, progress)
    except (IncompleteError, KeyboardInterrupt) as error:
        if not (trial.replicates or (other and not other.stored_as and other.replicates)):
            raise
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(_conclude(ws, trial, words, "interrupted")) from None
        return _conclude(ws, trial, words, str(error))
    return _conclude(ws, trial, words, None)


def _check(change: float | None, replicates: int | None, budget: int | None, timeout: float | None) -> None:
    if change is not None and not (-100 < change < math.inf and change):
        raise LogscanError("--change is a percentage above -100, and not 0: 5 for a rise, -5 for a fall.")
    if replicates is not None and budget is not None:
        raise LogscanError(
            "give --replicates for an exact number, or --max-replicates for a budget, not both."
        )
    if not all(number is None or number > 0 for number in (replicates, budget, timeout)):
        raise LogscanError("--replicates, --max-replicates and --timeout must be above 0.")


def _stored_baseline(ws: Workspace, run_id: str, suspect: Side) -> Baseline:
    records = {record["id"]: record for record in load_reruns(ws.store) if record.get("replicates")}
    model, metric = suspect.plan.model, suspect.plan.metric
    usable = [name for name, record in records.items() if record["model"] == model]
    if run_id not in usable:
        held = (
            f"The newest of {model}: {', '.join(usable[-5:])}" if usable else "Run it once without --baseline"
        )
        raise LogscanError(f"the store has no re-run {run_id} of {model}. {held}.")
    record = records[run_id]
    try:
        side = replace(suspect, plan=Plan(**record["plan"]), python=record["python"])
        replicates = [Replicate(**replicate) for replicate in record["replicates"]]
    except (KeyError, TypeError):
        raise LogscanError(f"the record of {run_id} is damaged. Run the baseline again.") from None
    if metric and (replicates[0].value(metric) is None or suspect.plan.cold > side.plan.cold):
        raise LogscanError(
            f"{run_id} did not measure {metric}. Run the baseline again with --metric {metric}."
        )
    return Baseline(side=side, stored_as=run_id, replicates=replicates)


def _command_words(target: str, subject: Subject, options: Mapping[str, Any]) -> list[str]:
    chosen = {"model": subject.model if subject.point else None, "metric": subject.metric}
    return ["logscan", "reproduce", target, *as_flags({**chosen, **options, "python": None})]


def _conclude(ws: Workspace, trial: Trial, words: list[str], stopped: str | None) -> Rerun:
    judgement, plan = trial.judge(), trial.suspect.plan
    rerun = Rerun(
        id=None,
        job_id=plan.job_id,
        model=plan.model,
        metric=trial.metric,
        verdict="inconclusive" if stopped else judgement.verdict,
        reason="The run stopped early." if stopped else judgement.reason,
        kind=None if stopped else judgement.kind,
        judged_metric=judgement.metric,
        comparison=None if stopped else judgement.comparison,
        device_name=next((r.environment.get("device") for r in trial.replicates), None),
        ci=trial.point,
        plan=plan,
        python=trial.suspect.python,
        differences=trial.differences_from_ci(),
        replicates=trial.replicates,
        baseline=trial.baseline,
        side_differences=trial.differences_between_sides(),
        stopped=stopped,
        next_steps=[],
    )
    try:
        run_id = save_rerun(ws.store, plain(rerun))
    except (OSError, LogscanError) as error:
        log.warning("this re-run could not be stored: %s", error)
        return rerun
    return replace(
        rerun, id=run_id, next_steps=[] if stopped else next_steps(trial, judgement, run_id, words)
    )
