"""One pass of `watch`: finds what is new in the history, and tells people."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import polars as pl

from ..analysis.run_order import RunOrder
from ..core.config import GateRule
from ..core.errors import IncompleteError, LogscanError
from ..core.masking import masked
from ..core.records import Series
from ..core.selection import Selection
from ..core.summaries import from_its_start
from ..store.command_state import load_state, save_state
from ..store.folder import holding
from ..store.history import History, NothingFoundError
from ..store.workspace import Workspace
from .detection import RecentHistory, look_at
from .findings import Alert
from .issues import MOST_NEW_ISSUES, AlertIssues
from .ledger import STATE_NAME, Ledger
from .matching import alert_for, cases_of, new_outages, triage
from .pass_view import chat_message
from .publish.slack import SlackWebhook, slack_text
from .publish.targets import repository_named
from .results import Action, Problem, WatchedEvent, WatchPass, event_of

if TYPE_CHECKING:
    from .reruns import Rerunner


class Audience:
    """Who is told. It is made before any work, so that a mistyped repository or webhook stops the pass."""

    def __init__(self, issues: str | None, slack: bool, dry_run: bool) -> None:
        self.repository = None if issues is None else repository_named(issues)
        self.webhook = SlackWebhook() if slack and not dry_run else None
        self.slack, self.dry_run = slack, dry_run


def announce(
    ws: Workspace,
    recent: RecentHistory,
    start: datetime,
    audience: Audience,
    rerunner: "Rerunner | None",  # needed for issues and re-runs
    new_jobs: int,
    errors: list[LogscanError],
) -> WatchPass:
    """`new_jobs` and `errors` are from the fetch. A send that fails joins them, and the next pass retries."""
    repository, webhook = audience.repository, audience.webhook
    slack, dry_run = audience.slack, audience.dry_run
    recording = bool(repository or slack) and not dry_run
    with ExitStack() as stack:
        if recording and ws.store.exists():  # two passes at once would both find the same things new
            stack.enter_context(holding(ws.store.root / "watch.lock"))
        ledger = Ledger.from_json(load_state(ws.store, STATE_NAME))

        def save() -> None:
            if recording and ledger.alerts:
                save_state(ws.store, STATE_NAME, ledger.to_json())

        tracker = None
        if repository and rerunner:
            try:
                forge = stack.enter_context(repository.connect())
                tracker = AlertIssues(forge, ledger, rerunner.commands, dry_run=dry_run)
            except LogscanError as error:
                errors.append(error)
        events, minor = _events(ledger, recent, start, "waiting" if repository else "new")
        if rerunner and rerunner.seconds and not dry_run:
            new = tracker.lacking(events) if tracker else _untold(events, ledger)
            rerunner.confirm([e for e in new[:MOST_NEW_ISSUES] if not e.alert.rerun])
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


def read_recent(
    history: History,
    since: datetime,
    until: datetime | None,
    where: Mapping[str, str],
    rules: Sequence[GateRule],
    *,
    must_find: bool,
) -> RecentHistory:
    series: list[Series] = []
    with nullcontext() if must_find else suppress(NothingFoundError):
        selection = replace(Selection.of(where=where, until=until), summaries=True)
        # Alerts remember levels, so new jobs must not move the old values of a mean.
        series = [from_its_start(one) if one.key.summary else one for one in history.series(selection)]
    jobs = history.jobs()
    jobs = jobs.filter(pl.coalesce("run_time", "time") <= until) if until else jobs
    now = min(filter(None, (until, datetime.now(UTC))))
    return look_at(series, jobs, RunOrder.of(history), since, now, rules)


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
    """Each alert as an event, leaving out those whose series are no longer stored."""
    return (
        event_of(alert, cases, action) for alert in alerts if (cases := cases_of(alert, recent.timelines))
    )


def _untold(events: Sequence[WatchedEvent], ledger: Ledger) -> list[WatchedEvent]:
    return [e for e in events if e.alert.state != "closed" and e.standing and e.key not in ledger.in_chat]


def _due_in_chat(events: Sequence[WatchedEvent], ledger: Ledger, recent: RecentHistory) -> list[WatchedEvent]:
    """The events that Slack has not confirmed, even if they have ended, unless a person closed the issue."""
    due = {key: one for key, one in ledger.alerts.items() if ledger.is_due_in_chat(key)}
    current = [event for event in events if due.pop(event.key, None)]
    others = [alert for alert in due.values() if alert.state != "dismissed"]
    return [*current, *_described(others, recent, "unchanged")]
