"""environments list and remove."""

from typing import Annotated

import typer

from .options import FormatOption, OutputFormat
from .output import emit

app = typer.Typer()
group = typer.Typer(
    no_args_is_help=True,
    help="List or remove the environments of re-runs.\n\n\b\nExample:\n  logscan environments list",
)
app.add_typer(group, name="environments")


@group.command("list")
def list_environments(format: FormatOption = OutputFormat.table) -> None:
    """List the cached environments, with their versions and sizes.

    \b
    Example:
      logscan environments list
    """
    from ..reports.environments import cached_view
    from ..rerun.pytorch.environments.cache import EnvironmentCache
    from .environments import environments

    emit(cached_view(environments(), EnvironmentCache().root), format)


@group.command()
def remove(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID|VERSION", help="An environment's id, or its torch's version."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove them all.")] = False,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Remove cached environments, and the downloaded wheels. One that is in use is kept.

    \b
    Example:
      logscan environments remove 2.12.0
      logscan environments remove --all
    """
    from ..reports.environments import removed_view
    from .environments import remove_environments

    emit(removed_view(remove_environments(*names or (), all=everything)), format)
