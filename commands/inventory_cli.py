"""list and show."""

from typing import Annotated

import typer

from .options import (
    ConfigOption,
    FormatOption,
    MetricOption,
    OptionalModelArgument,
    OutputFormat,
    SinceOption,
    StoreOption,
    UntilOption,
    WhereOption,
    read_pairs,
)
from .output import emit

app = typer.Typer()


@app.command("list")
def list_stored(
    model: OptionalModelArgument = None,
    jobs: Annotated[bool, typer.Option("--jobs", help="List jobs instead of series.")] = False,
    metric: MetricOption = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """List the series or the jobs in the store.

    \b
    Example:
      logscan list
      logscan list hf_Bert --jobs
    """
    from ..reports.inventory import jobs_view, series_view
    from . import inventory

    found = inventory.list(
        model,
        jobs=jobs,
        metric=metric,
        where=read_pairs(where),
        since=since,
        until=until,
        store=store,
        config=config,
    )
    emit(jobs_view(found) if jobs else series_view(found), format)


@app.command()
def show(
    job_id: Annotated[str, typer.Argument(metavar="JOB_ID", help="As `logscan list --jobs` prints it.")],
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Show one job, its context and its source lines.

    \b
    Example:
      logscan show 11101705328
    """
    from ..reports.inventory import job_view
    from . import inventory

    emit(job_view(inventory.show(job_id, store=store, config=config)), format)
