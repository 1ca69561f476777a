"""`reproduce`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ..errors import IncompleteError, LogscanError
from . import rerun_options as shared
from .options import ConfigOption, Format, FormatOption, SchedulerOption, StoreOption, WhereOption, read_pairs
from .output import emit, progress_bar, tell

if TYPE_CHECKING:
    from ..rerun.settings import Settings

app = typer.Typer()

# As `git bisect run` reads them: any other code under 128 would mark the commit bad.
_GOOD, _BAD, _SKIP, _ABORT = 0, 1, 125, 128
_INTERRUPTED = 130


class _ServesGitBisect(TyperCommand):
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
    target: shared.TargetArgument,
    plan: Annotated[bool, typer.Option("--plan", help="Print what would run. Needs no torch.")] = False,
    model: shared.ModelOption = None,
    metric: shared.JudgedMetricOption = None,
    where: WhereOption = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            "--baseline",
            metavar="NAME=VALUE|RUN_ID",
            help="Compare with a baseline that differs in this: python=PATH, dynamic=none, folder=DIR, "
            "inductor.OPTION=VALUE, env.NAME=VALUE or any other setting. Or a stored re-run's id, or `same`.",
        ),
    ] = None,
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
    format: FormatOption = Format.table,
) -> None:
    """Re-run a job's benchmark here, and judge it.

    Each replicate is a fresh process. Settings come from the job's log; the options override them.

    \b
    Example:
      logscan reproduce 11101705328 --plan
      logscan reproduce 11101705328
      logscan reproduce 11101705328 --baseline python=before/bin/python
      logscan reproduce hf_Bert --metric compile_time_s --dynamic batch --baseline dynamic=none
    """
    from ..api import reruns as api
    from ..reports.reruns import plan_view, rerun_view
    from ..rerun.results import Rerun

    try:
        with shared.interruptible(), progress_bar() as progress:
            result = api.reproduce(
                target,
                plan=plan,
                model=model,
                metric=metric,
                where=read_pairs(where),
                baseline=_read_baseline(baseline),
                change=change,
                replicates=replicates,
                max_replicates=max_replicates,
                timeout=timeout,
                scheduler=scheduler,
                store=store,
                config=config,
                progress=progress if sys.stderr.isatty() else _tell_progress,
                **shared.settings_of(ctx),
            )
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, api.Interrupted):
            emit(rerun_view(interrupt.rerun), format)
        tell("interrupted. Finished replicates, if any, are stored.")
        raise typer.Exit(_INTERRUPTED) from None
    if not isinstance(result, Rerun):
        emit(plan_view(result), format)
        return
    emit(rerun_view(result), format)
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
