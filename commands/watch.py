"""`watch`: one pass that fetches, finds what is new, and tells people."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from ..alerts.findings import Alert
from ..alerts.issues import MOST_NEW_ISSUES, AlertIssues
from ..alerts.ledger import Ledger
from ..alerts.matching import alert_for, cases_of, new_outages, triage
from ..alerts.pass_view import chat_message
from ..alerts.publish.slack import SlackWebhook, slack_text
from ..alerts.publish.targets import repository_named
from ..alerts.recent_history import RecentHistory, look_at
from ..alerts.reruns import Rerunner
from ..alerts.results import Action, Problem, WatchedEvent, WatchPass, event_of
from ..core.config import GateRule, Query, load_config
from ..core.errors import IncompleteError, LogscanError
from ..core.masking import masked
from ..core.percentages import read_percent
from ..core.records import Progress, Series, no_progress
from ..core.selection import Selection
from ..core.times import parse_span
from ..store.command_state import load_state, save_state
from ..store.folder import holding
from ..store.history import NothingFoundError
from ..store.workspace import PathLike, Workspace
from .reading.unmatched_decisions import warn_of_idle_decisions
from .reproduce import reproduce as run_again

log = logging.getLogger(__name__)

_STATE = "watch"
_RECENT = timedelta(days=14)


def watch(
    *,
    query: str | Sequence[str] = (),
    issues: str | None = None,
    slack: bool = False,
    reproduce: bool = False,
    like_ci: bool = False,
    time_limit: float = 1800,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    min_change: float | str | None = None,
    where: Mapping[str, str] | None = None,
    dry_run: bool = False,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
) -> WatchPass:
    """Fetches each query, and reports the regressions, failures and silences not yet reported.

    `issues` names a repository. With neither it nor `slack`, or with `dry_run`, nothing is sent or recorded.
    `since` is 14 days before `until` by default, and runs after `until` are not read.
    `reproduce` re-runs new events first, for `time_limit` seconds in all; `like_ci` lets it download torch.
    A fetch or a send that fails is among the result's `problems`, and the next pass tries again.
    """
    start, end = parse_span(since, until)
    start = start or (end or datetime.now(UTC)) - _RECENT
    if not 0 < time_limit < float("inf"):
        raise LogscanError(f"--time-limit must be more than 0 seconds, not {time_limit:g}.")
    if like_ci and not reproduce:
        raise LogscanError("--like-ci is for re-runs. Add --reproduce.")
    rule, ws = GateRule(min_change=read_percent(min_change, "--min-change")), Workspace(store, config)
    repository = None if issues is None else repository_named(issues)
    webhook = SlackWebhook() if slack and not dry_run else None
    recording = bool(repository or slack) and not dry_run
    rerunner, errors = Rerunner(ws, where or {}, store, config, run_again), list[LogscanError]()
    new_jobs = sum(_fetch(one, store, config, progress, errors) for one in _names(query))
    recent = _look(ws, start, end, where or {}, [*ws.config.gates, rule], must_find=not query)

    with ExitStack() as stack:
        if recording and ws.store.exists():  # two passes at once would both find the same things new
            stack.enter_context(holding(ws.store.root / "watch.lock"))
        ledger = Ledger.from_json(load_state(ws.store, _STATE))

        def save() -> None:
            if recording and ledger.alerts:
                save_state(ws.store, _STATE, ledger.to_json())

        tracker = None
        if repository:
            try:
                forge = stack.enter_context(repository.connect())
                tracker = AlertIssues(forge, ledger, rerunner.commands, dry_run=dry_run)
            except LogscanError as error:
                errors.append(error)
        events, minor = _events(ledger, recent, start, "waiting" if repository else "new")
        if reproduce and not dry_run:
            new = tracker.lacking(events) if tracker else _untold(events, ledger)
            rerunner.confirm([e for e in new[:MOST_NEW_ISSUES] if not e.alert.rerun], time_limit, like_ci)
            events = [event_of(e.alert, e.cases, e.action) if e.alert.rerun else e for e in events]
        listed = {event.key: event for event in _in_state(ledger, recent, "listed", "unchanged")}
        if slack:
            # A message stays due until Slack confirms it, since a repeat costs less than a lost alert.
            ledger.in_chat |= {event.key: "due" for event in _untold([*events, *listed.values()], ledger)}
        save()
        if tracker:
            events = tracker.write(events, listed)
            save()
        previews = tracker.previews if tracker else []
        due = _due_in_chat(events, ledger, recent) if slack else []
        if due and webhook is None:
            previews.append(("The Slack message that would be sent", slack_text(chat_message(due))))
        elif due and webhook:
            try:
                webhook.send(chat_message(due))
            except LogscanError as error:
                errors.append(error)
                due = []
            ledger.in_chat |= {event.key: "sent" for event in due}
            save()
            if tracker:
                tracker.note_sent_messages()
        errors += tracker.errors if tracker else []
    return WatchPass(
        since=start,
        dry_run=dry_run,
        new_jobs=new_jobs,
        judged=recent.judged,
        too_short=recent.too_short,
        newest_run=recent.newest,
        events=[*events, *minor],
        announced=[event.key for event in due],
        problems=[Problem(masked(str(e)), isinstance(e, IncompleteError)) for e in errors],
        previews=previews,
    )


def _names(query: str | Sequence[str]) -> Sequence[str]:
    return [query] if isinstance(query, str) else query


def _fetch(
    query: str,
    store: PathLike | None,
    config: PathLike | None,
    progress: Progress,
    errors: list[LogscanError],
) -> int:
    """The number of new jobs. What is stored is still worth a look when a service fails."""
    from ..scrapers.queries import resolve_query
    from .collect import fetch

    resolve_query(query, load_config(config), Query())  # a misspelt name stops the pass
    try:
        collected = fetch(query=query, store=store, config=config, progress=progress)
    except LogscanError as error:
        errors.append(error)
        return 0
    retries = (f"job {gap.job_id} could not be fetched: {gap.reason}" for gap in collected.gaps if gap.retry)
    if reason := collected.incomplete or next(retries, None):
        errors.append(IncompleteError(f"query {query}: {reason}"))
    return collected.new_jobs


def _look(
    ws: Workspace,
    since: datetime,
    until: datetime | None,
    where: Mapping[str, str],
    rules: Sequence[GateRule],
    *,
    must_find: bool,
) -> RecentHistory:
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    series: list[Series] = []
    with ExitStack() as stack:
        if not must_find:
            stack.enter_context(suppress(NothingFoundError))
        series = history.series(Selection.of(where=where, until=until))
    jobs = history.jobs()
    jobs = jobs.filter(pl.coalesce("run_time", "time") <= until) if until else jobs
    now = min(filter(None, (until, datetime.now(UTC))))
    return look_at(series, jobs, history.commits, since, now, rules)


def _events(
    ledger: Ledger, recent: RecentHistory, since: datetime, if_new: Action
) -> tuple[list[WatchedEvent], list[WatchedEvent]]:
    """The events that are open or have just ended, the worst first, and those that raise no alert."""
    was_open = [alert for alert in ledger.alerts.values() if alert.state == "open"]
    found = triage(recent.findings, list(ledger.alerts.values()), recent.timelines, since)
    new = [*found.new, *new_outages(recent.outages, list(ledger.alerts.values()), recent.timelines)]
    ledger.alerts |= {alert.key: alert for alert in new}
    events = [*_described(new, recent, if_new), *_described(was_open, recent, "unchanged")]
    events = [replace(e, action="closed") if e.alert.state == "closed" else e for e in events]
    minor = [event_of(alert_for(cases), cases, "minor") for cases in found.minor]
    return sorted(events, key=_worst_first), sorted(minor, key=_worst_first)


def _worst_first(event: WatchedEvent) -> tuple[bool, float]:
    return event.alert.is_silence, -event.alert.impact


def _in_state(ledger: Ledger, recent: RecentHistory, state: str, action: Action) -> Iterator[WatchedEvent]:
    return _described([alert for alert in ledger.alerts.values() if alert.state == state], recent, action)


def _described(alerts: Sequence[Alert], recent: RecentHistory, action: Action) -> Iterator[WatchedEvent]:
    """An alert of which the store holds no series is left as it is."""
    return (
        event_of(alert, cases, action) for alert in alerts if (cases := cases_of(alert, recent.timelines))
    )


def _untold(events: Sequence[WatchedEvent], ledger: Ledger) -> list[WatchedEvent]:
    return [e for e in events if e.alert.state != "closed" and e.standing and e.key not in ledger.in_chat]


def _due_in_chat(events: Sequence[WatchedEvent], ledger: Ledger, recent: RecentHistory) -> list[WatchedEvent]:
    """Also those that have ended since their message failed, but none whose issue a person has closed."""
    due = {key: one for key, one in ledger.alerts.items() if ledger.is_due_in_chat(key)}
    current = [event for event in events if due.pop(event.key, None)]
    others = [alert for alert in due.values() if alert.state != "dismissed"]
    return [*current, *_described(others, recent, "unchanged")]
