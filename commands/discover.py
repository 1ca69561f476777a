"""`discover`: the labelled numbers that no format reads."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Argument
from .declaration import Call, command
from .flags import Format, PathLike, StoreFlags, Top, each_path, workspace
from .output import emit

if TYPE_CHECKING:
    from ..store.ingest.discovery import Discovered


def _show(call: "Call[list[Discovered]]", format: Format, top: Top = 20) -> None:
    from ..reports.collected import discovered_view
    from ..store.ingest.discovery import take_command

    found = call()
    emit(discovered_view(found, top, take_command("import", call.arguments.get("paths", ()), found)), format)


@command(show=_show)
def discover(
    *paths: Annotated[
        PathLike | Iterable[PathLike], Argument("Logs or JSON. Default: the store's newest logs.", "PATH")
    ],
    **flags: Unpack[StoreFlags],
) -> "list[Discovered]":
    """List the labelled numbers that no format reads.

    The likeliest results come first, and --take LABEL reads one. Nothing is stored.

    Example:
      logscan discover train.log
    """
    from ..store.ingest.discovery import discover_in_files, discover_in_store
    from ..store.ingest.options import InputOptions

    ws = workspace(flags)
    if paths:
        return discover_in_files(each_path(paths), ws.config.patterns, InputOptions())
    return discover_in_store(ws)
