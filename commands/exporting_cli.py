"""export."""

from typing import Annotated

import typer

from .options import (
    ConfigOption,
    MetricOption,
    OptionalModelArgument,
    SinceOption,
    StoreOption,
    UntilOption,
    WhereOption,
    read_pairs,
)
from .output import tell, until_the_reader_leaves

app = typer.Typer()


@app.command()
def export(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is stdout.")
    ],
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="csv|json|parquet", help="Default: from FILE's extension."),
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write the stored rows as CSV, JSON or Parquet.

    `logscan import` reads each of them back without loss.

    \b
    Example:
      logscan export -o history.parquet
      logscan export hf_Bert --where branch=main -o hf_Bert.csv
    """
    from ..reports.wording import count
    from . import export as exporting

    with until_the_reader_leaves():
        done = exporting.export(
            output,
            model,
            metric=metric,
            where=read_pairs(where),
            since=since,
            until=until,
            format=format,
            store=store,
            config=config,
        )
        if output != "-":
            tell(f"Wrote {count(done.measurements, 'measurement')} to {output}.")
