"""`watch`: one pass that fetches, finds what is new, and tells people."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Flag
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import Format, MinChange, StoreFlags, Time, Where, workspace
from .output import emit, progress_bar, tell

if TYPE_CHECKING:
    from ..alerts.results import WatchPass

_RECENT = timedelta(days=14)


def _show(call: "Call[WatchPass]", format: Format) -> int:
    from ..alerts.pass_view import watch_view

    with progress_bar() as progress:
        done = call(progress=progress)
    emit(watch_view(done), format)
    for problem in done.problems:
        tell(f"error: {problem.message}")
    if not done.problems:
        return 0
    return 3 if all(problem.retry for problem in done.problems) else 2


@command(show=_show)
def watch(
    *,
    query: Annotated[str | Sequence[str], Flag("Fetch this query first. Repeatable.", "NAME")] = (),
    issues: Annotated[
        str | None, Flag("Keep an issue for each event. Also gitea:... or gitlab:...", "OWNER/REPO")
    ] = None,
    slack: Annotated[bool, Flag("Send what is new to the webhook in LOGSCAN_SLACK_URL.")] = False,
    reproduce: Annotated[bool, Flag("First re-run each new event's worst point, and bisect it.")] = False,
    like_ci: Annotated[bool, Flag("Re-run with the jobs' own torch, downloaded without asking.")] = False,
    time_limit: Annotated[float, Flag("For all the re-runs together.", "SECONDS")] = 1800,
    since: Annotated[Time, Flag("Report what began from then on. Default: 14d.", "TIME")] = None,
    until: Annotated[Time, Flag("Act as a pass at that time would have.", "TIME")] = None,
    min_change: MinChange = None,
    where: Where = None,
    dry_run: Annotated[bool, Flag("Print what would be sent. Send, record and re-run nothing.")] = False,
    progress: Progress = no_progress,
    **flags: Unpack[StoreFlags],
) -> "WatchPass":
    """Find new regressions, failures and silences, and tell people.

    One pass, for cron or a scheduled workflow. With neither --issues nor --slack it only prints.
    It exits with 0 whatever it finds, and with 3 if a fetch or a send should be tried again.

    Example:
      logscan watch --since 30d
      logscan watch --query nightly --issues acme/llm --slack --reproduce
    """
    from ..alerts.watch_pass import Audience, announce, read_recent
    from ..core.config import GateRule
    from ..core.percentages import read_percent
    from ..core.times import parse_span
    from .reading.unmatched_decisions import warn_of_idle_decisions

    start, end = parse_span(since, until)
    start = start or (end or datetime.now(UTC)) - _RECENT
    if not 0 < time_limit < float("inf"):
        raise LogscanError(f"--time-limit must be more than 0 seconds, not {time_limit:g}.")
    if like_ci and not reproduce:
        raise LogscanError("--like-ci is for re-runs. Add --reproduce.")
    rule, ws = GateRule(min_change=read_percent(min_change, "--min-change")), workspace(flags)
    audience, errors = Audience(issues, slack, dry_run), list[LogscanError]()
    queries = [query] if isinstance(query, str) else query
    new_jobs = sum(_fetch(one, flags, progress, errors) for one in queries)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    recent = read_recent(history, start, end, where or {}, [*ws.config.gates, rule], must_find=not query)
    rerunner = None
    if audience.repository or reproduce:
        from ..alerts.reruns import Rerunner
        from .bisect import bisect
        from .reproduce import reproduce as run_again

        store, config, seconds = flags.get("store"), flags.get("config"), time_limit if reproduce else None
        rerunner = Rerunner(ws, where or {}, store, config, run_again, bisect, seconds, like_ci)
    return announce(ws, recent, start, audience, rerunner, new_jobs, errors)


def _fetch(query: str, flags: StoreFlags, progress: Progress, errors: list[LogscanError]) -> int:
    """The number of new jobs. What is stored is still worth a look when a service fails."""
    from ..core.config import Query, load_config
    from ..scrapers.queries import resolve_query
    from .fetch import fetch

    resolve_query(query, load_config(flags.get("config")), Query())  # a misspelt name stops the pass
    try:
        collected = fetch(query=query, progress=progress, **flags)
    except LogscanError as error:
        errors.append(error)
        return 0
    retries = (f"job {gap.job_id} could not be fetched: {gap.reason}" for gap in collected.gaps if gap.retry)
    if reason := collected.incomplete or next(retries, None):
        errors.append(IncompleteError(f"query {query}: {reason}"))
    return collected.new_jobs
