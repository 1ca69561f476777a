"""The issues that logscan opened. Each carries its own key and data, so they outlive the store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...reports.view import Block
from ...scrapers.forge import Forge, Post, WriteRequest
from ...scrapers.http_errors import RefusedError
from .text import Marker, marked_body, marker_in, safe_title, with_marker


@dataclass(frozen=True)
class OwnIssue:
    post: Post  # its number, url, title and body
    key: str
    data: Mapping[str, Any]
    # Only the marker can tell who closed it, since logscan may be using that person's own token.
    closed_by_logscan: bool

    @property
    def state(self) -> Literal["open", "closed", "dismissed"]:
        """Dismissed means that a person closed it."""
        return "open" if self.post.is_open else "closed" if self.closed_by_logscan else "dismissed"


class IssueTracker:
    """Lists our issues once, and keeps that list up to date with its own writes."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._issues: dict[int, OwnIssue] | None = None

    def issues(self) -> list[OwnIssue]:
        """Open and closed, oldest first."""
        if self._issues is None:
            posts = self._forge.own_issues()
            self._issues = {post.number: issue for post in posts if (issue := _as_own(post))}
        return [self._issues[number] for number in sorted(self._issues)]

    def look_up(self, number: int, key: str) -> OwnIssue | None:
        """An issue that we once opened, under whichever account. None if it was transferred or deleted."""
        try:
            issue = _as_own(self._forge.issue(number))
        except RefusedError as error:
            if error.status in (403, 404, 410):
                return None
            raise
        return issue if issue and (issue.post.number, issue.key) == (number, key) else None

    def open(
        self, key: str, title: str, blocks: Sequence[Block], data: Mapping[str, Any] | None = None
    ) -> OwnIssue:
        """Opens nothing if an issue has this key, even a closed one, and returns that."""
        if existing := self._with_key(key):
            return existing
        marker = Marker(key, data or {})
        request = self._forge.issue_request(None, safe_title(title), marked_body(marker, blocks), close=False)

        def written() -> Post | None:
            self._issues = None
            return issue.post if (issue := self._with_key(key)) else None

        return self._write(request, marker, written)

    def update(
        self,
        issue: OwnIssue,
        title: str,
        blocks: Sequence[Block],
        data: Mapping[str, Any] | None = None,
        *,
        close: bool = False,
    ) -> OwnIssue:
        """Writes only if something changed. A closed issue is left as it is."""
        marker = Marker(issue.key, issue.data if data is None else data, closed_by_logscan=close)
        return self._edit(issue, marker, safe_title(title), marked_body(marker, blocks))

    def update_data(self, issue: OwnIssue, data: Mapping[str, Any]) -> OwnIssue:
        marker = Marker(issue.key, data)
        return self._edit(issue, marker, issue.post.title, with_marker(issue.post.body, marker))

    def _with_key(self, key: str) -> OwnIssue | None:
        return next((issue for issue in self.issues() if issue.key == key), None)

    def _edit(self, issue: OwnIssue, marker: Marker, title: str, body: str) -> OwnIssue:
        number, close = issue.post.number, marker.closed_by_logscan

        def is_done(post: Post) -> bool:
            return post.title == title and post.says(body) and not (close and post.is_open)

        def written() -> Post | None:
            return post if is_done(post := self._forge.issue(number)) else None

        if issue.state != "open" or is_done(issue.post):
            return issue
        return self._write(self._forge.issue_request(number, title, body, close=close), marker, written)

    def _write(self, request: WriteRequest, marker: Marker, written: Callable[[], Post | None]) -> OwnIssue:
        issue = OwnIssue(self._forge.write(request, written), *marker)
        if self._issues is not None:
            self._issues[issue.post.number] = issue
        return issue


def _as_own(post: Post) -> OwnIssue | None:
    marker = marker_in(post.body)
    return OwnIssue(post, *marker) if marker else None
