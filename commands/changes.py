"""`changes`: the change points of the stored history."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Flag
from .declaration import Call, command
from .flags import Format, HistoryFlags, MinChange, Model, Top, selection, workspace
from .output import OutputFormat, emit, tell
from .remedies import local_flags

if TYPE_CHECKING:
    from ..analysis.changepoints.search import FoundChanges


def _show(
    call: "Call[FoundChanges]",
    format: Format,
    top: Top = 15,
    exit_code: Annotated[bool, Flag("Exit with 1 on a regression that is not accepted or muted.")] = False,
) -> int:
    from ..reports.changes import changes_view, omissions
    from ..rerun.command_line import commands_for_changes
    from .job_names import with_job_names

    found = call()
    where, store, config, regressions = map(call.arguments.get, ("where", "store", "config", "regressions"))
    shown = found.events[:top] if format in (OutputFormat.table, OutputFormat.markdown) else []
    leads = {event.number: event.lead for event in shown if event.lead.kind == "regression" and event.stands}
    flags = local_flags() if format is OutputFormat.table else []
    commands = commands_for_changes([*leads.values()], where, store, config, flags)
    reruns = dict(zip(leads, commands, strict=True))
    emit(with_job_names(changes_view(found, top, bool(regressions), flags, reruns), call.arguments), format)
    if format in (OutputFormat.json, OutputFormat.csv) and (left_out := omissions(found)):
        tell(left_out)
    return int(exit_code and found.regressed)


@command(show=_show)
def changes(
    model: Model = None,
    *,
    min_change: MinChange = None,
    regressions: Annotated[bool, Flag("List only regressions.")] = False,
    all: Annotated[bool, Flag("Also list accepted and muted changes.")] = False,
    **flags: Unpack[HistoryFlags],
) -> "FoundChanges":
    """Find lasting shifts, and what else changed with them.

    Series that moved at the same commits form one event, and the one that affects most comes first.
    --since and --until choose which changes are listed: the whole history is searched.

    Example:
      logscan changes
      logscan changes --since 7d --min-change 5
      logscan changes hf_Bert --last 200 --regressions --exit-code
    """
    from ..analysis.changepoints.search import ChangeFilter, find_changes
    from ..analysis.run_order import RunOrder
    from ..core.percentages import read_percent
    from .reading.series_request import SeriesRequest
    from .reading.unmatched_decisions import warn_of_idle_decisions

    wanted = selection(model, flags)
    listed = ChangeFilter(
        only_regressions=regressions,
        include_decided=all,
        since=wanted.since,
        until=wanted.until,
        min_change_pct=read_percent(min_change, "--min-change") or 0,
    )
    ws = workspace(flags)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    request = SeriesRequest(history, replace(wanted, since=None, until=None, summaries=True))
    return find_changes(request.read(), listed, request.wants, RunOrder.of(history), request.schedule)
