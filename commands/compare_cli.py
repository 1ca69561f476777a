"""`compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .input_options import with_input_flags
from .options import (
    ConfigOption,
    ExitCodeOption,
    FormatOption,
    MetricOption,
    OutputFormat,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit
from .table_options import TableModelOption

if TYPE_CHECKING:
    from ..store.ingest.options import InputFlags

app = typer.Typer()


@app.command()
@with_input_flags
def compare(
    before: Annotated[
        str, typer.Argument(metavar="A", help="The baseline: a log, a job id, a commit, or times FROM..TO.")
    ],
    after: Annotated[
        str | None,
        typer.Argument(metavar="B", help="The proposal. Leave it out if A is a bisection's JSON."),
    ] = None,
    model: TableModelOption = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    exit_code: ExitCodeOption = False,
    *,
    flags: "InputFlags",
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Compare two logs, jobs, commits or time ranges.

    --commit, --branch and --time describe B, or A where only that is a file.

    \b
    Example:
      logscan compare main.log proposal.log
      logscan compare c4dd752d97 533395e204
      logscan compare ..2023-02-03 2023-02-04..
    """
    from ..reports.comparisons import comparison_view
    from . import compare as api

    found = api.compare(
        before,
        after,
        metric=metric,
        where=read_pairs(where),
        store=store,
        config=config,
        model=model,
        **flags,
    )
    emit(comparison_view(found), format)
    raise typer.Exit(int(exit_code and found.finding))
