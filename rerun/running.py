"""Runs the trials of `reproduce`, judges them, and stores what they measured."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

from ..core.errors import IncompleteError, LogscanError
from ..core.progress import Progress
from ..core.results import plain
from ..store.reruns import save_rerun, trace_path
from ..store.workspace import Workspace
from .processes import INTERRUPTED
from .pytorch.harness_runs import require_checkout
from .results import Rerun, next_steps
from .settings import shown_env
from .suites import SkippedModel, SuiteRerun, summarise
from .trials import Trial
from .verdicts import headline

log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after some replicates had finished. They are stored."""

    def __init__(self, rerun: Rerun | SuiteRerun) -> None:
        self.rerun = rerun


def run_trial(ws: Workspace, trial: Trial, executor: Executor | None, progress: Progress) -> Rerun:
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


def run_suite(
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
            for earlier in reversed(trials[: n - 1]):
                trial.take_replicates_of(earlier)
            reruns.append(run_trial(ws, replace(trial, models=len(trials)), executor, progress))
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
