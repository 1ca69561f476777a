"""`reproduce`: re-runs benchmarks on this machine, and judges them."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Unpack

from ..core.cluster import cluster_executor
from ..core.errors import IncompleteError, LogscanError
from ..core.records import Progress, no_progress
from ..reports.data import plain
from ..rerun.pytorch.harness_runs import require_checkout
from ..rerun.pytorch.profiles import check_profilable
from ..rerun.request import RerunRequest
from ..rerun.results import Rerun, RerunPlan, next_steps, plan_of
from ..rerun.settings import Settings, combine, shown_env
from ..rerun.subjects import find_subjects
from ..rerun.suites import SkippedModel, SuiteRerun, summarise
from ..rerun.trials import DEFAULT_BUDGET, Trial
from ..rerun.verdicts import headline
from ..store.reruns import save_rerun, trace_path
from ..store.workspace import PathLike, Workspace, reference_to
from .consent import Consent

log = logging.getLogger(__name__)

INTERRUPTED = "interrupted"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after some replicates had finished. They are stored."""

    def __init__(self, rerun: Rerun | SuiteRerun) -> None:
        self.rerun = rerun


def reproduce(
    target: str | int | PathLike | None = None,
    *,
    plan: bool = False,
    model: str | Sequence[str] | None = None,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    baseline: Settings | str | None = None,
    like_ci: bool = False,
    packages: Sequence[str] = (),
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    change: float | None = None,
    replicates: int | None = None,
    max_replicates: int | None = None,
    profile: bool = False,
    timeout: float | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
    **settings: Unpack[Settings],
) -> Rerun | RerunPlan | SuiteRerun | list[RerunPlan]:
    """Re-runs a job or a model in fresh processes and judges it; with `plan`, says what would run.

    Several models, or a wildcard, give a SuiteRerun or a list of plans.
    `baseline` is a stored re-run's id, or the settings in which a baseline differs from the suspect.
    `torch` and `like_ci` make environments. Nothing is downloaded for them without `yes`, or an `ask` that
    returns True for the list that it is given.
    `change` is the suspected change of the metric in percent, by default the job's own.
    `profile` adds one profiled process a side, and compares their kernels.
    After `time_limit` seconds no more is installed or measured, and what was measured is judged.
    """
    _check(change, replicates, max_replicates, timeout, time_limit)
    deadline = time_limit and time.time() + time_limit
    ws = Workspace(store, config)
    reference = None if target is None else reference_to(target)
    models = [model] if isinstance(model, str) else list(model or ())
    subjects, several = find_subjects(ws, reference, models, metric, where or {}, combine(settings), progress)
    request = RerunRequest(
        ws=ws,
        target=reference,
        where=where or {},
        settings=settings,
        baseline=baseline,
        like_ci=like_ci,
        timeout_s=timeout,
        places={"store": store, "config": config},
        several=several,
        new_trial=partial(
            Trial,
            config=ws.config,
            change_pct=change,
            budget=replicates or max_replicates or DEFAULT_BUDGET,
            fixed=replicates is not None,
            profiled=profile,
            deadline=deadline,
        ),
    )
    trials, skipped = request.trials(subjects)
    for trial in trials if profile else ():
        check_profilable(trial.suspect.plan)
    with ExitStack() as stack:
        if like_ci or settings.get("torch") or request.baseline_settings.get("torch"):
            from ..rerun.pytorch.environments.installer import Installer, set_up

            sides = [side for t in trials for side in (t.suspect, t.baseline and t.baseline.side) if side]
            installer = Installer(sides, packages, Consent(yes, ask), stack, planning=plan, deadline=deadline)
            trials = set_up(request, trials, installer)
        elif packages:
            raise LogscanError(
                "--package adds to an environment that logscan makes. Add --torch or --like-ci."
            )
        if plan:
            for one in skipped:
                log.warning("%s has no plan: %s", one.model, one.reason)
            return list(map(plan_of, trials)) if several else plan_of(trials[0])
        gpu = trials[0].suspect.plan.device != "cpu"
        executor = stack.enter_context(cluster_executor(scheduler, gpu=gpu)) if scheduler else None
        result: Rerun | SuiteRerun
        if several:
            result = _run_suite(ws, trials, skipped, executor, progress)
        else:
            result = _run(ws, trials[0], executor, progress)
    if result.stopped == INTERRUPTED:
        raise Interrupted(result)
    return result


