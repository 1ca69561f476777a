"""What `watch` prints, and its chat message."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from ..reports.view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Verbatim, View, filled_columns
from ..reports.wording import count, minute
from .issue_view import evidence_of, facts_of, series_table, title_of, why_closed
from .publish.slack import ChatBlock
from .results import WatchedEvent, WatchPass

_NEW = ("new", "opened", "waiting", "listed")
_IN_FULL = 5
_MOST_MINOR = 10
_MOST_IN_CHAT = 8
_DONE = {"waiting": "left to the next pass", "listed": "listed in the first issue", "unchanged": "still open"}
_WOULD = {"opened": "would open", "updated": "would update", "closed": "would close", "listed": "would list"}


def watch_view(done: WatchPass) -> View:
    new = [event for event in done.events if event.action in _NEW]
    minor = [event for event in done.events if event.action == "minor"]
    blocks: list[Block] = [Paragraph(" ".join(_summary(done, len(new))))]
    in_full = [] if done.previews else [one for one in new if one.action in ("new", "opened")][:_IN_FULL]
    for event in in_full:
        issue = event.issue_url and Span(event.issue_url, url=event.issue_url)
        blocks += [Heading(title_of(event)), Facts([("issue", issue), *facts_of(event)])]
        blocks += series_table(event, _IN_FULL)
    shown = {event.key for event in (*in_full, *minor)}
    if rest := [event for event in done.events if event.key not in shown]:
        blocks += [Heading("Other events")] * bool(in_full)
        blocks.append(filled_columns([_row(event, done.dry_run) for event in rest]))
    for event in [event for event in minor if event.is_due_to_workload][:_IN_FULL]:
        blocks.append(Heading(f"The workload changed, so this is no regression: {title_of(event)}"))
        blocks.append(Facts(list(facts_of(event))))
    if minor := [event for event in minor if not event.is_due_to_workload]:
        blocks.append(Heading(f"Too slight or too new to tell anyone: {count(len(minor), 'event')}"))
        blocks.append(Table(["from", "what"], [[minute(e.time), title_of(e)] for e in minor[:_MOST_MINOR]]))
        blocks += [Paragraph("--format json lists them all.")] * bool(minor[_MOST_MINOR:])
    for heading, text in done.previews:
        blocks += [Heading(heading), Verbatim(text)]
    rows = [
        {"event": event.key, "action": event.action, "issue_url": event.issue_url, "time": event.time}
        | {name: getattr(one, name) for name in one.__slots__}
        for event in done.events
        for one in event.series
    ]
    return View(done, blocks, rows)


def _summary(done: WatchPass, new: int) -> Iterator[str]:
    since = f"since {done.since:%Y-%m-%d}"
    if done.new_jobs:
        yield f"Fetched {count(done.new_jobs, 'new job')}."
    if done.judged:
        what = count(new, "new event") if new else "Nothing new to report"
        yield f"{what} in {count(done.judged, 'series', 'series')} with runs {since}."
        if done.newest_run:
            yield f"The newest run is of {minute(done.newest_run)}."
    elif done.too_short:
        yield "Nothing could be judged."
    elif done.newest_run:
        start = done.newest_run - timedelta(days=14)
        yield f"Nothing was judged: no run {since}. The newest is of {minute(done.newest_run)}."
        yield f"Fetch newer runs, or look further back with --since {start:%Y-%m-%d}."
    else:
        yield "Nothing was judged: the store holds no results of the main branch yet."
    if new and not done.judged:
        yield f"{count(new, 'new event')}."
    if done.too_short:
        yield f"Too few runs to judge: {count(done.too_short, 'series', 'series')}."
    if done.dry_run:
        yield "This is a dry run, so nothing was sent."
    elif done.announced:
        yield "Sent one Slack message."


def _row(event: WatchedEvent, dry_run: bool) -> dict[str, Cell]:
    action = (_DONE | _WOULD if dry_run else _DONE).get(event.action, event.action)
    return {
        "from": minute(event.time),
        "what": title_of(event),
        "status": why_closed(event) if event.action == "closed" and not dry_run else action,
        "issue": event.issue_url and Span(event.issue_url, url=event.issue_url),
    }


def chat_message(events: Sequence[WatchedEvent]) -> list[ChatBlock]:
    rows: list[list[Cell]] = [
        [
            Span(title_of(event), url=event.issue_url or event.job_url),
            f"from {event.time:%Y-%m-%d}" if event.time else None,
            _state_in_chat(event),
        ]
        for event in events[:_MOST_IN_CHAT]
    ]
    blocks: list[ChatBlock] = [
        Heading(f"logscan: {count(len(events), 'new event')}"),
        Table(["what", "from", "evidence"], rows),
    ]
    if events[_MOST_IN_CHAT:]:
        blocks.append(Paragraph(f"and {len(events) - _MOST_IN_CHAT} more, which logscan watch has printed"))
    return blocks


def _state_in_chat(event: WatchedEvent) -> str:
    if event.alert.state == "closed":
        return "over by now"
    return f"re-run: {event.rerun_verdict}" if event.rerun_verdict else evidence_of(event)
