"""fetch, import and parse."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import IncompleteError, LogscanError
from .input_options import with_input_flags
from .options import ConfigOption, FormatOption, OutputFormat, SchedulerOption, StoreOption
from .output import emit, progress_bar, tell
from .table_options import (
    TableMetricOption,
    TableModelOption,
)

if TYPE_CHECKING:
    from ..store.ingest.options import InputFlags

app = typer.Typer()


@app.command()
def fetch(
    references: Annotated[
        list[str] | None, typer.Argument(metavar="URL|JOB_ID", help="Job ids, log URLs or job pages.")
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="Q", help="last-N, a preset, or a query in logscan.toml.")
    ] = None,
    from_file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A list or pasted table of ids or URLs.")
    ] = None,
    service: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as gitlab, buildkite or gitea. Default: github.")
    ] = None,
    repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Default: pytorch/pytorch.")] = None,
    workflow: Annotated[str | None, typer.Option(metavar="FILE", help="A workflow's file name.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs on this branch.")] = None,
    event: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs that this started.")] = None,
    job: Annotated[str | None, typer.Option(metavar="TEXT", help="Only jobs whose name holds this.")] = None,
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N runs.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A date, a time or an age: 14d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only runs created by then.")] = None,
    artifacts: Annotated[str | None, typer.Option(metavar="GLOB", help="Also read these artifacts.")] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Downloads at once.")] = 16,
    scheduler: SchedulerOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Find jobs, download their logs and store them.

    \b
    Example:
      logscan fetch --query last-65
      logscan fetch --repo acme/llm --workflow bench.yml --job h100 --since 30d
      logscan fetch --repo acme/llm --workflow bench.yml --artifacts 'results-*'
      logscan fetch 11101705328
    """
    from ..reports.collected import summary_view
    from . import collect

    with progress_bar() as progress:
        collected = collect.fetch(
            *references or (),
            query=query,
            from_file=from_file,
            service=service,
            repo=repo,
            workflow=workflow,
            branch=branch,
            event=event,
            job=job,
            last=last,
            since=since,
            until=until,
            artifacts=artifacts,
            workers=workers,
            scheduler=scheduler,
            store=store,
            config=config,
            progress=progress,
        )
    emit(summary_view(collected), format)
    if collected.incomplete:
        raise IncompleteError(collected.incomplete)
    if retries := [gap for gap in collected.gaps if gap.retry]:
        failed = len({gap.job_id for gap in retries})
        raise IncompleteError(
            f"{failed:,} of {collected.jobs:,} jobs could not be fetched whole this time "
            f"({retries[0].reason}). What was got is kept: run the same command again for the rest."
        )
    if not (collected.logs or collected.result_files):
        if too_large := [gap for gap in collected.gaps if gap.too_large]:
            raise LogscanError(f"{too_large[0].reason}.")
        raise IncompleteError("no log could be fetched.")


@app.command("import")
@with_input_flags
def import_files(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Logs, tables, folders or archives; - is stdin.")
    ],
    metric: TableMetricOption = None,
    model: TableModelOption = None,
    *,
    flags: "InputFlags",
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Store local logs, archives and tables of results.

    \b
    Example:
      logscan import logs/
      logscan import history.csv --metric latency_ms --column time=started
    """
    from ..reports.collected import summary_view
    from . import collect

    with progress_bar() as progress:
        collected = collect.import_files(
            *paths,
            metric=metric,
            model=model,
            **flags,
            store=store,
            config=config,
            progress=progress,
        )
    read = collected.jobs - collected.unreadable_files
    if read or collected.unread != 1 or format is not OutputFormat.table:
        emit(summary_view(collected), format)
    if not collected.measurements and (read or not collected.unread):
        tell("warning: no results were found, so the history has nothing new.")
    if collected.unread:
        first = collected.gaps[0]
        others = f"\n{collected.unread - 1:,} more could not be read." * (collected.unread > 1)
        raise LogscanError(f"{first.file}: {first.reason}{others}")


@app.command()
@with_input_flags
def parse(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Logs or tables; - is stdin.")],
    pattern: Annotated[
        str | None,
        typer.Option(metavar="NAME|REGEX", help="Show only what this pattern matches, with the lines."),
    ] = None,
    metric: TableMetricOption = None,
    model: TableModelOption = None,
    *,
    flags: "InputFlags",
    store: Annotated[Path | None, typer.Option(hidden=True)] = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Print what a log holds, and store nothing.

    \b
    Example:
      logscan parse job.log
      logscan parse job.log --pattern '(?P<model>\\S+) took (?P<value>\\S+) s'
    """
    from ..reports.collected import parsed_view
    from . import collect

    rows = collect.parse(
        *files,
        pattern=pattern,
        metric=metric,
        model=model,
        **flags,
        config=config,
    )
    emit(parsed_view(rows, with_text=pattern is not None), format)
