"""`reproduce`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import IncompleteError, LogscanError
from . import rerun_options as shared
from .options import (
    ConfigOption,
    FormatOption,
    OutputFormat,
    SchedulerOption,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell
from .repeated_flags import CheckedCommand

if TYPE_CHECKING:
    from ..rerun.settings import Settings

app = typer.Typer()

# As `git bisect run` reads them: any other code under 128 would mark the commit bad.
_GOOD, _BAD, _SKIP, _ABORT = 0, 1, 125, 128
_INTERRUPTED = 130


class _ServesGitBisect(CheckedCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        bisecting = "--exit-code" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if bisecting and getattr(error, "exit_code", None):
                error.exit_code = _ABORT  # type: ignore[attr-defined]
            raise

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if not ctx.params["exit_code"] or isinstance(error, typer.Exit):
                raise
            tell(f"error: {error}" if isinstance(error, LogscanError | OSError) else f"error: {error!r}")
            raise typer.Exit(_SKIP if isinstance(error, IncompleteError) else _ABORT) from None


@app.command(cls=_ServesGitBisect)
def reproduce(
    ctx: typer.Context,
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="JOB_ID|MODEL", help="A job's id, URL or log file, or a model's name or wildcard."
        ),
    ] = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Print what would run on each side. Downloads no package.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME",
            help="A model; repeat it or use * and ? for several. Default: the job's most suspicious.",
        ),
    ] = None,
    metric: shared.JudgedMetricOption = None,
    where: WhereOption = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            "--baseline",
            metavar="NAME=VALUE|RUN_ID",
            help="Compare with a baseline that differs in this: torch=VERSION, python=PATH, folder=DIR, "
            "inductor.OPTION=VALUE, env.NAME=VALUE or any other setting. Or a stored re-run's id, or `same`.",
        ),
    ] = None,
    torch: Annotated[
        str | None,
        typer.Option(
            "--torch",
            metavar="VERSION",
            help="Run in an environment made with this release, nightly or wheel.",
        ),
    ] = None,
    like_ci: Annotated[
        bool,
        typer.Option(
            "--like-ci", help="Compare the job's build of torch with that of the last usual job before it."
        ),
    ] = False,
    package: shared.PackageOption = None,
    yes: shared.YesOption = False,
    change: Annotated[
        float | None,
        typer.Option(
            "--change", metavar="PCT", help="The suspected change, signed. Default: the job's, else 3% worse."
        ),
    ] = None,
    replicates: Annotated[
        int | None, typer.Option("--replicates", metavar="N", help="Exactly this many processes a side.")
    ] = None,
    max_replicates: Annotated[
        int | None,
        typer.Option("--max-replicates", metavar="N", help="Stop when clear, or at this many. Default: 15."),
    ] = None,
    profile: Annotated[
        bool,
        typer.Option(
            "--profile", help="Add a profiled run a side: the kernels that differ, and a Perfetto trace."
        ),
    ] = False,
    device: shared.DeviceOption = None,
    mode: shared.ModeOption = None,
    dtype: shared.DtypeOption = None,
    batch_size: shared.BatchSizeOption = None,
    backend: shared.BackendOption = None,
    cudagraphs: shared.CudagraphsOption = None,
    dynamic: shared.DynamicOption = None,
    optimizer: shared.OptimizerOption = None,
    rounds: shared.RoundsOption = None,
    inductor: shared.InductorOption = None,
    env: shared.EnvOption = None,
    python: shared.PythonOption = None,
    harness: shared.HarnessOption = None,
    timeout: shared.TimeoutOption = None,
    time_limit: Annotated[
        float | None,
        typer.Option("--time-limit", metavar="SECONDS", help="Stop then, and judge what has been measured."),
    ] = None,
    scheduler: SchedulerOption = None,
    exit_code: Annotated[
        bool,
        typer.Option(
            "--exit-code",
            help="For `git bisect run`: 0 not reproduced, 1 confirmed, 125 neither, 128 bad usage.",
        ),
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Re-run a job's benchmark here, and judge it.

    Each replicate is a fresh process. Settings come from the job's log; the options override them.

    \b
    Example:
      logscan reproduce 11101705328 --plan
      logscan reproduce 11101705328 --like-ci
      logscan reproduce 'hf_*' --torch 2.13.0 --baseline torch=2.12.0
      logscan reproduce hf_Bert --metric compile_time_s --dynamic batch --baseline dynamic=none
    """
    from ..reports.reruns import view_of
    from ..rerun.results import Rerun
    from ..rerun.suites import SuiteRerun
    from . import reproduce as api

    try:
        with shared.interruptible(), shared.dialogue() as (progress, ask):
            result = api.reproduce(
                target,
                plan=plan,
                model=model,
                metric=metric,
                where=read_pairs(where),
                baseline=_read_baseline(baseline),
                like_ci=like_ci,
                packages=package or (),
                yes=yes,
                ask=ask,
                change=change,
                replicates=replicates,
                max_replicates=max_replicates,
                profile=profile,
                timeout=timeout,
                time_limit=time_limit,
                scheduler=scheduler,
                store=store,
                config=config,
                progress=progress if sys.stderr.isatty() else _tell_progress,
                **shared.settings_of(ctx),
            )
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, api.Interrupted):
            emit(view_of(interrupt.rerun), format)
        tell("interrupted. Finished replicates, if any, are stored.")
        raise typer.Exit(_INTERRUPTED) from None
    emit(view_of(result), format)
    if not isinstance(result, Rerun | SuiteRerun):
        return
    if result.stopped:
        raise IncompleteError(result.stopped)
    if exit_code:
        raise typer.Exit({"not-reproduced": _GOOD, "confirmed": _BAD}.get(result.verdict, _SKIP))


def _read_baseline(given: list[str] | None) -> "Settings | str | None":
    from ..rerun.settings import read_settings

    if not given:
        return None
    if len(given) == 1 and given[0].startswith("local-"):
        return given[0]
    return read_settings(item for item in given if item != "same")


def _tell_progress(what: str, done: int, total: int | None) -> None:
    """A run takes minutes, so a log that shows no bar gets a line for each replicate."""
    if what == "replicates" and done:
        tell(f"{what}: {done} of {total}")
