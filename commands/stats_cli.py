"""`stats`."""

from pathlib import Path
from typing import Annotated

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
    UntilOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell

app = typer.Typer()


@app.command()
def stats(
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    last: LastOption = None,
    threshold: Annotated[
        float | None,
        typer.Option("--threshold", metavar="X", help="A floor or ceiling: how often do runs fail it?"),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE.svg", help="Also write one series' chart.")
    ] = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Show a model's distribution, noise and suspicious runs, or sum up the store.

    Each series gets a verdict: stable, noisy, bimodal, stepped, drifting, flaky, failing or insufficient.

    \b
    Example:
      logscan stats
      logscan stats hf_Bert
      logscan stats hf_Bert --metric speedup --last 65 --threshold 1.2
    """
    from ..reports.stats import stats_view
    from . import stats as api

    found = api.stats(
        model,
        metric=metric,
        last=last,
        threshold=threshold,
        where=read_pairs(where),
        since=since,
        until=until,
        store=store,
        config=config,
    )
    if plot:
        from ..reports import svg
        from ..store.durable import write_atomically

        drawn = next((one for one in found if one.threshold is not None), found[0])
        write_atomically(plot.expanduser(), svg.plot(drawn))
        others = f", one of {len(found):,} series (--metric and --where choose)" if found[1:] else ""
        tell(f"Wrote the chart of {drawn.model} {drawn.metric} to {plot}{others}.")
    emit(stats_view(found, {"store": store, "config": config}), format)
