"""`changes`."""

from typing import Annotated

import typer

from .options import (
    ConfigOption,
    FormatOption,
    LastOption,
    MetricOption,
    MinChangeOption,
    OptionalModelArgument,
    OutputFormat,
    StoreOption,
    TopOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell
from .remedies import local_flags

app = typer.Typer()


@app.command()
def changes(
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    last: LastOption = None,
    where: WhereOption = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="TIME", help="List changes from then on: a date, or 14d.")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--until", metavar="TIME", help="List changes up to then.")
    ] = None,
    min_change: MinChangeOption = None,
    regressions: Annotated[bool, typer.Option("--regressions", help="List only regressions.")] = False,
    all: Annotated[bool, typer.Option("--all", help="Also list accepted and muted changes.")] = False,
    top: TopOption = 15,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 on a regression that is not accepted or muted.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Find lasting shifts, and what else changed with them.

    Series that moved at the same commits form one event, and the one that affects most comes first.
    The whole history is searched, whatever --since and --until list.

    \b
    Example:
      logscan changes
      logscan changes --since 7d --min-change 5
      logscan changes hf_Bert --last 200 --regressions --exit-code
    """
    from ..reports.changes import changes_view, omissions
    from ..rerun.command_line import commands_for_changes
    from . import changes as api

    found = api.changes(
        model,
        metric=metric,
        last=last,
        where=read_pairs(where),
        since=since,
        until=until,
        min_change=min_change,
        regressions=regressions,
        all=all,
        store=store,
        config=config,
    )
    shown = found.events[:top] if format in (OutputFormat.table, OutputFormat.markdown) else []
    leads = {
        event.number: event.lead for event in shown if event.lead.kind == "regression" and not event.reverted
    }
    flags = local_flags() if format is OutputFormat.table else []
    commands = commands_for_changes([*leads.values()], read_pairs(where), store, config, flags)
    emit(changes_view(found, top, regressions, flags, dict(zip(leads, commands, strict=True))), format)
    if format in (OutputFormat.json, OutputFormat.csv) and (left_out := omissions(found)):
        tell(left_out)
    if exit_code and found.regressed:
        raise typer.Exit(1)
