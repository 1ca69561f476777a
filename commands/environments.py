"""List or remove the environments of re-runs.

Example:
  logscan environments list
"""

from typing import TYPE_CHECKING, Annotated

from ..core.errors import LogscanError
from ..core.flag import Argument, Flag
from .declaration import Call, command
from .flags import Format
from .output import emit

if TYPE_CHECKING:
    from ..core.results import Results
    from ..rerun.pytorch.environments.cache import CachedEnvironment


def _show_cached(call: "Call[Results[CachedEnvironment]]", format: Format) -> None:
    from ..reports.environments import cached_view
    from ..rerun.pytorch.environments.cache import EnvironmentCache

    emit(cached_view(call(), EnvironmentCache().root), format)


@command("environments list", show=_show_cached)
def environments() -> "Results[CachedEnvironment]":
    """List the cached environments, with their versions and sizes.

    Example:
      logscan environments list
    """
    from ..core.results import Results
    from ..rerun.pytorch.environments.cache import CachedEnvironment, EnvironmentCache

    return Results(CachedEnvironment, EnvironmentCache().describe())


def _show_removed(call: "Call[Results[CachedEnvironment]]", format: Format) -> None:
    from ..reports.environments import removed_view

    emit(removed_view(call()), format)


@command("environments remove", show=_show_removed)
def remove_environments(
    *names: Annotated[str, Argument("An environment's id, or its torch's version.", "ID|VERSION")],
    all: Annotated[bool, Flag("Remove them all.")] = False,
) -> "Results[CachedEnvironment]":
    """Remove cached environments, and the downloaded wheels. One that is in use is kept.

    Example:
      logscan environments remove 2.12.0
      logscan environments remove --all
    """
    from ..core.results import Results
    from ..rerun.pytorch.environments.cache import CachedEnvironment, EnvironmentCache

    if all == bool(names):
        raise LogscanError("name the environments to remove, by id or by torch's version, or give --all.")
    return Results(CachedEnvironment, EnvironmentCache().remove(None if all else names))
