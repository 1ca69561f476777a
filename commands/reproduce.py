"""`reproduce`: re-runs benchmarks on this machine, and judges them."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Argument, Flag
from ..core.progress import Progress, no_progress
from ..rerun.settings import Settings, combine, read_settings
from .declaration import Call, command
from .flags import (
    Format,
    PathLike,
    Scheduler,
    StoreFlags,
    given_in,
)
from .output import emit, tell
from .rerun_flags import (
    BenchmarkFlags,
    RerunFlags,
    TimeLimit,
    benchmark_workspace,
    dialogue,
    interruptible,
    obtain_consent,
    settings_in,
)

if TYPE_CHECKING:
    from ..core.results import Results
    from ..rerun.results import Rerun, RerunPlan
    from ..rerun.suites import SuiteRerun

log = logging.getLogger(__name__)

# As `git bisect run` reads them: any other code under 128 would mark the commit bad.
_GOOD, _BAD, _SKIP, _ABORT = 0, 1, 125, 128
_INTERRUPTED = 130


def _read_baseline(given: list[str]) -> Settings | str:
    if len(given) == 1 and given[0].startswith("local-"):
        return given[0]
    return read_settings(item for item in given if item != "same")


def _show(
    call: "Call[Rerun | RerunPlan | SuiteRerun | Results[RerunPlan]]",
    format: Format,
    exit_code: Annotated[
        bool, Flag("For `git bisect run`: 0 not reproduced, 1 confirmed, 125 neither, 128 bad usage.")
    ] = False,
) -> int:
    from ..reports.reruns import view_of
    from ..rerun.results import Rerun
    from ..rerun.running import Interrupted
    from ..rerun.suites import SuiteRerun

    try:
        with interruptible(), dialogue() as (progress, ask):
            result = call(ask=ask, progress=progress)
        emit(view_of(result), format)
        if isinstance(result, Rerun | SuiteRerun) and result.stopped:
            raise IncompleteError(result.stopped)
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Interrupted):
            emit(view_of(interrupt.rerun), format)
        tell("interrupted. Finished replicates, if any, are stored.")
        return _INTERRUPTED
    except Exception as error:
        if not exit_code:
            raise
        tell(f"error: {error}" if isinstance(error, LogscanError | OSError) else f"error: {error!r}")
        return _SKIP if isinstance(error, IncompleteError) else _ABORT
    if exit_code and isinstance(result, Rerun | SuiteRerun):
        return {"not-reproduced": _GOOD, "confirmed": _BAD}.get(result.verdict, _SKIP)
    return 0


@command(show=_show, usage_codes={"--exit-code": _ABORT})
def reproduce(
    target: Annotated[
        PathLike | int | None,
        Argument("A job's id, URL or log file, or a model's name or wildcard.", "JOB_ID|MODEL"),
    ] = None,
    *,
    plan: Annotated[bool, Flag("Print what would run on each side. Downloads no package.")] = False,
    model: Annotated[
        str | Sequence[str] | None,
        Flag("A model; repeat it or use * and ? for several. Default: the job's most suspicious.", "NAME"),
    ] = None,
    baseline: Annotated[
        Settings | str | None,
        Flag(
            "Compare with a baseline that differs in this: torch=VERSION, python=PATH, folder=DIR, "
            "inductor.OPTION=VALUE, env.NAME=VALUE or any other setting. Or a stored re-run's id, or `same`.",
            "NAME=VALUE|RUN_ID",
            read=_read_baseline,
        ),
    ] = None,
    good: Annotated[
        str | None, Flag("The baseline's commit. Default: the last usual job's.", "COMMIT")
    ] = None,
    bad: Annotated[str | None, Flag("The suspect's commit. Default: the job's.", "COMMIT")] = None,
    like_ci: Annotated[
        bool, Flag("Compare the job's build of torch with that of the last usual job before it.")
    ] = False,
    change: Annotated[
        float | None, Flag("The suspected change, signed. Default: the job's, else 3% worse.", "PCT")
    ] = None,
    replicates: Annotated[int | None, Flag("Exactly this many processes a side.", "N")] = None,
    max_replicates: Annotated[int | None, Flag("Stop when clear, or at this many. Default: 15.", "N")] = None,
    profile: Annotated[
        bool, Flag("Add a profiled run a side: the kernels that differ, and a Perfetto trace.")
    ] = False,
    time_limit: TimeLimit = None,
    scheduler: Scheduler = None,
    progress: Progress = no_progress,
    **flags: Unpack[RerunFlags],
) -> "Rerun | RerunPlan | SuiteRerun | Results[RerunPlan]":
    """Re-run a job's benchmark here, and judge it.

    In a clone, the job's commit runs in turns with the last usual job's.
    Each replicate is a fresh process. Settings come from the job's log; the options override them.

    Example:
      logscan reproduce 11101705328 --plan
      logscan reproduce 11101705328 --like-ci
      logscan reproduce 'hf_*' --torch 2.13.0 --baseline torch=2.12.0
      logscan reproduce hf_Bert --metric compile_time_s --dynamic batch --baseline dynamic=none
    """
    from ..core.cluster import cluster_executor
    from ..core.results import Results
    from ..rerun.processes import INTERRUPTED
    from ..rerun.pytorch.profiles import check_profilable
    from ..rerun.request import RerunRequest, at_commits
    from ..rerun.results import RerunPlan, plan_of
    from ..rerun.running import Interrupted, run_suite, run_trial
    from ..rerun.subjects import find_subjects
    from ..rerun.trials import DEFAULT_BUDGET, Trial
    from ..store.workspace import reference_to

    settings, packages, timeout = settings_in(flags), flags.get("packages") or (), flags.get("timeout")
    metric, where = flags.get("metric"), flags.get("where") or {}
    _check(change, replicates, max_replicates, timeout, time_limit)
    deadline = time_limit and time.time() + time_limit
    ws = benchmark_workspace(flags)
    reference = None if target is None else reference_to(target)
    models = [model] if isinstance(model, str) else list(model or ())
    subjects, several = find_subjects(ws, reference, models, metric, where, combine(settings), progress)
    request = RerunRequest(
        ws=ws,
        target=reference,
        where=where,
        settings=settings,
        baseline=baseline,
        like_ci=like_ci,
        timeout_s=timeout,
        places=given_in(StoreFlags, flags) | given_in(BenchmarkFlags, flags),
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
            installer = Installer(
                sides, packages, partial(obtain_consent, flags), stack, planning=plan, deadline=deadline
            )
            trials = set_up(request, trials, installer)
        elif packages:
            raise LogscanError(
                "--package adds to an environment that logscan makes. Add --torch or --like-ci."
            )
        elif baseline is None and not (scheduler or settings.get("folder")):
            trials = [at_commits(ws, trial, good, bad, stack, planning=plan) for trial in trials]
        if (good or bad) and (baseline is not None or like_ci or scheduler or settings.get("torch")):
            raise LogscanError(
                "--good and --bad do not go with --baseline, --like-ci, --torch or --scheduler."
            )
        if plan:
            for one in skipped:
                log.warning("%s has no plan: %s", one.model, one.reason)
            return Results(RerunPlan, map(plan_of, trials)) if several else plan_of(trials[0])
        gpu = trials[0].suspect.plan.device != "cpu"
        executor = stack.enter_context(cluster_executor(scheduler, gpu=gpu)) if scheduler else None
        result: Rerun | SuiteRerun
        if several:
            result = run_suite(ws, trials, skipped, executor, progress)
        else:
            result = run_trial(ws, trials[0], executor, progress)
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
