"""`show`: one stored job."""

from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Argument
from .declaration import Call, command
from .flags import Format, StoreFlags, workspace
from .output import emit

if TYPE_CHECKING:
    from ..store.stored_job import StoredJob


def _show(call: "Call[StoredJob]", format: Format) -> None:
    from ..reports.inventory import job_view

    emit(job_view(call()), format)


@command(show=_show)
def show(
    job_id: Annotated[str, Argument("As `logscan list --jobs` prints it.", "JOB_ID")],
    **flags: Unpack[StoreFlags],
) -> "StoredJob":
    """Show one job, its context and its source lines.

    Example:
      logscan show 11101705328
    """
    from ..store.stored_job import stored_job

    ws = workspace(flags)
    return stored_job(ws.store, ws.history(), ws.config, str(job_id))
