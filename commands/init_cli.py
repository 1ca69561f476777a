"""`init`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import FormatOption, OutputFormat
from .output import emit

app = typer.Typer()


@app.command()
def init(
    samples: Annotated[
        list[Path] | None, typer.Argument(metavar="[SAMPLE]...", help="A file of your benchmark's output.")
    ] = None,
    run: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="The benchmark, where no workflow runs it yet.")
    ] = None,
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/NAME@COMMIT", help="Where the Action is. Default: where logscan came from."
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project. Default: this one.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the files, and write nothing.")] = False,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Write a project's logscan.toml and GitHub workflow.

    It finds the benchmarks in the project's workflows, and proposes a pattern for a sample that no built-in
    format reads. It overwrites nothing.

    \b
    Example:
      logscan init benchmark.log
      logscan init --run 'go test -bench . ./...'
    """
    from .init import command as api
    from .init.view import init_view

    done = api.init(*samples or (), run=run, action=action, folder=folder, dry_run=dry_run)
    emit(init_view(done), format)