def _check(change: float | None, replicates: int | None, budget: int | None, *seconds: float | None) -> None:
    if change is not None and not (-100 < change < math.inf and change):
        raise LogscanError("--change is a percentage above -100, and not 0: 5 for a rise, -5 for a fall.")
    if replicates is not None and budget is not None:
        raise LogscanError(
            "give --replicates for an exact number, or --max-replicates for a budget, not both."
        )
    if not all(number is None or number > 0 for number in (replicates, budget, *seconds)):
        raise LogscanError("--replicates, --max-replicates, --timeout and --time-limit must be above 0.")


def _run(ws: Workspace, trial: Trial, executor: Executor | None, progress: Progress) -> Rerun:
    """A failure is raised only if no replicate has finished."""
    try:
        if trial.suspect.plan.needs_harness:
            require_checkout(trial.suspect.plan)
        trial.run(executor, progress)
    except (IncompleteError, KeyboardInterrupt) as error:
        other = trial.baseline
        if not (trial.replicates or (other and not other.stored_as and other.replicates)):
            raise
        return _conclude(ws, trial, INTERRUPTED if isinstance(error, KeyboardInterrupt) else str(error))
    return _conclude(ws, trial, None)


def _run_suite(
    ws: Workspace,
    trials: Sequence[Trial],
    skipped: list[SkippedModel],
    executor: Executor | None,
    progress: Progress,
) -> SuiteRerun:
    """One model's failure does not stop the others."""
    reruns: list[Rerun] = []
    errors: list[LogscanError] = []
    stopped = None
    for n, trial in enumerate(trials, 1):
        name = trial.suspect.plan.model
        if stopped == INTERRUPTED:
            skipped.append(SkippedModel(name, INTERRUPTED))
            continue
        log.info("Model %d of %d: %s", n, len(trials), name)
        try:
            reruns.append(_run(ws, replace(trial, models=len(trials)), executor, progress))
            stopped = reruns[-1].stopped or stopped
        except LogscanError as error:
            errors.append(error)
            skipped.append(SkippedModel(name, str(error)))
            stopped = str(error) if isinstance(error, IncompleteError) else stopped
        except KeyboardInterrupt:
            if not reruns:
                raise
            skipped.append(SkippedModel(name, stopped := INTERRUPTED))
    if not reruns:
        raise errors[0]
    return summarise(reruns, skipped, trials[0].change_pct, ws.config, stopped)


def _conclude(ws: Workspace, trial: Trial, stopped: str | None) -> Rerun:
    judgement, plan = trial.judge(), trial.suspect.plan
    verdict = "inconclusive" if stopped else judgement.verdict
    unprompted = bool(trial.baseline) and not (stopped or trial.suspects_a_change)
    rerun = Rerun(
        id=None,
        job_id=plan.job_id,
        model=plan.model,
        params=trial.suspect.params,
        metric=trial.metric,
        unit=trial.unit,
        verdict=verdict,
        headline=headline(judgement, trial.metric) if unprompted else verdict,
        reason="The run stopped early." if stopped else judgement.reason,
        kind=None if stopped else judgement.kind,
        judged_metric=judgement.metric,
        comparison=None if stopped else judgement.comparison,
        device_name=next((r.environment.get("device") for r in trial.replicates), None),
        ci=trial.point,
        plan=plan,
        python=trial.suspect.python,
        env=shown_env(trial.suspect.env),
        folder=trial.suspect.folder,
        setup=trial.setup,
        differences=trial.differences_from_ci(),
        replicates=trial.replicates,
        baseline=trial.baseline,
        side_differences=trial.differences_between_sides(),
        profile=trial.profile,
        stopped=stopped,
        next_steps=[],
    )
    try:
        run_id = save_rerun(ws.store, plain(rerun), rerun.profile.trace_gzip if rerun.profile else None)
    except (OSError, LogscanError) as error:
        log.warning("this re-run could not be stored: %s", error)
        return rerun
    if rerun.profile:
        rerun = replace(rerun, profile=replace(rerun.profile, trace=str(trace_path(ws.store, run_id))))
    return replace(rerun, id=run_id, next_steps=[] if stopped else next_steps(trial, judgement, run_id))
