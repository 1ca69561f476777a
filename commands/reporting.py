"""report."""

from typing import Annotated

import typer

from .options import (
    ConfigOption,
    LastOption,
    MetricOption,
    OptionalModelArgument,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import progress_bar, tell, until_the_reader_leaves

app = typer.Typer()


@app.command()
def report(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE.html", help="Where to write; - is stdout.")
    ],
    model: OptionalModelArgument = None,
    metric: MetricOption = None,
    last: LastOption = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            "--threshold", metavar="X", help="A floor or ceiling to draw. Default: the advised one."
        ),
    ] = None,
    where: WhereOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write the history as one HTML page that opens offline.

    It opens on regressions, flaky series and gaps in the data, and has a chart of every series.

    \b
    Example:
      logscan report -o report.html
      logscan report hf_Bert --metric speedup --threshold 1.2 -o hf_Bert.html
    """
    from ..api import reporting
    from ..reports.wording import count

    with until_the_reader_leaves(), progress_bar() as progress:
        done = reporting.report(
            output,
            model,
            metric=metric,
            last=last,
            threshold=threshold,
            where=read_pairs(where),
            store=store,
            config=config,
            progress=progress,
        )
    if output != "-":
        found = f"{count(done.events, 'event')}, {done.flaky:,} flaky, {count(done.gaps, 'gap')}"
        tell(f"Wrote {count(done.series, 'series', 'series')} to {output}: {found}.")
