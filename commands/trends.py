"""`stats`, `flaky` and `changes`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import (
    ConfigOption,
    Format,
    FormatOption,
    LastOption,
    MetricOption,
    ModelArgument,
    OptionalModelArgument,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell

app = typer.Typer()

TopOption = Annotated[
    int, typer.Option("--top", min=1, metavar="N", help="Cut each list at N. JSON and CSV hold all.")
]


@app.command()
def stats(
    model: ModelArgument,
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
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Show a model's distribution, noise and suspicious runs.

    Each series gets a verdict: stable, noisy, bimodal, stepped, drifting or insufficient.

    \b
    Example:
      logscan stats hf_Bert
      logscan stats hf_Bert --metric speedup --last 65 --threshold 1.2
    """
    from ..api import trends as api
    from ..reports.stats import stats_view

    found = api.stats(
        model,
        metric=metric,
        last=last,
        threshold=threshold,
        where=read_pairs(where),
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
    emit(stats_view(found), format)


@app.command()
def flaky(
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    last: LastOption = None,
    where: WhereOption = None,
    top: TopOption = 30,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Rank every series by flakiness.

    Checks that flip between pass and fail come first, then numbers by their noise, with lasting changes
    taken out.

    \b
    Example:
      logscan flaky
      logscan flaky --metric accuracy --last 50
    """
    from ..api import trends as api
    from ..reports.flakiness import flaky_view

    ranked = api.flaky(model, metric=metric, last=last, where=read_pairs(where), store=store, config=config)
    emit(flaky_view(ranked, top), format)


@app.command()
def changes(
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    last: LastOption = None,
    where: WhereOption = None,
    regressions: Annotated[bool, typer.Option("--regressions", help="List only regressions.")] = False,
    all: Annotated[bool, typer.Option("--all", help="Also list accepted and muted changes.")] = False,
    top: TopOption = 15,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 on a regression that is not accepted or muted.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Find lasting shifts, and what else changed with them.

    Series that moved at the same commits form one event, and the worst event comes first.

    \b
    Example:
      logscan changes
      logscan changes hf_Bert --last 200 --regressions --exit-code
    """
    from ..api import trends as api
    from ..reports.changes import changes_view, omissions

    found = api.changes(
        model,
        metric=metric,
        last=last,
        where=read_pairs(where),
        regressions=regressions,
        all=all,
        store=store,
        config=config,
    )
    emit(changes_view(found, top, regressions, {"store": store, "config": config}), format)
    if format in (Format.json, Format.csv) and (left_out := omissions(found)):
        tell(left_out)
    if exit_code and found.regressed:
        raise typer.Exit(1)
