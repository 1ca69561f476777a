"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Format, FormatOption
from .output import emit, progress_bar

app = typer.Typer()


@app.command()
def demo(
    store: Annotated[
        Path | None, typer.Option("--store", metavar="DIR", help="Keep the demo's store in this new folder.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Try fetch, stats and reproduce on bundled data.

    It runs offline on synthetic logs that carry real published values, and leaves your store alone.

    \b
    Example:
      logscan demo
      logscan demo --store demo
    """
    from ..api import demonstration
    from ..reports.demonstration import demo_view

    with progress_bar() as progress:
        result = demonstration.demo(store=store, progress=progress)
    emit(demo_view(result), format)
