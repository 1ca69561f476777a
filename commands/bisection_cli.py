"""`bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import IncompleteError
from . import rerun_options as shared
from .options import (
    ConfigOption,
    ExitCodeOption,
    FormatOption,
    OutputFormat,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell

app = typer.Typer()


@app.command()
def bisect(
    ctx: typer.Context,
    target: shared.TargetArgument,
    good: Annotated[
        str | None,
        typer.Option("--good", metavar="COMMIT", help="The older end. Default: the last usual job's commit."),
    ] = None,
    bad: Annotated[
        str | None,
        typer.Option("--bad", metavar="COMMIT", help="The newer end. Default: the job's commit, else HEAD."),
    ] = None,
    repo: Annotated[
        Path | None, typer.Option("--repo", metavar="DIR", help="The git repository. Default: this one.")
    ] = None,
    build: Annotated[
        str | None, typer.Option("--build", metavar="COMMAND", help="Builds a commit, in a private clone.")
    ] = None,
    keep_builds: Annotated[
        bool,
        typer.Option(
            "--keep-builds", help="The build writes only inside its clone: keep each, and interleave them."
        ),
    ] = False,
    pythons: Annotated[
        list[str] | None,
        typer.Option(
            "--python",
            metavar="PATH",
            help="The interpreter. Repeat it, oldest first, to search environments.",
        ),
    ] = None,
    builds: Annotated[
        list[str] | None,
        typer.Option(
            "--torch",
            metavar="OLDER..NEWER",
            help="Search torch's releases or nightlies. Or repeat it with single builds, oldest first.",
        ),
    ] = None,
    package: shared.PackageOption = None,
    yes: shared.YesOption = False,
    model: shared.ModelOption = None,
    metric: shared.JudgedMetricOption = None,
    where: WhereOption = None,
    change: Annotated[
        float | None,
        typer.Option("--change", metavar="PCT", help="The least change to rule out. Default: 3."),
    ] = None,
    max_replicates: Annotated[
        int | None, typer.Option("--max-replicates", metavar="N", help="A side, in one test. Default: 40.")
    ] = None,
    max_builds: Annotated[
        int | None, typer.Option("--max-builds", metavar="N", help="Stop after this many builds in this run.")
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
    harness: shared.HarnessOption = None,
    timeout: shared.TimeoutOption = None,
    build_timeout: Annotated[
        float | None, typer.Option("--build-timeout", metavar="SECONDS", help="Skip a slower build as hung.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Discard what earlier runs measured.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The bisection JSON. Default: in the store."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE", help="The Markdown report. Default: in the store."),
    ] = None,
    exit_code: ExitCodeOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Find the commit, release or nightly behind a change.

    Your checkout is left as it is. Stop at any time: the same command resumes.

    \b
    Example:
      logscan bisect 11101705328 --repo ~/pytorch --build 'python setup.py develop'
      logscan bisect my_model --good v1.4 --build make --keep-builds --report signal.md
      logscan bisect hf_Bert --torch 2.10.0..2.13.0
      logscan bisect hf_Bert --python may/bin/python --python june/bin/python --python july/bin/python
    """
    from ..reports.bisection import bisection_view
    from . import bisect as api

    pythons, settings = pythons or [], shared.settings_of(ctx)
    if len(pythons) == 1:
        settings["python"] = pythons.pop()
    try:
        with shared.interruptible(), shared.dialogue() as (progress, ask):
            found = api.bisect(
                target,
                good=good,
                bad=bad,
                repo=repo,
                build=build,
                keep_builds=keep_builds,
                environments=pythons,
                builds=builds or (),
                packages=package or (),
                yes=yes,
                ask=ask,
                model=model,
                metric=metric,
                where=read_pairs(where),
                change=change,
                max_replicates=max_replicates,
                max_builds=max_builds,
                timeout=timeout,
                build_timeout=build_timeout,
                restart=restart,
                output=output,
                report=report,
                store=store,
                config=config,
                progress=progress,
                **settings,
            )
    except KeyboardInterrupt:
        tell("interrupted. What was measured is kept: run the same command, less any --restart, to resume.")
        raise typer.Exit(130) from None
    emit(bisection_view(found), format)
    tell(f"Wrote {found.json_file} and {found.report_file}.")
    if found.verdict == "inconclusive":
        raise typer.Exit(IncompleteError.exit_code)
    if exit_code and found.verdict != "no-change":
        raise typer.Exit(1)
