"""`flaky`."""

import typer

from .options import (
    ConfigOption,
    FormatOption,
    LastOption,
    MetricOption,
    OptionalModelArgument,
    OutputFormat,
    SinceOption,
    StoreOption,
    TopOption,
    UntilOption,
    WhereOption,
    read_pairs,
)
from .output import emit

app = typer.Typer()


@app.command()
def flaky(
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    last: LastOption = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    top: TopOption = 30,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Rank every series by flakiness.

    Series that flip between pass and fail come first, then numbers by their noise. Lasting changes, and
    whole jobs being fast or slow, are taken out of it.

    \b
    Example:
      logscan flaky
      logscan flaky --metric accuracy --last 50
    """
    from ..reports.flakiness import flaky_view
    from . import flaky as api

    ranked = api.flaky(
        model,
        metric=metric,
        last=last,
        where=read_pairs(where),
        since=since,
        until=until,
        store=store,
        config=config,
    )
    emit(flaky_view(ranked, top), format)
