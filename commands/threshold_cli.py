"""`threshold`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .options import (
    ConfigOption,
    FormatOption,
    LastOption,
    MetricOption,
    OptionalModelArgument,
    OutputFormat,
    RateOption,
    SinceOption,
    StoreOption,
    TopOption,
    UntilOption,
    WhereOption,
    read_pairs,
)
from .output import emit

if TYPE_CHECKING:
    pass

app = typer.Typer()


@app.command()
def threshold(
    model: OptionalModelArgument = None,
    current: Annotated[float | None, typer.Option(metavar="X", help="Judge the gate now in use.")] = None,
    false_alarm_rate: RateOption = "0.01",
    metric: MetricOption = None,
    last: LastOption = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    top: TopOption = 100,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Advise a floor or ceiling, with a backtest.

    The Markdown is a pull request's description, with the runs and their links.

    \b
    Example:
      logscan threshold hf_Bert --current 1.185
      logscan threshold hf_Bert --false-alarm-rate 5% --format markdown
    """
    from ..reports.thresholds import advice_view
    from . import threshold as api

    found = api.threshold(
        model,
        metric=metric,
        current=current,
        false_alarm_rate=false_alarm_rate,
        last=last,
        where=read_pairs(where),
        since=since,
        until=until,
        store=store,
        config=config,
    )
    emit(
        advice_view(
            found, top, with_runs=format is OutputFormat.markdown, with_rows=format is OutputFormat.csv
        ),
        format,
    )
