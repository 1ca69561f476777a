"""Keeps one issue for each alert."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..core.errors import LogscanError
from ..reports.view import Cell, Span
from ..scrapers.forge import TEXT_REFUSED, Forge, ForgeCommit
from ..scrapers.http_errors import RefusedError
from .issue_view import IssueDetails, issue_blocks, title_of
from .ledger import Ledger, issue_data
from .publish.issues import IssueTracker, OwnIssue
from .publish.text import MAX_BODY_BYTES, safe_markdown
from .results import Action, WatchedEvent

log = logging.getLogger(__name__)

MOST_NEW_ISSUES = 5
_MOST_COMMITS = 25


class AlertIssues:
    def __init__(
        self, forge: Forge, ledger: Ledger, commands: Callable[[WatchedEvent], list[str]], *, dry_run: bool
    ) -> None:
        """Reads the issues into the ledger, so it fails here if they cannot be read."""
        self._forge, self._ledger, self._commands, self._dry_run = forge, ledger, commands, dry_run
        self._tracker = IssueTracker(forge)
        self._issues: dict[str, OwnIssue] = {}
        self._numbers = ledger.issue_numbers.setdefault(forge.url.lower(), {})
        self._gave_up = False
        self.previews: list[tuple[str, str]] = []
        self.errors: list[LogscanError] = []
        # A dry run needs no token, and then goes by the store alone.
        if dry_run and forge.client.endpoint.token is None:
            log.warning("with no token, the issues that %s already has were not read.", forge.repo)
        else:
            self._read_issues()

    def _read_issues(self) -> None:
        self._issues = {issue.key: issue for issue in self._tracker.issues()}
        alerts = self._ledger.alerts
        for key, number in self._numbers.items():
            if key not in self._issues and key in alerts and alerts[key].state == "open":
                if issue := self._tracker.look_up(number, key):  # opened with another account's token
                    self._issues[key] = issue
                else:  # a person transferred or deleted it
                    alerts[key].state = "dismissed"
        self._numbers |= {key: issue.post.number for key, issue in self._issues.items()}
        self._ledger.learn([(issue.data, issue.state) for issue in self._issues.values()])
        for alert in alerts.values():
            if alert.state == "listed" and not self._numbers:  # the issue that lists it was never opened
                alert.state = "open"

    def lacking(self, events: Sequence[WatchedEvent]) -> list[WatchedEvent]:
        return [event for event in events if event.alert.state == "open" and event.key not in self._issues]

    def write(self, events: Sequence[WatchedEvent], listed: Mapping[str, WatchedEvent]) -> list[WatchedEvent]:
        """The events, with what became of each. `listed` are those that an earlier pass listed."""
        lacking, room = self.lacking(events), MOST_NEW_ISSUES
        done = {event.key: replace(event, action="waiting") for event in lacking}
        while lacking and room:
            event = lacking.pop(0)
            # The first issue of all lists the backlog, so that it is neither lost nor opened later.
            backlog = [] if self._numbers or room < MOST_NEW_ISSUES else lacking[room - 1 :]
            others = [replace(one, alert=replace(one.alert, state="listed")) for one in backlog]
            if written := self._attempt(event, others):
                done[event.key], room = written, room - 1
                for one in backlog:
                    one.alert.state = "listed"
                    done[one.key] = replace(one, action="listed", issue_url=written.issue_url)
        for event in events:
            if event.key not in done and (issue := self._issues.get(event.key)):
                keys = (one["key"] for one in issue.data["listed"])
                written = self._attempt(event, [listed[key] for key in keys if key in listed])
                done[event.key] = written or replace(event, action="unchanged", issue_url=issue.post.url)
        return [done.get(event.key, event) for event in events]

    def note_sent_messages(self) -> None:
        """Tells each issue that its Slack message has arrived, for a later pass that has lost the store."""
        for key, issue in self._issues.items():
            if issue.data.get("chat_due") and not self._ledger.is_due_in_chat(key):
                with self._noting_errors():
                    data = {name: value for name, value in issue.data.items() if name != "chat_due"}
                    self._tracker.update_data(issue, data)

    def _attempt(self, event: WatchedEvent, listed: list[WatchedEvent]) -> WatchedEvent | None:
        if not self._gave_up:
            with self._noting_errors():
                return self._write(event, listed)
        return None

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """One failed issue holds up no other. An error that comes twice would meet every write."""
        try:
            yield
        except LogscanError as error:
            if str(error) not in map(str, self.errors):
                self.errors.append(error)
            elif not (isinstance(error, RefusedError) and error.status in TEXT_REFUSED):
                self._gave_up = True

    def _write(self, event: WatchedEvent, listed: list[WatchedEvent]) -> WatchedEvent:
        old, closing = self._issues.get(event.key), event.alert.state == "closed"
        if old and not closing and not event.shows_onset:  # the issue knows more than the store
            return replace(event, action="unchanged", issue_url=old.post.url)
        commits, total = self._commits(event, *event.commit_range)
        # A merge brings in other commits too.
        brought = self._commits(event, event.alert.rerun.get("parent"), event.culprit)[0]
        details = IssueDetails(
            commits=list(map(_row, commits)),
            more_commits=total - len(commits),
            culprit=next((one for one in brought if one.sha == event.culprit), None),
            commands=self._commands(event),
            listed=listed,
        )
        title, blocks = title_of(event), issue_blocks(event, details)
        data = issue_data(event.alert, [one.alert for one in listed])
        if old:
            data["listed"] = old.data["listed"]
        if self._ledger.is_due_in_chat(event.key):
            data["chat_due"] = True
        action: Action = "opened" if old is None else "closed" if closing else "updated"
        if self._dry_run:
            text = safe_markdown(blocks, MAX_BODY_BYTES)
            if old and not closing and old.post.body.replace("\r\n", "\n").rstrip().endswith(text.rstrip()):
                action = "unchanged"
            else:
                self.previews.append((f"The issue that would be {action}: {title}", text))
            return replace(event, action=action, issue_url=old.post.url if old else None)
        if old is None:
            new = self._tracker.open(event.key, title, blocks, data)
        else:
            new = self._tracker.update(old, title, blocks, data, close=closing)
        self._issues[event.key], self._numbers[event.key] = new, new.post.number
        return replace(event, action="unchanged" if new is old else action, issue_url=new.post.url)

    def _commits(
        self, event: WatchedEvent, old: str | None, new: str | None
    ) -> tuple[list[ForgeCommit], int]:
        # The issues may be kept in another repository than the code.
        elsewhere = (event.alert.repo or self._forge.repo).lower() != self._forge.repo.lower()
        if not old or not new or old == new or elsewhere or self._forge.client.endpoint.token is None:
            return [], 0
        try:
            return self._forge.commits_between(old, new, _MOST_COMMITS)
        except LogscanError as error:
            log.warning("could not list the commits %s..%s: %s", old[:10], new[:10], error)
            return [], 0


def _row(commit: ForgeCommit) -> dict[str, Cell]:
    return {
        "commit": Span(commit.sha[:10], url=commit.url),
        "title": commit.title,
        "author": commit.author,
        "pull request": (pull := commit.pull_request) and Span(f"#{pull.number}", url=pull.url),
    }
