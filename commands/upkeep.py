"""Look after the store: sizes, repair, secrets, removal.

Example:
  logscan store verify
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Argument, Flag
from .declaration import command
from .flags import Format, StoreFlags, workspace
from .output import OutputFormat, emit, progress_bar, tell
from .remedies import with_flags

if TYPE_CHECKING:
    from ..store.scrubbing import Leaks
    from ..store.workspace import Workspace


def _existing(flags: StoreFlags) -> "Workspace":

    ws = workspace(flags)
    if not ws.store.exists():
        raise LogscanError(
            f"there is no store at {ws.store.root}. `logscan fetch` or `logscan import` makes one."
        )
    return ws


@command("store info")
def info(format: Format, **flags: Unpack[StoreFlags]) -> None:
    """Show where the store is, what it holds and its sizes.

    Example:
      logscan store info
    """
    from ..reports.upkeep import info_view
    from ..store.health import describe

    emit(info_view(describe(workspace(flags).store)), format)


@command("store verify")
def verify(format: Format, **flags: Unpack[StoreFlags]) -> int:
    """Read every log and table. Exit with 1 if any is damaged.

    Example:
      logscan store verify
    """
    from ..reports.upkeep import verification_view
    from ..store import health

    with progress_bar() as progress:
        result = health.verify(_existing(flags).store, progress)
    damage = [replace(one, remedy=with_flags(one.remedy)) for one in result.damage]
    emit(verification_view(replace(result, damage=damage)), format)
    return int(bool(result.damage))


@command("store rebuild")
def rebuild(format: Format, **flags: Unpack[StoreFlags]) -> None:
    """Derive the tables again from the archive.

    Imported rows and re-runs are kept, and so are the rows of a log that can no longer be read.

    Example:
      logscan store rebuild
    """
    from ..reports.upkeep import info_view
    from ..store import health
    from ..store.ingest import rebuilding

    ws = _existing(flags)
    with progress_bar() as progress:
        rebuilding.rebuild(ws.store, ws.config, progress)
    emit(info_view(health.describe(ws.store)), format)
    health.warn_of_strays(ws.store)


@command("store scrub")
def scrub(
    *,
    branch: Annotated[
        str | None, Flag("Clean the store on this git branch, and force-push its history.", "NAME")
    ] = None,
    remote: Annotated[str, Flag("The repository that has the branch.", "NAME|URL")] = "origin",
    dry_run: Annotated[bool, Flag("List the secrets, and change nothing.")] = False,
    format: Format,
    **flags: Unpack[StoreFlags],
) -> int:
    """Mask the secrets in what was stored earlier, and list them so that you can rotate them.

    It lists kinds, jobs and lines, never a secret. Every job keeps its id and its measurements.

    Example:
      logscan store scrub
      logscan store scrub --branch logscan-store
    """
    from tempfile import TemporaryDirectory

    from ..core.git import ask_git
    from ..reports.upkeep import leaks_view
    from ..store import branch_scrubbing, scrubbing
    from ..store.branch import Remote, StoreBranch

    # The list comes before any change, so that a scrub that is stopped has still said what to rotate.
    if branch:
        url = ask_git(Path.cwd(), "remote", "get-url", remote) or remote
        if url == "origin":
            raise LogscanError("this folder is no clone with a remote named origin. Give --remote a URL.")
        with TemporaryDirectory() as scratch:
            url = str(Path(url).absolute()) if Path(url).exists() else url
            on_branch = StoreBranch(Remote(url, Path(scratch, "git")), branch)
            with progress_bar() as progress:
                clean = branch_scrubbing.clean_locally(on_branch, Path(scratch, "files"), progress)
            emit(leaks_view(leaks := clean.leaks), format)
            if not dry_run:
                branch_scrubbing.push_clean(on_branch, clean)
    else:
        ws = _existing(flags)
        with progress_bar() as progress:
            parsers = None if dry_run else ws.refresh(progress)
            leaks = scrubbing.find_leaks(ws.store, progress)
        emit(leaks_view(leaks), format)
        if parsers:
            with progress_bar() as progress:
                scrubbing.scrub(ws.store, leaks, parsers, progress)
    return _conclude_scrub(leaks, dry_run)


def _conclude_scrub(leaks: "Leaks", dry_run: bool) -> int:
    if leaks.found:
        done = "Nothing was changed" if dry_run else "They are now masked"
        tell(f"{done}. Rotate them, since backups, clones and earlier posts may hold them too.")
    if leaks.unreadable:
        raise IncompleteError(
            f"these files are damaged, so they may still hold secrets: {', '.join(leaks.unreadable)}. "
            "Restore or delete them, and run this again."
        )
    return int(bool(leaks.found) and dry_run)


@command("store prune")
def prune(
    *names: Annotated[str, Argument("Jobs, re-runs, or the digest of one copy of a job.", "ID")],
    before: Annotated[str | None, Flag("Every job older than this.", "TIME")] = None,
    pattern: Annotated[Sequence[str], Flag("Forget a pattern that the store remembers.", "NAME")] = (),
    take: Annotated[Sequence[str], Flag("Forget a label that the store remembers.", "LABEL")] = (),
    yes: Annotated[bool, Flag("Remove without asking.", names=("--yes", "-y"))] = False,
    format: Format,
    **flags: Unpack[StoreFlags],
) -> None:
    """Show what you name, then remove it for good.

    Example:
      logscan store prune 11101705328
      logscan store prune --before 2023-01-01 --yes
    """
    from ..core.config import Pattern
    from ..core.times import parse_time
    from ..reports.upkeep import removal_view
    from ..store import pruning

    pattern = [*pattern, *(Pattern.taking(label).name for label in take)]
    if not (names or before or pattern):
        raise LogscanError("name what to remove: job ids, --before TIME or --pattern NAME.")
    ws = _existing(flags)
    removal = pruning.plan(ws.store, names, parse_time(before) if before else None, pattern)
    named, stopped = removal.jobs or removal.reruns or removal.patterns, ws.store.removal.exists()
    if named or not stopped or format is not OutputFormat.table:
        emit(removal_view(removal), format)
    if not (named or stopped):
        return
    if named and not yes:
        tell("The store may hold the only copy. Remove these for good? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise LogscanError("nothing was removed. Answer y, or pass --yes.")
    pruning.remove(ws.store, removal, names)
    tell("Removed." if named else "Finished the prune that was stopped.")
