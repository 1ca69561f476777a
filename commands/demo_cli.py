"""`demo`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from .options import FormatOption, OutputFormat
from .output import emit, progress_bar

app = typer.Typer()


@app.command()
def demo(
    store: Annotated[
        Path | None, typer.Option("--store", metavar="DIR", help="Keep the demo's store in this new folder.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to leave the demo's report.")
    ] = Path("logscan-demo.html"),
    format: FormatOption = OutputFormat.table,
) -> None:
    """Try logscan on bundled data.

    It describes 96 published runs of PyTorch's smoke test, then finds, gates and draws a regression in
    made-up serving logs. It runs offline, and leaves your store alone.

    \b
    Example:
      logscan demo
      logscan demo --store demo
    """
    from ..reports.demonstration import demo_view
    from . import demo as demonstration

    # Remarks on the synthetic runs would come before the introduction that explains them.
    logging.getLogger("logscan").setLevel(logging.WARNING)
    with progress_bar() as progress:
        result = demonstration.demo(store=store, output=output, progress=progress)
    emit(demo_view(result), format)
