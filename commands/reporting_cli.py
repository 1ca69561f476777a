"""report."""

from typing import Annotated

import typer

from .options import (
    ConfigOption,
    LastOption,
    MetricOption,
    OptionalModelArgument,
    SinceOption,
    StoreOption,
    UntilOption,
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
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write the history as one HTML page that opens offline.

    It opens on regressions, flaky series and gaps in the data. It draws series alone, together, as a heat
    map or against a param, and compares two commits.

    \b
    Example:
      logscan report -o report.html
      logscan report --since 30d -o report.html
      logscan report hf_Bert --metric speedup --threshold 1.2 -o hf_Bert.html
    """
    from ..reports.wording import count
    from . import report as reporting

    with until_the_reader_leaves(), progress_bar() as progress:
        done = reporting.report(
            output,
            model,
            metric=metric,
            last=last,
            threshold=threshold,
            where=read_pairs(where),
            since=since,
            until=until,
            store=store,
            config=config,
            progress=progress,
        )
    if output != "-":
        found = f"{count(done.events, 'event')}, {done.flaky:,} flaky, {count(done.gaps, 'gap')}"
        tell(f"Wrote {count(done.series, 'series', 'series')} to {output}: {found}.")
