"""`list`: the series or the jobs in the store."""

from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Flag
from .declaration import Call, command
from .flags import Format, Model, RowFlags, selection, workspace
from .output import emit

if TYPE_CHECKING:
    import polars as pl


def _show(call: "Call[pl.DataFrame]", format: Format) -> None:
    from ..reports.inventory import jobs_view, series_view

    emit(jobs_view(call()) if call.arguments.get("jobs") else series_view(call()), format)


@command(show=_show)
def list(
    model: Model = None,
    *,
    jobs: Annotated[bool, Flag("List jobs instead of series.")] = False,
    **flags: Unpack[RowFlags],
) -> "pl.DataFrame":
    """List the series or the jobs in the store.

    Example:
      logscan list
      logscan list hf_Bert --jobs
    """
    from ..store.listing import list_jobs, list_series

    ws, wanted = workspace(flags), selection(model, flags)
    return list_jobs(ws, ws.history(), wanted) if jobs else list_series(ws.history(), wanted)
