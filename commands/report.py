"""`report`: the stored history as one offline page."""

import logging
import shlex
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

from ..core.flag import Flag
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import (
    HistoryFlags,
    Model,
    PathLike,
    selection,
    workspace,
)
from .output import progress_bar, tell, until_the_reader_leaves

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """Where the page is, and how much it lists."""

    path: Path
    series: int
    events: int  # of regressions, and of changes where nobody said which way is better
    flaky: int
    gaps: int


def _show(call: Call[Report]) -> None:
    from ..reports.wording import count

    output = call.arguments["output"]
    with until_the_reader_leaves(), progress_bar() as progress:
        done = call(progress=progress)
    if output != "-":
        found = f"{count(done.events, 'event')}, {done.flaky:,} flaky, {count(done.gaps, 'gap')}"
        tell(f"Wrote {count(done.series, 'series', 'series')} to {output}: {found}.")


@command(show=_show)
def report(
    output: Annotated[PathLike, Flag("Where to write; - is stdout.", "FILE.html", names=("--output", "-o"))],
    model: Model = None,
    *,
    threshold: Annotated[
        float | None, Flag("A floor or ceiling to draw. Default: the advised one.", "X")
    ] = None,
    progress: Progress = no_progress,
    **flags: Unpack[HistoryFlags],
) -> Report:
    """Write the history as one HTML page that opens offline.

    It opens on the summaries and the regressions that stand. It draws series alone, together, as a heat
    map or against a label, and compares two commits. Runs before --since are analysed, but not shown.

    Example:
      logscan report -o report.html
      logscan report --since 30d -o report.html
      logscan report hf_Bert --metric speedup --threshold 1.2 -o hf_Bert.html
    """
    from ..analysis.run_order import RunOrder
    from ..analysis.stopped_series import Schedule
    from ..reports.html.contents import Background, write_report
    from ..reports.html.gaps import Gaps
    from ..rerun.command_line import rerun_command
    from ..rerun.settings import as_flags
    from ..store.durable import replacing
    from .reading.gated_metric import check_threshold
    from .reading.report_jobs import file_names, jobs_in_report
    from .reading.report_reruns import StoredReruns
    from .reading.report_series import charted_series

    check_threshold(threshold)
    ws, wanted = workspace(flags), selection(model, flags)
    metric, where, last = wanted.metric, flags.get("where"), wanted.last
    since, until = flags.get("since"), flags.get("until")
    history = ws.history()
    command = partial(rerun_command, ws, job="JOB", where=where)
    order = RunOrder.of(history)
    reruns = StoredReruns(ws.store, order)
    charted = charted_series(history, wanted, threshold, command, reruns.by_model, progress)
    if not history.models():
        log.warning("the report has no series: %s", history.why_nothing())
        charted = iter(())

    files = file_names(ws, history)
    jobs = jobs_in_report(ws, history, wanted, files)
    narrowed = bool(history.models() and (model or metric or where or last))
    gaps = Gaps(jobs, Schedule(lambda: jobs), wanted, narrowed=narrowed)
    shared = as_flags({"metric": metric})
    shared += [word for name, value in (where or {}).items() for word in ("--where", f"{name}={value}")]
    span = {"since": since and str(since), "until": until and str(until)}
    scope = [*filter(None, [model]), *shared, *as_flags({"last": last, "threshold": threshold, **span})]
    background = Background(shlex.join(scope), wanted, history.commits, files, gaps, order, reruns.of_event)
    path = Path(output).expanduser()
    with nullcontext(sys.stdout.buffer) if str(output) == "-" else replacing(path) as file:
        tally = write_report(file, charted, background)
        file.flush()
    return Report(path, *tally)
