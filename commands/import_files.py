"""`import`: stores local files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import LogscanError
from ..core.flag import Argument
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import (
    Format,
    InputFlags,
    PathLike,
    StoreFlags,
    TableMetric,
    TableModel,
    TakeFlag,
    each_path,
    input_options,
    labels_to_take,
    workspace,
)
from .output import OutputFormat, emit, progress_bar, tell

if TYPE_CHECKING:
    from ..store.ingest.summary import Collected


class ImportFlags(InputFlags, TakeFlag, StoreFlags):
    pass


def _show(call: "Call[Collected]", format: Format) -> None:
    from ..reports.collected import summary_view

    with progress_bar() as progress:
        collected = call(progress=progress)
    if not call.arguments.get("paths"):
        tell("Stored logs and later ones are now read with these labels. See `logscan list`.")
        return
    read = collected.jobs - collected.unreadable_files
    if read or collected.unread != 1 or format is not OutputFormat.table:
        emit(summary_view(collected), format)
    if not collected.measurements and (read or not collected.unread):
        tell("warning: no results were found, so the history has nothing new.")
    if collected.unread:
        first = collected.gaps[0]
        others = f"\n{collected.unread - 1:,} more could not be read." * (collected.unread > 1)
        raise LogscanError(f"{first.file}: {first.reason}{others}")


@command("import", show=_show)
def import_files(
    *paths: Annotated[
        PathLike | Iterable[PathLike],
        Argument("Logs, tables, folders or archives; - is stdin.", "PATH"),
    ],
    metric: TableMetric = None,
    model: TableModel = None,
    progress: Progress = no_progress,
    **flags: Unpack[ImportFlags],
) -> "Collected":
    """Store local logs, archives and tables of results.

    Example:
      logscan import logs/
      logscan import logs/ --take tokens/s --take val_loss
      logscan import nightly/ --layout '{gpu}/{time}/'
      logscan import history.csv --metric latency_ms --column time=started
    """
    from ..store.ingest.discovery import advise, check_taken
    from ..store.ingest.importing import import_paths
    from ..store.ingest.summary import summarise

    options, ws = input_options(flags, metric, model), workspace(flags)
    files, labels = each_path(paths), labels_to_take(flags)
    if not (paths or labels):
        raise LogscanError("say what to import: a PATH, or --take LABEL for the logs that the store has.")
    tally = import_paths(ws.store, ws.refresh(progress), files, options, progress)
    collected = summarise(ws.history(), tally)
    if labels:
        check_taken(ws, labels)
    elif not collected.measurements:
        advise("import", files, [], [], options)
    return collected
