"""store info, verify, rebuild and prune."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import LogscanError
from .options import ConfigOption, FormatOption, OutputFormat, StoreOption
from .output import emit, progress_bar, tell
from .remedies import with_flags

if TYPE_CHECKING:
    from ..store.workspace import Workspace

app = typer.Typer()
group = typer.Typer(
    no_args_is_help=True,
    help="Look after the store: sizes, damage, repair, removal.\n\n\b\nExample:\n  logscan store verify",
)
app.add_typer(group, name="store")


def _existing(store: Path | None, config: Path | None) -> "Workspace":
    from ..store.workspace import Workspace

    ws = Workspace(store, config)
    if not ws.store.exists():
        raise LogscanError(
            f"there is no store at {ws.store.root}. `logscan fetch` or `logscan import` makes one."
        )
    return ws


@group.command()
def info(
    store: StoreOption = None, config: ConfigOption = None, format: FormatOption = OutputFormat.table
) -> None:
    """Show where the store is, what it holds and its sizes.

    \b
    Example:
      logscan store info
    """
    from ..reports.upkeep import info_view
    from ..store.health import describe
    from ..store.workspace import Workspace

    emit(info_view(describe(Workspace(store, config).store)), format)


@group.command()
def verify(
    store: StoreOption = None, config: ConfigOption = None, format: FormatOption = OutputFormat.table
) -> None:
    """Read every log and table. Exit with 1 if any is damaged.

    \b
    Example:
      logscan store verify
    """
    from ..reports.upkeep import verification_view
    from ..store import health

    with progress_bar() as progress:
        result = health.verify(_existing(store, config).store, progress)
    damage = [replace(one, remedy=with_flags(one.remedy)) for one in result.damage]
    emit(verification_view(replace(result, damage=damage)), format)
    if result.damage:
        raise typer.Exit(1)


@group.command()
def rebuild(
    store: StoreOption = None, config: ConfigOption = None, format: FormatOption = OutputFormat.table
) -> None:
    """Derive the tables again from the archive.

    Imported rows and re-runs are kept, and so are the rows of a log that can no longer be read.

    \b
    Example:
      logscan store rebuild
    """
    from ..reports.upkeep import info_view
    from ..store import health
    from ..store.ingest import rebuilding

    ws = _existing(store, config)
    with progress_bar() as progress:
        rebuilding.rebuild(ws.store, ws.config, progress)
    emit(info_view(health.describe(ws.store)), format)
    health.warn_of_strays(ws.store)


@group.command()
def prune(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID", help="Jobs, re-runs, or the digest of one copy of a job."),
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help="Every job older than this.")] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Forget a pattern that the store remembers.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Show what you name, then remove it for good.

    \b
    Example:
      logscan store prune 11101705328
      logscan store prune --before 2023-01-01 --yes
    """
    from ..core.times import parse_time
    from ..reports.upkeep import removal_view
    from ..store import pruning

    if not (names or before or pattern):
        raise LogscanError("name what to remove: job ids, --before TIME or --pattern NAME.")
    ws = _existing(store, config)
    removal = pruning.plan(ws.store, names or (), parse_time(before) if before else None, pattern or ())
    named, stopped = removal.jobs or removal.reruns or removal.patterns, ws.store.removal.exists()
    if named or not stopped or format is not OutputFormat.table:
        emit(removal_view(removal), format)
    if not (named or stopped):
        return
    if named and not yes:
        tell("The store may hold the only copy. Remove these for good? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise LogscanError("nothing was removed. Answer y, or pass --yes.")
    pruning.remove(ws.store, removal, names or ())
    tell("Removed." if named else "Finished the prune that was stopped.")
